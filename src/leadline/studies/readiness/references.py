"""Computes each question's reference from its SQL, and refuses those that no answer could match."""

import json
import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leadline.core.cases import same_value
from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json, hash_source
from leadline.core.privacy import WITHHELD, is_hidden
from leadline.data.sql import literal, time_limit
from leadline.data.tables.spellings import dates_in
from leadline.studies.readiness.answers import DECLINED, read_number
from leadline.studies.readiness.config import QUERY_SECONDS
from leadline.studies.readiness.lists import MOST_ITEMS, as_array, list_text, read_list
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import Reference, is_right
from leadline.studies.readiness.shapes import ROW_AS_JSON, Shape, part_texts

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from leadline.studies.readiness.steadiness import Steadiness

RAW = "/data/raw/"
"""Where a second SQL finds the raw files, as an agent does."""
LASTING = re.compile(r"the SQL (gives no row|fails: (Binder|Catalog|Parser) Error(?!.*extension).*)")
"""Problems that the same query and data always have. Others may pass, as when memory was short."""
NO_ROW = "the SQL gives no row"
TRUTHS = {"true": "true", "yes": "true", "1": "true", "false": "false", "no": "false", "0": "false"}
ONE_CELL = Shape()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class QueryResult:
    """What a query gave: its first cell as DuckDB spells it, or why there is none."""

    text: str | None = None
    problem: str | None = None
    more_rows: bool = False
    unsound: tuple[str, ...] = ()
    """Why the value cannot be a reference, each with its cure."""
    timed_out: bool = False

    @property
    def lasts(self) -> bool:
        """Whether the same query on the same data would give it again."""
        return not self.problem or bool(LASTING.fullmatch(self.problem))


def query_results(
    queries: Sequence[str],
    digest: str,
    source: Callable[[], Path],
    cache: Path,
    seconds: float = QUERY_SECONDS,
    *,
    shape: Shape = ONE_CELL,
    tables: Mapping[str, str] | None = None,
) -> list[QueryResult]:
    """Run queries on a DuckDB file, or among a folder's files. `source` is called only on a cache miss.

    With `tables`, the hash of each table, a result serves every release in which its query reads the same.
    """

    def path(*inputs: object) -> Path:
        return cache / "references" / f"{hash_json([inputs, repr(shape), result_code()])}.json"

    # One file answers for a release that has been seen, with no query parsed.
    if known := read_cached(together := path(digest, queries), list[QueryResult]):
        return known
    reads = dict.fromkeys(queries, digest)
    if tables:
        from leadline.studies.readiness.dependencies import hashes_of_reads  # It loads DuckDB.

        reads = hashes_of_reads(queries, digest, tables, source, cache)
    paths = {query: path(read, query) for query, read in reads.items()}
    results = {query: result for query, file in paths.items() if (result := read_cached(file, QueryResult))}
    if missing := [query for query in paths if query not in results]:
        results |= dict(zip(missing, _query(source(), missing, seconds, shape), strict=True))
        for query in missing:
            if results[query].lasts:
                write_cached(paths[query], QueryResult, results[query])
    found = [results[query] for query in queries]
    return write_cached(together, list[QueryResult], found) if all(each.lasts for each in found) else found


@cache
def result_code() -> str:
    """A hash of the code that decides a query's result."""
    here = Path(__file__)
    modules = [*map(here.with_stem, ("references", "shapes", "lists", "steadiness", "dependencies"))]
    return hash_json([version("duckdb"), *map(hash_source, [*modules, here.parents[2] / "data" / "sql.py"])])


def checked_references(
    questions: Sequence[Question], results: Sequence[QueryResult], where: str
) -> dict[str, Reference]:
    references, problems = {}, []
    for question, result in zip(questions, results, strict=True):
        try:
            references[question.id] = as_reference(question, result)
        except ValueError as problem:
            problems.append(f"{question.id}: {problem}")
    refuse(problems, where)
    return references


def refuse(problems: Sequence[str], where: str) -> None:
    if problems:
        heading = f"{where} has references that cannot be used, so nothing was run. Mend or remove these"
        raise InputError.listing(heading, problems)


def unsound(question: Question, result: QueryResult, accepted: Sequence[str | None]) -> list[str]:
    """Why a question cannot be asked. Its `answer` must match one of the `accepted` values, if any."""
    causes = list(result.unsound)
    if question.answer and question.has_code and question.kind != "statement":
        values = [
            value for each in accepted if (value := as_observed(question, QueryResult(each))) is not None
        ]
        published = published_result(question).text or ""
        if values and not any(is_right(published, question, value) for value in values):
            causes.append(
                f"its code gives {values[0]}, but its `answer` is {published}. Correct one of them, or give "
                "a `tol` that covers both"
            )
    return [WITHHELD] if causes and is_hidden(question) else causes


def wording(question: Question) -> str:
    """What is asked, whatever its case and spacing."""
    return " ".join(question.prompt.casefold().split())


