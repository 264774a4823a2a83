"""Runs a user's query on a release, through the program of the agents' SQL tool."""

import csv
import io
import tempfile
import threading
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from leadline.agents.tools import Sql
from leadline.core.conditions import Condition
from leadline.core.disk.files import scratch_prefix
from leadline.core.errors import InputError, LeadlineError
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.readiness import readiness_study
from leadline.studies.readiness.prompts import DATABASE


@dataclass(frozen=True)
class QueryOutput:
    release: str
    text: str
    """What the agent's tool prints: CSV with a header, and a blank line between several results."""
    columns: list[str]
    rows: list[list[str]]
    """Of the last result. Each value is text as DuckDB spells it, and NULL is empty."""
    is_cut: bool


def run_sql(query: str, *overrides: str, project: Path | str = ".") -> QueryOutput:
    """Run read-only DuckDB SQL on the release under test, or on `release=NAME`. It gives up to 1,000 rows.

    Raises:
        InputError: The query fails, writes, reads a file or takes too long, or the study has no releases.
    """
    if not query.strip():
        raise InputError('Give a query, as in `leadline sql "SHOW TABLES"`.')
    study = readiness_study(Project.find(project), Request.parse(overrides))
    release, seconds = study.config.release, study.config.query_seconds
    condition = Condition(mounts=(study.sources.release_mount(release),))
    command = Sql(f"/data/release/{DATABASE}").command(query, condition.limits.memory_mb // 2)
    # The query is the user's own, so it may run where there is no sandbox.
    command = replace(command, trusted=True, resident=None)
    with closing(study.sandbox) as sandbox, tempfile.TemporaryDirectory(prefix=scratch_prefix()) as folder:
        done = sandbox.run(command, Path(folder), condition, seconds, threading.Event())
    if done.timed_out:
        raise InputError(f"The query was stopped at the limit of {seconds:g} s (study.query_seconds).")
    if done.dropped_bytes:
        raise InputError("The result is over 1 MB. Select fewer rows or columns.")
    if done.exit_code:
        raise (InputError if done.exit_code == 3 else LeadlineError)(done.stderr.strip())
    csv.field_size_limit(max(csv.field_size_limit(), len(done.stdout)))
    lines = list(csv.reader(io.StringIO(done.stdout, newline="")))
    start = max((at + 1 for at, line in enumerate(lines) if not line), default=0)
    columns, *rows = lines[start:] or [[]]
    most = Sql(DATABASE).rows  # A further line says that the result was cut.
    return QueryOutput(release, done.stdout, columns, rows[:most], len(rows) > most)
