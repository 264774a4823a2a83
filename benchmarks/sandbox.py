"""CPU time of a sandbox's start, of the SQL tool and of the audit. Linux only.

python -m benchmarks.sandbox
"""

import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import duckdb
import psutil

from benchmarks.meter import adopt_orphans
from leadline.agents.tools import Bash, Sql
from leadline.core.conditions import Condition, Mount
from leadline.core.records import Outcome, Step
from leadline.core.running.budget import Ledger
from leadline.core.running.workspace import Workspace
from leadline.sandbox import open_sandbox
from leadline.sandbox.audit import audit

BAREST_SANDBOX = "bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64"
SCRIPT = """python - <<'END'
import pandas as pd
casts = pd.read_csv("/data/release/casts.csv", parse_dates=["time"])
summer = casts[casts.time.dt.month.between(6, 8)]
print(summer.groupby(summer.time.dt.year).oxygen.mean() / 44.66)
END"""


def cpu_seconds() -> float:
    time.sleep(0.2)
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    # A kept sandbox is still running, so getrusage has none of its time.
    running = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))
    own, ended = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return running + sum(own[:2]) + sum(ended[:2])


def measure(name: str, times: int, work: Callable[..., object], *arguments: object, **named: object) -> None:
    work(*arguments, **named)
    before = cpu_seconds()
    for _ in range(times):
        work(*arguments, **named)
    print(f"{name:32} {(cpu_seconds() - before) / times * 1000:8.2f} ms of CPU, mean of {times}")


def main(scratch: Path) -> None:
    adopt_orphans()
    release = Mount("release", "empty", scratch, lambda folder: duckdb.connect(folder / "r.duckdb").close())
    condition = Condition((release,), (Bash(), Sql("release/r.duckdb")))
    folder, ledger = scratch / "work", Ledger(scratch / "ledger", 0)
    folder.mkdir()
    measure("barest bwrap", 200, subprocess.check_call, [*BAREST_SANDBOX.split(), "/usr/bin/true"])
    for choice, times in {
        "bubblewrap": 200,
        "none": 200,
        "sandbox-runtime": 5 * bool(shutil.which("srt")),
    }.items():
        if times:
            sandbox = open_sandbox(choice, scratch)
            trial = Workspace(key="", folder=folder, condition=condition, sandbox=sandbox, ledger=ledger)
            measure(f"{choice}: bash true", times, trial.call, "bash", command="true")
            measure(f"{choice}: SELECT 1", min(times, 40), trial.call, "sql", query="SELECT 1")
    step = Step(kind="tool", tool="bash", arguments={"command": SCRIPT}, text="1951,5.62\n" * 70)
    measure(
        "audit of ten calls", 10_000, audit, Outcome(status="finished", transcript=(step,) * 10), condition
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
