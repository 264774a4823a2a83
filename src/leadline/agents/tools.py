"""The tools that a condition can offer. Their wording is part of every paid trial's key."""

import json
import posixpath
from pathlib import PurePosixPath

from leadline.core.conditions import Tool, ToolResult
from leadline.core.errors import InputError, TrialError
from leadline.core.execution import Command, Completed, Resident
from leadline.core.hashing import files_under
from leadline.core.records import Json
from leadline.core.running.workspace import Workspace
from leadline.data.text import read_start
from leadline.sandbox.backends.backend import script

LONGEST_FILE = 2**24
READ_ON_CHARACTERS = 50
LONGEST_ARGUMENT = 100_000
"""Bytes. Linux refuses an argument of 128 KiB, so a longer command goes through standard input."""


def _one_text_parameter(name: str, description: str) -> Json:
    return {
        "type": "object",
        "properties": {name: {"type": "string", "description": description}},
        "required": [name],
        "additionalProperties": False,
    }


class Bash(Tool):
    name = "bash"
    description = (
        "Run a bash command and get its output. Each call starts a new shell in /workspace, the only folder "
        "whose files last between calls. Background jobs end with the call. Any data you were given is under "
        "/data, read-only. `python` has pandas, numpy, duckdb, pyarrow, scipy, scikit-learn, statsmodels and "
        "openpyxl. Long output is cut."
    )
    parameters = _one_text_parameter("command", "The command. It may span several lines.")

    def run(self, arguments: Json, workspace: Workspace) -> ToolResult:
        if problem := _problem(arguments, "command"):
            return ToolResult(output=problem, failed=True)
        text = str(arguments["command"])
        if len(text.encode()) > LONGEST_ARGUMENT:
            return _result(workspace.execute(Command(["bash", "-c", 'eval "$(cat)"'], stdin=text)))
        shell = Resident(["bash", "--norc", "-c", script("shell.sh")], text, workspace.cleanup)
        return _result(workspace.execute(Command(["bash", "-c", "--", text], resident=shell)))


class OwnPythonBash(Bash):
    """For a study that names its own Python."""

    description = Bash.description.replace(
        "has pandas, numpy, duckdb, pyarrow, scipy, scikit-learn, statsmodels and openpyxl",
        "is the study's own environment, whose packages `importlib.metadata` lists",
    )


class ReadFile(Tool):
    """Lets an agent with no shell open the skills and metadata that it was told of."""

    name = "read_file"
    description = "Read a file under /data/skills or /data/metadata, or list the files of a folder there."
    parameters = _one_text_parameter("path", "The whole path.")

    def run(self, arguments: Json, workspace: Workspace) -> ToolResult:
        path = posixpath.normpath(str(arguments.get("path")))
        files = {
            f"{mount.target}/{name}": file
            for mount in workspace.condition.mounts
            if mount.name in ("skills", "metadata")
            for name, file in files_under(mount.folder()).items()
        }
        name, _, start = (path, "", "0") if path in files else path.rpartition("#")
        if name in files and start.isdecimal():
            rest = read_start(files[name], LONGEST_FILE)[int(start) :]
            if len(rest) > (room := workspace.condition.room_for(rest)):
                shown = max(room - len(name) - READ_ON_CHARACTERS, 1)
                rest = f"{rest[:shown]}\n[To read on, give the path {name}#{int(start) + shown}]"
            return ToolResult(output=rest)
        inside = "\n".join(name for name in files if name.startswith(f"{path}/"))
        absent = f"There is no {path} under /data/skills or /data/metadata."
        return ToolResult(output=inside or absent, failed=not inside)


class Sql(Tool):
    name = "sql"
    description = (
        "Run a read-only DuckDB query on the database and get the result as CSV with a header row. "
        "NULL is an empty field, and times are in UTC. SHOW TABLES lists the tables and DESCRIBE gives a "
        "table's columns. It cannot read files, and keeps nothing between calls. Long results are cut."
    )
    parameters = _one_text_parameter("query", "The query, in DuckDB's SQL.")

    def __init__(self, database: str, rows: int = 1000) -> None:
        """`database` is a DuckDB file as the sandbox shows it, such as `/data/release/release.duckdb`."""
        path = PurePosixPath("/data", database)
        if not path.is_relative_to("/data") or ".." in path.parts:
            raise InputError(f"The SQL tool's database must be in a mount, under /data. It is {database}.")
        self.database = str(path)
        self.rows = rows

    def identity(self) -> Json:
        return {**super().identity(), "database": self.database, "rows": self.rows}

    def command(self, query: str, memory_mb: int) -> Command:
        """It prints the result as CSV. Its exit code is 3 if the query is at fault."""
        request = {
            "database": self.database.removeprefix("/data/"),
            "query": query,
            "rows": self.rows,
            "memory_mb": memory_mb,
        }
        # With slashes escaped, no back end mistakes a string in the query for a path to rewrite.
        stdin = json.dumps(request).replace("/", "\\u002f")
        argv = ["python", "-P", "-c", script("query")]
        return Command(argv, stdin=stdin, builtin_python=True, resident=Resident([*argv, "--stay"], stdin))

    def run(self, arguments: Json, workspace: Workspace) -> ToolResult:
        if problem := _problem(arguments, "query"):
            return ToolResult(output=problem, failed=True)
        memory_mb = workspace.condition.limits.memory_mb // 2
        completed = workspace.execute(self.command(str(arguments["query"]), memory_mb))
        if completed.exit_code == 1:
            cause = completed.stderr.strip().rpartition("\n")[2]
            raise TrialError(f"The SQL tool could not open {self.database}: {cause}")
        if completed.exit_code == 3:
            return ToolResult(output=completed.stderr, failed=True)
        return _result(completed)


def _problem(arguments: Json, name: str) -> str | None:
    text = arguments.get(name)
    if set(arguments) != {name} or not isinstance(text, str) or not text.strip():
        return f"This tool takes one argument, `{name}`, which must be text and not empty."
    return f"`{name}` cannot hold a NUL character." if "\0" in text else None


def _result(completed: Completed) -> ToolResult:
    parts = [completed.stdout, completed.stderr]
    if completed.timed_out:
        parts.append("[killed: the time limit was reached]")
    elif completed.exit_code:
        parts.append(f"[exit code {completed.exit_code}]")
    output = ""
    for part in filter(None, parts):
        output += f"\n{part}" if output and not output.endswith("\n") else part
    return ToolResult(
        output=output,
        failed=completed.timed_out or completed.exit_code != 0,
        details={"network": list(completed.network)} if completed.network else {},
    )
