"""A sandbox that is kept between calls promises what a new one does."""

import os
import signal
import threading

import duckdb
import psutil
import pytest

from leadline.agents.tools import Bash, Sql
from leadline.core.conditions import Condition, Limits, Mount
from leadline.core.execution import Command
from leadline.core.running.budget import Ledger
from leadline.core.running.workspace import Workspace

IDENTITY = "readlink /proc/self/ns/pid; cut -d' ' -f22 /proc/1/stat"


@pytest.fixture
def start(rig, tmp_path):
    release = Mount("release", "empty", tmp_path, lambda folder: duckdb.connect(folder / "r.duckdb").close())
    trials = []

    def start(**limits):
        (folder := tmp_path / f"trial{len(trials)}").mkdir()
        condition = Condition((release,), (Bash(), Sql("release/r.duckdb")), Limits(**limits))
        trials.append(
            Workspace(
                key="",
                folder=folder,
                condition=condition,
                sandbox=rig.sandbox,
                ledger=Ledger(tmp_path / "l", 0),
            )
        )
        return trials[-1]

    before = sandboxes()
    yield start
    for trial in trials:
        trial.cleanup.close()
    rig.sandbox.close()
    assert sandboxes() <= before


def sandboxes():
    return {each.pid for each in psutil.Process().children() if each.name() == "bwrap"}


def bash(trial, command):
    return trial.call("bash", command=command).output


def test_a_trial_keeps_its_sandbox_and_shares_it_with_none(start):
    one, other = start(), start()
    seen = []
    (thread := threading.Thread(target=lambda: seen.append(bash(one, IDENTITY)))).start()
    thread.join()
    assert seen[0] == bash(one, IDENTITY) != bash(other, IDENTITY)


def test_a_command_sees_what_it_would_in_a_new_sandbox(start):
    trial = start()
    look = "env | sort; ulimit -a; umask; ls /proc/self/fd; cat; test -p /dev/stdin; echo $? $0"
    look += "; grep Sig[IB] /proc/self/status"
    assert bash(trial, look) == bash(trial, look) == trial.execute(Command(["bash", "-c", "--", look])).stdout


@pytest.mark.parametrize(
    "mess",
    [
        "touch /tmp/a ~/.b",
        "mkdir /dev/shm/a",
        "chmod 0 /tmp",
        "(setsid sleep 100 &); sleep 100 & (yes >&2 &)",
        "cd /; export A=1; ulimit -n 20; umask 777",
        "kill -9 -1; kill -9 1; kill -STOP 1",
        "kill -9 0",
        "echo 0 > /proc/1/fd/3; sleep 100 &",
        "head -c 3000000 /dev/zero",
    ],
)
def test_a_call_leaves_nothing_for_the_next(start, mess):
    trial = start()
    look = "ls -A /tmp /dev/shm; touch /tmp/new && rm /tmp/new; p=(/proc/[0-9]*); echo ${#p[@]}"
    look += "; echo $A; pwd; ulimit -n; umask"
    clean = bash(trial, look)
    bash(trial, mess)
    assert bash(trial, look) == clean


PYTHON = "python -Sc 'import ctypes, fcntl, os, socket; {}'".format
NICE = "cut -d' ' -f19,41 /proc/self/stat"