def twins(questions: Sequence[Question]) -> Iterator[str]:
    """Questions that an agent cannot tell apart. To name a held-out one's twin would give its text away."""
    for alike in grouped(questions, wording).values():
        if len(alike) > 1 and (hidden := list(filter(is_hidden, alike))):
            yield from (f"{each.id}: {WITHHELD}" for each in hidden)
        elif len(alike) > 1:
            ids = " and ".join(each.id for each in alike)
            yield f"{ids} have the same text, so one answer would stand for both. Reword or remove one"


def warn_of_doubts(question: Question, result: QueryResult) -> None:
    if result.more_rows:
        doubt = "the SQL gives several rows. The first is the reference; add LIMIT 1."
        log.warning("%s: %s", question.id, f"it is in doubt; {WITHHELD}." if is_hidden(question) else doubt)


def as_reference(question: Question, result: QueryResult) -> Reference:
    try:
        return _usable(question, result)
    except ValueError:
        if is_hidden(question):  # The cause may quote its SQL or its value.
            raise ValueError(WITHHELD) from None
        raise


def as_marked(question: Question, value: str | None) -> Reference:
    """The reference for an accepted value. It is `DECLINED` where a person decided that there is none."""
    return DECLINED if value == DECLINED else as_reference(question, QueryResult(value))


def finds_nothing(result: QueryResult) -> bool:
    """The query ran, and gave no row or only NULL."""
    if result.text is None:
        return result.problem in (None, NO_ROW)
    return set(part_texts(result.text).values()) == {None}


def _usable(question: Question, result: QueryResult) -> Reference:
    if result.problem or result.text is None:
        raise ValueError(result.problem or "the SQL gives NULL")
    if result.unsound:
        raise ValueError("; ".join(result.unsound))
    reference = _typed(question, result.text)
    if question.kind == "none":
        if reference != 0:
            raise ValueError(
                f"it is marked unanswerable, but its SQL counts {result.text} and not 0. "
                "If the data can answer it, give it that answer's `kind` and `sql`"
            )
        return DECLINED
    if reference == "nan":
        raise ValueError("its reference is NaN")
    is_markable = question.kind == "statement" or is_right(reference, question, reference)
    if reference == DECLINED or not is_markable:
        raise ValueError(f"its own reference, {reference!r}, would be marked wrong as an answer")
    return reference


def as_observed(question: Question, result: QueryResult) -> Reference | None:
    """None where a release gives no value."""
    if result.text == DECLINED:
        return 0 if question.kind == "none" else None
    try:
        return None if result.text is None else _typed(question, result.text)
    except ValueError:
        return None


def published_result(question: Question) -> QueryResult:
    """A question's `answer`, as if its code had given it."""
    if question.kind == "none":
        return QueryResult("0")
    if isinstance(question.answer, dict):
        texts = {name: published_result(question.part(name)).text for name in question.parts}
        lists = {name: value for name, value in question.answer.items() if isinstance(value, tuple)}
        return QueryResult(json.dumps(texts | lists, ensure_ascii=False))
    if isinstance(question.answer, tuple):
        return QueryResult(list_text(question.answer))
    number = read_number(question.answer or "", question.text) if question.kind == "number" else None
    return QueryResult(question.answer if number is None else str(number))


def _typed(question: Question, text: str) -> Reference:
    if question.kind == "date":
        if len(days := dates_in(text)) != 1:
            raise ValueError(f"its reference is {text!r}, which is not one plain date. Write 2024-12-31")
        return str(days.pop())
    if question.kind == "list":
        items = as_array(text) or read_list([text.strip("[]")])
        if not 0 < len(items) <= MOST_ITEMS:
            raise ValueError(f"its list has {len(items):,} items, and must have from 1 to {MOST_ITEMS}")
        return list_text(items if question.ordered else sorted(items))
    if question.kind == "boolean":
        if (truth := TRUTHS.get(text.strip().lower())) is None:
            raise ValueError(f"its reference is {text!r}, which is not true or false. Is its kind text?")
        return truth
    if question.kind == "parts":
        return json.dumps(dict(_typed_parts(question, text)), ensure_ascii=False)
    return text if question.kind in ("text", "statement") else as_number(text)


def _typed_parts(question: Question, text: str) -> Iterator[tuple[str, object]]:
    given = part_texts(text)
    if given.keys() != {name.lower() for name in question.parts}:
        raise ValueError(
            f"its reference names {', '.join(given) or 'no parts'}, but its parts are "
            f"{', '.join(question.parts)}. Give a column, or a key of a JSON object, for each and no more"
        )
    for name, part in question.parts.items():
        value = given[name.lower()]
        try:
            if value is None or (part.kind == "list" and "null" in (as_array(value) or ())):
                raise ValueError("its value is NULL, or holds it")
            typed = _typed(question.part(name), value)
        except ValueError as problem:
            raise ValueError(f"part {name}: {problem}") from None
        yield name, json.loads(str(typed)) if part.kind == "list" else typed


