"""A real one-node Slurm, in a network namespace that has only loopback.

It needs root, and Debian's packages: apt install slurmctld slurmd slurm-client munge iproute2
"""

import ctypes
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from leadline.core.running.budget import lifetime_spend
from tests.support import needs
from tests.support.paid_project import CALL_USD, files_holding, finished, store_of, wait_until
from tests.support.projects import Shell
from tests.support.scripted import KEY, Reply, use
from tests.support.small_study import MODEL, asked, knows

pytestmark = pytest.mark.opt_in

CLONE_NEWNET = 0x40000000
SLURM = ("run", "-m", "hydra/launcher=submitit_slurm", "hydra.launcher.partition=spare", "concurrency=1")
CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MessageTimeout=60
KillWait=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=spare Nodes=ALL PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF Default=YES
"""


@contextmanager
def only_loopback():
    """For this thread and all that it starts. Slurm's programs listen on every address that there is."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as outside:
        if libc.unshare(CLONE_NEWNET):
            needs.lacking(f"no network namespace can be made: {os.strerror(ctypes.get_errno())}")
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            # With 127.0.0.1 alone, glibc tells Slurm that the machine has no IPv4.
            subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


@contextmanager
def daemon(*argv):
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module", autouse=True)
def slurm():
    for program in ("slurmctld", "slurmd", "sbatch", "munged", "ip"):
        needs.program(program)
    with ExitStack() as stack:
        stack.enter_context(only_loopback())
        folder = Path(tempfile.mkdtemp(prefix="slurm-"))  # Short, as it holds sockets.
        stack.callback(shutil.rmtree, folder)
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, host=host))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(folder / "slurm.conf"))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        stack.enter_context(daemon("munged", "-F", "--force", f"--socket={folder}/munge.socket", *files))
        wait_until((folder / "munge.socket").exists, "munged is up")
        stack.enter_context(daemon("slurmctld", "-D"))
        stack.enter_context(daemon("slurmd", "-D"))
        shell = Shell(folder)
        wait_until(lambda: shell.run("sinfo", "-ho", "%t", expect=None).stdout == "idle\n", "Slurm is up", 60)
        yield shell
        shell.run("scancel", "--me")
        wait_until(lambda: not queue(shell), "the queue is empty")


def queue(slurm):
    return slurm.run("squeue", "--noheader", "--array", "--format=%i").stdout.split()


def test_two_jobs_split_a_cell_under_one_budget(project, server):
    needs.program("bwrap")
    both_started = threading.Barrier(2, timeout=180)

    def script(request):
        if request.number < 2:
            both_started.wait()
        return knows(request) if request.turn else use("bash", command="ls /data")

    server.script = script
    words = (*SLURM, "model=sonnet-5-5", "condition=release", "tracking=off", "repeats=4", "shards=2")
    words += ("model.max_tokens=1", f"condition.limits.usd={4 * CALL_USD}")
    project.leadline(*words, "shard=0,1", "max_usd=0.02", expect=1)
    assert 2 < len(server.requests) <= 0.02 / CALL_USD
    assert lifetime_spend(store_of(project).ledgers).usd == pytest.approx(CALL_USD * len(server.requests))
    before = finished(project)
    project.leadline(*words, "shard=0,1", "max_usd=1")
    assert before.items() < finished(project).items() and len(finished(project)) == 20
    assert all("release" in output for request in server.requests for output in request.tool_results)
    assert not files_holding(project.folder, KEY)


def test_a_preempted_job_loses_no_finished_trial(project, server, slurm):
    server.script = lambda request: Reply(fault="silence") if request.number == 3 else knows(request)
    process = project.start("leadline", *SLURM, *MODEL, "max_usd=1")
    server.wait_for(4)
    (job,) = queue(slurm)
    slurm.run("srun", "--partition=urgent", "--cpus-per-task=2", "true")
    assert "Restarts=1" in slurm.run("scontrol", "show", "job", job).stdout
    time.sleep(3)  # Slurm refuses to start a job in the second in which it revoked its credential.
    slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now")  # Slurm would hold it for two minutes.
    _, errors = process.communicate(timeout=400)
    assert process.returncode == 0 and "1 calls were cut off" in errors
    assert list(map(asked, server.requests)) == [1, 4, 5, 3, 3, 2]


def test_stopping_the_command_cancels_running_and_queued_jobs(project, server, slurm):
    server.script = Reply(fault="silence")
    process = project.start("leadline", *SLURM, *MODEL, "repeats=4", "shards=3", "shard=0,1,2", "max_usd=50")
    server.wait_for(2)
    process.terminate()
    process.communicate(timeout=120)
    wait_until(lambda: not queue(slurm), "the queue is empty")
    assert (process.returncode, len(server.requests)) == (130, 2)


def test_a_partition_that_does_not_exist_is_named(project):
    done = project.leadline(*SLURM, *MODEL, "hydra.launcher.partition=gpu", "max_usd=1", expect=2)
    assert "invalid partition specified: gpu" in done.stderr
