"""Computes each question's reference from its SQL, and refuses those that no answer could match."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json, hash_source
from leadline.core.results import CORRECT
from leadline.data.sql import literal, time_limit
from leadline.studies.readiness.answers import DECLINED
from leadline.studies.readiness.config import QUERY_SECONDS
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import Reference, mark

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

RAW = "/data/raw/"
"""Where a second SQL finds the raw files, as an agent does."""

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


def first_cells(
    queries: Sequence[str],
    digest: str,
    source: Callable[[], Path],
    cache: Path,
    seconds: float = QUERY_SECONDS,
) -> list[FirstCell]:
    """Run queries on a DuckDB file, or among a folder's files. `source` is called only on a cache miss."""
    code = [
        hash_source(Path(__file__)),
        hash_source(Path(__file__).with_name("steadiness.py")),
        version("duckdb"),
    ]
    paths = {query: cache / "references" / f"{hash_json([digest, query, code])}.json" for query in queries}
    cells = {query: cell for query, path in paths.items() if (cell := read_cached(path, FirstCell))}
    if missing := [query for query in paths if query not in cells]:
        cells |= dict(zip(missing, _query(source(), missing, seconds), strict=True))
        for query in missing:
            if not cells[query].problem:  # An error may pass, as when memory was short.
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
        log.warning("%s: %s", question.id, doubt)


def _doubts(question: Question, reference: Reference, cell: FirstCell) -> Iterator[str]:
    yield from cell.doubts
    if cell.more_rows:
        yield "the SQL gives several rows. The first is the reference; add LIMIT 1."
    if question.kind != "number":
        return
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
    if cell.problem or cell.text is None:
        raise ValueError(cell.problem or "the SQL gives NULL")
    reference: Reference = cell.text if question.kind == "text" else as_number(cell.text)
    if question.kind == "none":
        if reference != 0:
            raise ValueError(f"it is marked unanswerable, but its SQL counts {cell.text} and not 0")
        return DECLINED
    if reference == "nan":
        raise ValueError("its reference is NaN")
    if not mark(f"FINAL ANSWER: {reference}", question.kind, reference, question.tol).scores[CORRECT].value:
        raise ValueError(f"its own reference, {reference!r}, would be marked wrong as an answer")
    return reference


def as_observed(question: Question, cell: FirstCell) -> Reference | None:
    """None where a release gives no value."""
    try:
        return cell.text if cell.text is None or question.kind == "text" else as_number(cell.text)
    except ValueError:
        return None


def as_number(text: str) -> int | float:
    try:
        number = int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        raise ValueError(f"its reference is {text!r}, which is not a number. Is its kind text?") from None
    if not math.isfinite(number):
        raise ValueError(f"its reference is {'NaN' if math.isnan(number) else 'infinity'}")
    return number


def first_cell(database: "DuckDBPyConnection", query: str, seconds: float) -> FirstCell:
    import duckdb

    try:
        with time_limit(database, seconds):
            statements = database.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                return FirstCell(problem="the SQL must be one SELECT statement")
            rows = database.sql(statements[0]).project("#1::VARCHAR").limit(2).fetchall()
    except duckdb.InterruptException:
        problem = f"the SQL was stopped at the limit of {seconds:g} s (study.query_seconds)"
        return FirstCell(problem=problem, timed_out=True)
    except duckdb.Error as error:
        return FirstCell(problem=f"the SQL fails: {str(error).splitlines()[0]}")
    return (
        FirstCell(rows[0][0], more_rows=len(rows) > 1) if rows else FirstCell(problem="the SQL gives no row")
    )


def _query(source: Path, queries: Sequence[str], seconds: float) -> Iterator[FirstCell]:
    import duckdb

    from leadline.data.releases.databases import seal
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
        run = partial(first_cell, database, seconds=seconds)
        for query in queries:
            cell = run(query)
            yield cell if cell.problem else replace(cell, doubts=tuple(doubts(database, query, run)))