def alike(one: str | None, other: str | None, shape: Shape) -> bool:
    """Whether two results are one value. Another order of rows adds floats in another order."""
    if one == other or one is None or other is None:
        return one == other
    if shape.parts:
        ones, others = part_texts(one), part_texts(other)
        return all(alike(ones.get(name.lower()), others.get(name.lower()), own) for name, own in shape.parts)
    if shape.whole:
        left, right = (as_array(each) or [each] for each in (one, other))
        pairs = zip(*(each if shape.ordered else sorted(each) for each in (left, right)), strict=True)
        return len(left) == len(right) and all(alike(a, b, ONE_CELL) for a, b in pairs)
    try:
        return same_value(float(one), float(other))
    except ValueError:
        return False


def same_reference(question: Question, one: str | None, other: str | None) -> bool:
    """Whether two results give a question the same reference."""
    left, right = (as_observed(question, QueryResult(each)) for each in (one, other))
    if question.parts and one and other and left and right:
        ones, others = part_texts(one), part_texts(other)
        return all(
            same_reference(question.part(n), ones[n.lower()], others[n.lower()]) for n in question.parts
        )
    return same_value(left, right)


def as_number(text: str) -> int | float:
    try:
        number = int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        raise ValueError(f"its reference is {text!r}, which is not a number. Is its kind text?") from None
    if not math.isfinite(number):
        raise ValueError(f"its reference is {'NaN' if math.isnan(number) else 'infinity'}")
    return number


def query_result(
    database: "DuckDBPyConnection", query: str, seconds: float, shape: Shape = ONE_CELL
) -> QueryResult:
    import duckdb

    whole = shape.whole
    try:
        with time_limit(database, seconds):
            statements = database.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                return QueryResult(problem="the SQL must be one SELECT statement")
            relation = database.sql(f"FROM query({literal(query)})")  # It may end in `;` and a comment.
            if shape.parts:
                relation = relation.project(ROW_AS_JSON).project("to_json(struct_pack(*COLUMNS(*)))")
            elif whole and relation.types[0].id == "list":
                relation = relation.project("unnest(#1)")
            rows = relation.project("#1::VARCHAR").limit(MOST_ITEMS + 1 if whole else 2).fetchall()
    except duckdb.InterruptException:
        problem = f"the SQL was stopped at the limit of {seconds:g} s (study.query_seconds)"
        return QueryResult(problem=problem, timed_out=True)
    except duckdb.Error as error:
        return QueryResult(problem=f"the SQL fails: {str(error).splitlines()[0]}")
    return result_of_rows([cell for (cell,) in rows], shape)


def result_of_rows(cells: Sequence[Any], shape: Shape) -> QueryResult:
    """`cells` has the first column of a query's first rows, as text or None."""
    if not cells:
        return QueryResult(problem=NO_ROW)
    if not shape.whole:
        return QueryResult(cells[0], more_rows=len(cells) > 1)
    return QueryResult(problem="its list holds NULL") if None in cells else QueryResult(list_text(cells))


def checked_result(
    query: str,
    run: Callable[[str], QueryResult],
    steadiness: "Steadiness",
    shape: Shape,
    width: Callable[[str], int],
) -> QueryResult:
    """The query's result, with all that makes it unsound. `width` counts its columns."""
    if (result := run(query)).problem:
        return result

    checks: list[QueryResult] = []

    def agrees(changed: str) -> bool | None:
        checks.append(other := run(changed))
        return None if other.problem else alike(result.text, other.text, shape)

    faults = list(steadiness.faults(query, agrees, by_order=result.more_rows or shape.ordered))
    if cut_short := next((each for each in checks if each.timed_out), None):
        return cut_short  # A search for ties that did not end has not shown the value to be sound.
    if not shape.parts and (count := width(query)) > 1:
        faults.append(
            f"the SQL gives {count} columns, and only the first would be used. Select that one, "
            "or make the kind `parts`"
        )
    return replace(result, unsound=tuple(faults))


def _query(source: Path, queries: Sequence[str], seconds: float, shape: Shape) -> Iterator[QueryResult]:
    from leadline.data.releases.databases import connect, seal
    from leadline.studies.readiness.steadiness import Steadiness

    # One thread adds floats in one order, so that a reference is the same on every machine.
    is_folder = source.is_dir()
    with (
        connect(threads="1")
        if is_folder
        else connect(source, threads="1", access_mode="read_only") as database
    ):
        if is_folder:
            queries = [query.replace(f"'{RAW}", literal(f"{source}/").removesuffix("'")) for query in queries]
            database.execute(f"SET allowed_directories = [{literal(source)}]")
        seal(database)
        run = partial(query_result, database, seconds=seconds, shape=shape)
        steadiness = Steadiness(database)
        for query in queries:
            yield checked_result(query, run, steadiness, shape, lambda each: len(database.sql(each).columns))
