"""References that a script prints. It runs in the sandbox, where it sees the release as an agent does."""

import re
import threading

from leadline.core.conditions import Condition, Limits, Mount, Python
from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.disk.files import scratch_folder
from leadline.core.execution import Command, Sandbox
from leadline.core.hashing import hash_json
from leadline.studies.readiness.lists import as_array, list_text
from leadline.studies.readiness.references import QueryResult

SCRIPT_SECONDS = 600


def script_result(
    script: str, release: Mount, sandbox: Sandbox, python: Python | None, *, whole: bool
) -> QueryResult:
    """It runs once for each release's hash. With `whole`, the value is a list."""
    path = (
        release.cache
        / "references"
        / f"{hash_json([release.digest, script, whole, python and python.label])}.json"
    )
    if result := read_cached(path, QueryResult):
        return result
    condition = Condition(mounts=(release,), limits=Limits(seconds=SCRIPT_SECONDS), python=python)
    with scratch_folder() as folder:
        command = Command(["python", "-"], stdin=script, trusted=True)
        done = sandbox.run(command, folder, condition, SCRIPT_SECONDS, threading.Event())
    if done.timed_out:
        return QueryResult(
            problem=f"its script was stopped at the limit of {SCRIPT_SECONDS} s", timed_out=True
        )
    if done.exit_code:
        cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.exit_code}"
        return QueryResult(problem=f"its script fails: {cause}")
    if not (value := printed_value(done.stdout, whole=whole)):
        return QueryResult(problem="its script prints nothing")
    return write_cached(path, QueryResult, QueryResult(value))


def printed_value(output: str, *, whole: bool) -> str | None:
    """The last line. A list is an array, or has an item on each line."""
    lines = [re.sub(r"np\.\w+\((.*?)\)", r"\1", line).strip() for line in output.splitlines() if line.strip()]
    if not (whole and lines):
        return next(reversed(lines), None)
    return list_text(as_array(lines[-1]) or as_array("\n".join(lines)) or lines)
