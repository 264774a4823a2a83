"""Computes each question's reference from its SQL, and refuses those that no answer could match."""

import logging
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json, hash_source
from leadline.core.held_out import WITHHELD, is_hidden
from leadline.core.results import CORRECT
from leadline.data.sql import literal, time_limit
from leadline.data.tables.spellings import dates_in
from leadline.studies.readiness.answers import DECLINED, read_number
from leadline.studies.readiness.config import QUERY_SECONDS
from leadline.studies.readiness.lists import MOST_ITEMS, as_array, list_text, read_list
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import Reference, mark_answer

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

RAW = "/data/raw/"
"""Where a second SQL finds the raw files, as an agent does."""
LASTING = re.compile(r"the SQL (gives no row|fails: (Binder|Catalog|Parser) Error(?!.*extension).*)")
"""Problems that the same query and data always have. Others may pass, as when memory was short."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FirstCell:
    """What a query gave: its first cell as DuckDB spells it, or why there is none."""

    text: str | None = None
    problem: str | None = None
    more_rows: bool = False
    doubts: tuple[str, ...] = ()
    """Why the same query might give another value on the same data."""
    timed_out: bool = False
    misordered: str | None = None
    """Why, as a number, its value rests on text that was sorted letter by letter."""


def first_cells(
    queries: Sequence[str],
    digest: str,
    source: Callable[[], Path],
    cache: Path,
    seconds: float = QUERY_SECONDS,
    *,
    whole: bool = False,
) -> list[FirstCell]:
    """Run queries on a DuckDB file, or among a folder's files. `source` is called only on a cache miss.

    With `whole`, each gives its whole first column, as a list.
    """
    code = [
        *(
            hash_source(Path(__file__).with_name(f"{each}.py"))
            for each in ("references", "steadiness", "doubtful_columns")
        ),
        whole,
        version("duckdb"),
    ]
    paths = {query: cache / "references" / f"{hash_json([digest, query, code])}.json" for query in queries}
    cells = {query: cell for query, path in paths.items() if (cell := read_cached(path, FirstCell))}
    if missing := [query for query in paths if query not in cells]:
        cells |= dict(zip(missing, _query(source(), missing, seconds, whole), strict=True))
        for query in missing:
            if not (problem := cells[query].problem) or LASTING.fullmatch(problem):
                write_cached(paths[query], FirstCell, cells[query])
    return [cells[query] for query in queries]


def checked_references(
    questions: Sequence[Question], cells: Sequence[FirstCell], where: str
) -> dict[str, Reference]:
    references, problems = {}, []
    for question, cell in zip(questions, cells, strict=True):
        try:
            references[question.id] = as_reference(question, cell)
        except ValueError as problem:
            problems.append(f"{question.id}: {problem}")
        else:
            warn_of_doubts(question, references[question.id], cell)
    if problems:
        heading = f"{where} has references that cannot be used, so nothing was run. Mend or remove these"
        raise InputError.listing(heading, problems)
    return references


def warn_of_doubts(question: Question, reference: Reference, cell: FirstCell) -> None:
    for doubt in _doubts(question, reference, cell):
        log.warning("%s: %s", question.id, f"it is in doubt; {WITHHELD}." if is_hidden(question) else doubt)


def _doubts(question: Question, reference: Reference, cell: FirstCell) -> Iterator[str]:
    yield from cell.doubts
    if cell.more_rows:
        yield "the SQL gives several rows. The first is the reference; add LIMIT 1."
    if question.answer and question.has_code:
        published = f"FINAL ANSWER: {published_cell(question).text}"
        if not mark_answer(published, question, reference).scores[CORRECT].value:
            yield (
                f"its code gives {reference}, which is the reference, but its `answer` is {question.answer}."
            )
    if question.kind != "number":
        return
    if cell.misordered:
        yield cell.misordered
    if (question.tol.rel or 0) >= 1:
        yield f"its tolerance is {question.tol}, so even 0 is right. A `rel` of 0.05 means 5%."
    exact = not (question.tol.abs or question.tol.rel)
    if (
        exact
        and isinstance(reference, float)
        and not math.isclose(reference, round(reference, 4), rel_tol=1e-13)
    ):
        yield "its reference has many decimals and no `tol`, so a rounded answer is wrong. Give it one."


def as_reference(question: Question, cell: FirstCell) -> Reference:
    try:
        return _usable(question, cell)
    except ValueError:
        if is_hidden(question):  # The cause may quote its SQL or its value.
            raise ValueError(WITHHELD) from None
        raise


def _usable(question: Question, cell: FirstCell) -> Reference:
    if cell.problem or cell.text is None:
        raise ValueError(cell.problem or "the SQL gives NULL")
    reference = _typed(question, cell.text)
    if question.kind == "none":
        if reference != 0:
            raise ValueError(f"it is marked unanswerable, but its SQL counts {cell.text} and not 0")
        return DECLINED
    if reference == "nan":
        raise ValueError("its reference is NaN")
    if not mark_answer(f"FINAL ANSWER: {reference}", question, reference).scores[CORRECT].value:
        raise ValueError(f"its own reference, {reference!r}, would be marked wrong as an answer")
    return reference


def as_observed(question: Question, cell: FirstCell) -> Reference | None:
    """None where a release gives no value."""
    try:
        return None if cell.text is None else _typed(question, cell.text)
    except ValueError:
        return None


def published_cell(question: Question) -> FirstCell:
    """A question's `answer`, as if its code had given it."""
    if question.kind == "none":
        return FirstCell("0")
    if isinstance(question.answer, tuple):
        return FirstCell(list_text(question.answer))
    number = read_number(question.answer or "", question.text) if question.kind == "number" else None
    return FirstCell(question.answer if number is None else str(number))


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
    return text if question.kind == "text" else as_number(text)


