"""The project's state on a small tmpfs that really fills, in a mount namespace of its own."""

import errno
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from leadline.core.running.budget import lifetime_spend
from leadline.core.storage.store import Store
from tests.support import needs
from tests.support.paid_project import CALL_USD
from tests.support.small_study import asked, knows

RUN = ("run", "model=sonnet-5-5", "max_usd=1", "concurrency=1")
CLOSED = (*RUN, "condition=closed", "tracking=off")


class SmallDisk:
    def __init__(self, shell, state, errors):
        self._shell, self._errors = shell, errors
        self.state = Path(f"/proc/{self._ask('echo $$')}/root{state}")
        self.store = Store(self.state / "store")

    def _ask(self, line):
        print(line, file=self._shell.stdin, flush=True)
        return int(self._shell.stdout.readline())

    def leadline(self, *words, expect):
        command = shlex.join([str(Path(sys.executable).with_name("leadline")), *words])
        status = self._ask(
            f"timeout 600 {command} </dev/null >{shlex.quote(str(self._errors))} 2>&1; echo $?"
        )
        output = self._errors.read_text()
        assert status in expect and "Traceback" not in output, output
        return output

    def fill(self, leaving=0):
        with (self.state / "filler").open("wb", buffering=0) as filler:
            with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                while True:
                    filler.write(bytes(2**20))
            filler.truncate(filler.tell() - leaving)

    def free(self):
        (self.state / "filler").unlink()


@pytest.fixture
def disk(project, tmp_path):
    state = project.folder / ".leadline"
    state.mkdir()
    argv = [needs.program("bwrap"), "--dev-bind", "/", "/", "--size", str(2**24), "--tmpfs", state, "sh"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=project.folder, env=os.environ | project.environment, **pipes) as shell:
        yield SmallDisk(shell, state, tmp_path / "output")


@pytest.mark.slow
def test_a_disk_that_fills_stops_the_buying_and_keeps_earlier_trials(disk, server):
    def script(request):
        if request.number == 2:
            disk.fill()
        return knows(request)

    server.script = script
    output = disk.leadline(*CLOSED, expect=[1])
    assert "No space left" in output and "Earlier trials are kept" in output
    spend = lifetime_spend(disk.store.ledgers)
    assert round(spend.usd / CALL_USD) + spend.unsettled_calls == len(server.requests) == 3
    disk.free()
    assert "3 done, 2 reused" in disk.leadline(*CLOSED, expect=[0])
    assert sorted(map(asked, server.requests)) == [1, 2, 3, 4, 5]
    assert not list(disk.state.rglob("*.part"))


@pytest.mark.slow
@pytest.mark.parametrize("kilobytes", [0, 16, 300, 700])
def test_a_disk_with_no_room_for_the_data_buys_nothing_and_leaves_no_bad_cache(disk, server, kilobytes):
    disk.fill(leaving=1024 * kilobytes)
    words = (*RUN, "condition=documented", "tracking=off")
    assert "No space left" in disk.leadline(*words, expect=[1, 2])
    assert not server.requests
    disk.free()
    assert "5 done" in disk.leadline(*words, expect=[0])


@pytest.mark.slow
def test_a_disk_with_no_room_for_mlflow_loses_no_trial(disk, server):
    disk.leadline(*CLOSED, expect=[0])
    disk.fill(leaving=2**16)
    assert "MLflow" in disk.leadline(*RUN, "condition=closed", expect=[0])
    disk.free()
    assert "Warning" not in disk.leadline(*RUN, "condition=closed", expect=[0])
    assert len(server.requests) == 5 and (disk.state / "mlflow.db").exists()