@pytest.mark.parametrize(
    ("mess", "look"),
    [
        (
            PYTHON("os.set_blocking(1, False)"),
            "head -c 900000 /dev/zero | tr '\\0' x; grep flags /proc/$$/fdinfo/1",
        ),
        (PYTHON("os.set_blocking(2, False)"), "grep flags /proc/self/fdinfo/2"),
        (PYTHON("os.set_blocking(0, False)"), "grep flags /proc/self/fdinfo/0"),
        (
            PYTHON("fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 4096)"),
            PYTHON("print(fcntl.fcntl(1, fcntl.F_GETPIPE_SZ))"),
        ),
        ("flock 1", "grep -c lock /proc/self/fdinfo/1"),
        ("echo left > /dev/stdin", "cat"),
        ("chmod 400 /dev/stdout", "stat -Lc %a /dev/stdout"),
        ("renice -n 19 -p 1", NICE),
        ("chrt --idle -p 0 1", NICE),
        ("ionice -c 3 -p 1", "ionice"),
        (
            PYTHON("os.sched_setaffinity(1, [min(os.sched_getaffinity(1))])"),
            "grep Cpus_allowed /proc/self/status",
        ),
        ("prlimit --pid 1 --nofile=50:50", "ulimit -a"),
        ("echo 900 > /proc/1/oom_score_adj", "cat /proc/self/oom_score_adj"),
        ("ipcmk -M 4096", "ipcs"),
        ("ipcmk -S 1", "ipcs"),
        ("ipcmk -Q", "ipcs"),
        ("touch -d 2001-01-01 /tmp", "find /tmp -mtime +1"),
        (
            PYTHON('ctypes.CDLL("librt.so.1").mq_open(b"/q", os.O_CREAT, 0o600, None)'),
            PYTHON('print(ctypes.CDLL("librt.so.1").mq_open(b"/q", 0))'),
        ),
        (
            PYTHON(
                'a = ("127.0.0.1", 8123); s = socket.create_server(a); '
                "c = socket.create_connection(a); s.accept()[0].close()"
            ),
            PYTHON('socket.socket().bind(("127.0.0.1", 8123))'),
        ),
    ],
)
def test_a_call_changes_nothing_that_the_next_inherits(start, mess, look):
    trial = start()
    clean = bash(trial, look)
    assert bash(trial, f"{mess} && exit 7").endswith("[exit code 7]")
    assert bash(trial, look) == clean


def test_a_sandbox_that_died_between_calls_is_replaced(start):
    trial, before = start(), sandboxes()
    bash(trial, "echo 1 > kept")
    [pid] = sandboxes() - before
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert bash(trial, "cat kept; exit 3") == "1\n[exit code 3]"


def test_the_limits_hold_for_a_later_call(start):
    trial = start(workspace_mb=5, file_mb=1, memory_mb=200)
    bash(trial, "true")
    assert "MemoryError" in bash(trial, "python -c 'bytearray(300_000_000)'")
    assert "over its limit" in bash(
        trial, "for n in $(seq 9); do head -c 900000 /dev/zero > $n; done; sleep 20"
    )
    assert "more than 256 processes" in bash(trial, "rm ?; for n in $(seq 300); do sleep 20 & done; wait")
    assert bash(trial, "echo well") == "well\n"


def test_one_worker_serves_two_trials_and_keeps_nothing(start):
    one, other, before = start(), start(), sandboxes()
    drawn = one.call("sql", query="CREATE TEMP TABLE t AS SELECT 1; SELECT random() AS r").output
    assert other.call("sql", query="SELECT random() AS r").output == drawn
    assert len(sandboxes() - before) == 1
    assert "does not exist" in other.call("sql", query="FROM t").output
    assert (
        "time limit"
        in start(seconds=1)
        .call("sql", query="SELECT sum(a.range * b.range) FROM range(1e9::int) a, range(1e9::int) b")
        .output
    )
    assert one.call("sql", query="SELECT 2 AS n").output == "n\n2\n"


@pytest.mark.parametrize(
    "earlier",
    [
        "SELECT setseed(0.5), random(), uuid()",
        "CREATE TEMP MACRO random() AS 1",
        "CREATE TEMP TABLE t AS SELECT 1",
        "PIVOT (SELECT 'a' AS k) ON k",
        "FROM enable_logging()",
        "SELECT 1; FROM query('FROM enable_logging()')",
    ],
)
def test_a_query_sees_what_it_would_in_a_new_worker(start, rig, earlier):
    probes = [
        "SELECT random(), '2020-01-01 12:00+02'::TIMESTAMPTZ, current_setting('TimeZone')",
        "SELECT current_setting('enable_logging'), count(*) FROM information_schema.tables",
        "SELECT txid_current(), current_connection_id()",
        "SELECT count(*) FROM duckdb_logs",
    ]
    for probe in probes:
        rig.sandbox.close()
        fresh = start().call("sql", query=probe)
        start().call("sql", query=earlier)
        assert not fresh.failed
        assert start().call("sql", query=probe) == fresh