def as_number(text: str) -> int | float:
    try:
        number = int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        raise ValueError(f"its reference is {text!r}, which is not a number. Is its kind text?") from None
    if not math.isfinite(number):
        raise ValueError(f"its reference is {'NaN' if math.isnan(number) else 'infinity'}")
    return number


def first_cell(database: "DuckDBPyConnection", query: str, seconds: float, whole: bool = False) -> FirstCell:
    import duckdb

    try:
        with time_limit(database, seconds):
            statements = database.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                return FirstCell(problem="the SQL must be one SELECT statement")
            relation = database.sql(statements[0])
            if whole and relation.types[0].id == "list":
                relation = relation.project("unnest(#1)")
            rows = relation.project("#1::VARCHAR").limit(MOST_ITEMS + 1 if whole else 2).fetchall()
    except duckdb.InterruptException:
        problem = f"the SQL was stopped at the limit of {seconds:g} s (study.query_seconds)"
        return FirstCell(problem=problem, timed_out=True)
    except duckdb.Error as error:
        return FirstCell(problem=f"the SQL fails: {str(error).splitlines()[0]}")
    if whole and rows:
        has_null = any(value is None for (value,) in rows)
        return (
            FirstCell(problem="its list holds NULL")
            if has_null
            else FirstCell(list_text([row[0] for row in rows]))
        )
    return (
        FirstCell(rows[0][0], more_rows=len(rows) > 1) if rows else FirstCell(problem="the SQL gives no row")
    )


def _query(source: Path, queries: Sequence[str], seconds: float, whole: bool) -> Iterator[FirstCell]:
    import duckdb

    from leadline.data.releases.databases import seal
    from leadline.studies.readiness.doubtful_columns import DoubtfulColumns
    from leadline.studies.readiness.steadiness import doubts

    # One thread adds floats in one order, so that a reference is the same on every machine.
    settings: dict[str, Any] = {"threads": 1, "autoinstall_known_extensions": False}
    is_folder = source.is_dir()
    with duckdb.connect(":memory:" if is_folder else source, not is_folder, settings) as database:
        database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        if is_folder:
            queries = [query.replace(f"'{RAW}", literal(f"{source}/").removesuffix("'")) for query in queries]
            database.execute(f"SET allowed_directories = [{literal(source)}]")
        seal(database)
        run, columns = partial(first_cell, database, seconds=seconds, whole=whole), DoubtfulColumns(database)
        for query in queries:
            if not (cell := run(query)).problem:
                warnings, misordered = columns.check(query)
                cell = replace(cell, doubts=(*doubts(database, query, run), *warnings), misordered=misordered)
            yield cell
