"""Offline agents. They use the same tools as a model, and know no question by its id or wording."""

import csv
import io
import json
import re
import shlex
from typing import ClassVar

from leadline.core.agents import Agent, Role
from leadline.core.cases import Input
from leadline.core.running.workspace import Workspace
from leadline.data.sql import identifier, literal
from leadline.studies.readiness.lists import list_text
from leadline.studies.readiness.scripts import printed_value
from leadline.studies.readiness.shapes import ROW_AS_JSON, as_object

AGGREGATES = {
    "count": {"many", "count"},
    "max": {"highest", "largest", "maximum", "greatest"},
    "min": {"lowest", "smallest", "minimum", "least"},
    "sum": {"total", "sum"},
}
NUMERIC_TYPE = re.compile("INT|DOUBLE|FLOAT|DECIMAL")
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


class Decline(Agent):
    """Never answers, which is right for the unanswerable questions alone."""

    role: ClassVar[Role] = "baseline"
    kinds = ("readiness",)

    def run(self, task: Input, workspace: Workspace) -> str:
        return _reply(None)


class Oracle(Agent):
    """Runs the reference's SQL or script on the mounted release, to show what it can answer at best."""

    role: ClassVar[Role] = "ceiling"
    kinds = ("readiness",)

    def run(self, task: Input, workspace: Workspace) -> str:
        assert isinstance(task.solution, dict)
        value, whole = None, task.solution["kind"] == "list"
        if (script := task.solution.get("python")) and _offers(workspace, "bash"):
            done = workspace.call("bash", command=f"python -c {shlex.quote(str(script))} 2>/dev/null")
            value = None if done.failed else printed_value(done.output, whole=whole)
        elif (query := task.solution.get("sql")) and _offers(workspace, "sql"):
            read = {"list": _first_column, "parts": _first_row}.get(str(task.solution["kind"]), _first_cell)
            value = read(workspace, str(query))
        if value and task.solution["kind"] == "parts":
            found = as_object(value) or {}
            has_values = any(each is not None for each in found.values())
            value = json.dumps(found, ensure_ascii=False) if has_values else None
        if value and task.solution["kind"] == "boolean":
            value = {"1": "true", "0": "false"}.get(value, value)
        nothing_counted = task.solution["kind"] == "none" and value and re.fullmatch(r"0(\.0*)?", value)
        return _reply(None if nothing_counted or value == "nan" else value)


class Keyword(Agent):
    """Matches the question's words to the names of columns or files: a floor for string matching."""

    role: ClassVar[Role] = "baseline"
    kinds = ("readiness",)

    def run(self, task: Input, workspace: Workspace) -> str:
        question = str(task.data["question"])
        if _offers(workspace, "sql"):
            return _reply(_from_database(question, workspace))
        return _reply(_from_files(question, workspace) if _offers(workspace, "bash") else None)


def _from_database(question: str, workspace: Workspace) -> str | None:
    """Aggregate the best-matching numeric column over the years that the question names."""
    listing = "SELECT table_name, column_name, data_type FROM information_schema.columns ORDER BY 1, 2"
    columns = [row for row in _rows(workspace, listing) if len(row) == 3]
    asked = _words(question)
    measures = [
        (table, name) for table, name, kind in columns if NUMERIC_TYPE.search(kind) and not _is_time(name)
    ]
    best = max(measures, key=lambda pair: len(asked & _words(" ".join(pair))), default=None)
    if not best or not asked & _words(" ".join(best)):
        return None
    table, column = best
    aggregate = next((name for name, cues in AGGREGATES.items() if asked & _words(" ".join(cues))), "avg")
    query = f"SELECT {aggregate}({identifier(column)}) FROM {identifier(table)}"
    clocks = [
        f"year({identifier(name)})"
        if kind.startswith(("DATE", "TIMESTAMP"))
        else f"TRY_CAST({identifier(name)} AS INT)"
        for owner, name, kind in columns
        if owner == table and (name.lower() == "year" or kind.startswith(("DATE", "TIMESTAMP")))
    ]
    if clocks and (years := _years(question)):
        query += f" WHERE {clocks[0]} BETWEEN {min(years)} AND {max(years)}"
    return _first_cell(workspace, query)


def _from_files(question: str, workspace: Workspace) -> str | None:
    """In the best-matching file, take the last number on the first line that names the question's year."""
    heads = workspace.call(
        "bash", command="grep -rIHm 20 '[A-Za-z]' /data | cut -c -200 | LC_ALL=C sort"
    ).output
    words: dict[str, set[str]] = {}
    for line in heads.splitlines():
        if line.startswith("/data/"):
            words.setdefault(line.partition(":")[0], set()).update(_words(line))
    asked, years = _words(question), _years(question)
    best = max(words, key=lambda path: len(asked & words[path]), default=None)
    if not best or not years:
        return None
    found = workspace.call("bash", command=f"grep -wm 1 {years[0]} {shlex.quote(best)}")
    return None if found.failed else next(reversed(NUMBER.findall(found.output)), None)


def _offers(workspace: Workspace, tool: str) -> bool:
    return any(offered.name == tool for offered in workspace.condition.tools)


def _rows(workspace: Workspace, query: str) -> list[list[str]]:
    result = workspace.call("sql", query=query)
    return [] if result.failed else list(csv.reader(io.StringIO(result.output)))[1:]


def _first_cell(workspace: Workspace, query: str) -> str | None:
    return next((row[0] for row in _rows(workspace, query)[:1] if row), None)


def _first_row(workspace: Workspace, query: str) -> str | None:
    row = f"SELECT {ROW_AS_JSON} FROM query({literal(query)}) LIMIT 1"
    return _first_cell(workspace, f"SELECT to_json(struct_pack(*COLUMNS(*))) FROM ({row})")


def _first_column(workspace: Workspace, query: str) -> str | None:
    """A query may also give its list in one cell."""
    items = [row[0] for row in _rows(workspace, query) if row]
    if len(items) == 1 and items[0].startswith("["):
        return items[0]
    return list_text(items) if any(items) else None


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall("[a-z][a-z0-9]{2,}", text.lower())}


def _years(text: str) -> list[int]:
    return [int(year) for year in re.findall(r"\b(?:1[6-9]|20)\d\d\b", text)]


def _is_time(name: str) -> bool:
    return name.lower() in ("year", "month", "day")


def _reply(value: str | None) -> str:
    return f"FINAL ANSWER: {value or 'NOT AVAILABLE'}"
