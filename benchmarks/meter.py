"""What a command costs, with every process that it starts. Linux only.

bubblewrap does not wait for a sandbox's first process, so `time` and getrusage miss most of a sandbox's CPU.
This file therefore runs as a small process between the benchmark and the command, and adopts the orphans.
"""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
RESET_PEAK = "5"


@dataclass(frozen=True)
class Cost:
    started: float
    wall_seconds: float
    cpu_seconds: float
    own_seconds: float
    """Without any child."""
    getrusage_seconds: float
    """Without the orphans."""
    peak_mb: float
    """Of the largest process."""

    def __str__(self) -> str:
        return (
            f"{self.cpu_seconds:6.2f} CPU s ({self.own_seconds:6.2f} in its own process, "
            f"{self.getrusage_seconds:6.2f} by getrusage), "
            f"{self.wall_seconds:6.2f} s wall, {self.peak_mb:4.0f} MB"
        )


def clean_environment() -> dict[str, str]:
    """A temporary home, and none of the user's variables."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return {"PATH": path, "HOME": _home().name, "LANG": "C.UTF-8", "DVC_NO_ANALYTICS": "1"}


def measure(
    argv: Sequence[object], folder: Path, variables: Mapping[str, str] = {}, statuses: Sequence[int] = (0,)
) -> tuple[Cost, str]:
    """Run the command in a clean environment, and stop unless it exits with one of `statuses`.

    Its output is returned too.
    """
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "cost.json")
        done = subprocess.run(
            [sys.executable, "-I", __file__, report, *map(str, argv)],
            cwd=folder,
            env={**clean_environment(), **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode not in statuses:
            sys.exit(f"{argv} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
        return Cost(**json.loads(report.read_text())), done.stdout


def measure_call(call: Callable[[], object]) -> tuple[float, float]:
    """The CPU seconds of a call, with what it starts, and this process's peak megabytes during it.

    Call `adopt_orphans` first. Those that have ended are never waited for, so their time can still be read.
    """
    import psutil

    def seconds() -> float:
        own = psutil.Process()
        return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children(recursive=True)))

    Path("/proc/self/clear_refs").write_text(RESET_PEAK)
    before = seconds()
    call()
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return seconds() - before, int(kilobytes) * 1024 / 1e6


def cpu_seconds_so_far() -> float:
    """Of the command that is being measured, with the processes that have ended."""
    import psutil

    (meter,) = psutil.Process().children()
    command = min(meter.children(), key=psutil.Process.create_time)
    return sum(command.cpu_times()[:4]) + sum(meter.cpu_times()[2:4])


@cache
def _home() -> tempfile.TemporaryDirectory:
    """One for the whole benchmark, so that caches such as matplotlib's list of fonts are built once."""
    return tempfile.TemporaryDirectory()


def adopt_orphans() -> None:
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("This system does not let a process adopt orphans.")


def _own_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _run(report: Path, argv: list[str]) -> int:
    adopt_orphans()
    started = time.time()
    command = os.posix_spawnp(argv[0], argv, os.environ)
    usages = []
    while True:
        try:
            pid = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT).si_pid
        except ChildProcessError:
            break
        if pid == command:
            own_seconds = _own_seconds(pid)
        _, status, usage = os.wait4(pid, 0)
        usages.append(usage)
        if pid == command:
            ended, waited, exit_code = time.time(), usage, os.waitstatus_to_exitcode(status)
    cost = Cost(
        started=started,
        wall_seconds=ended - started,
        cpu_seconds=sum(usage.ru_utime + usage.ru_stime for usage in usages),
        own_seconds=own_seconds,
        getrusage_seconds=waited.ru_utime + waited.ru_stime,
        peak_mb=max(usage.ru_maxrss for usage in usages) * 1024 / 1e6,
    )
    report.write_text(json.dumps(asdict(cost)))
    return exit_code


if __name__ == "__main__":
    sys.exit(_run(Path(sys.argv[1]), sys.argv[2:]))
