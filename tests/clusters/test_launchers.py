import json
import signal
import sqlite3
import threading
from contextlib import closing

import psutil
import pytest

from leadline.core.running.budget import lifetime_spend
from tests.support.paid_project import (
    CALL_USD,
    alive,
    files_holding,
    finished,
    in_process,
    store_of,
    wait_until,
)
from tests.support.scripted import KEY, Reply, http_error
from tests.support.small_study import MODEL, asked, knows

JOBLIB = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
SUBMITIT = ("hydra/launcher=submitit_local", "hydra.launcher.timeout_min=30")
TWO_SHARDS = ("run", "-m", *MODEL, "shards=2", "shard=0,1")

each_launcher = pytest.mark.parametrize("launcher", [JOBLIB, SUBMITIT], ids=["joblib", "submitit"])


@pytest.fixture
def leadline(project, monkeypatch):
    return in_process(project, monkeypatch)


def jobs_of(process):
    children = psutil.Process(process.pid).children(recursive=True)
    return [child for child in children if "submitit.core._submit" in child.cmdline()]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["hydra/launcher=joblib"], "Add -m"),
        (["-m", "hydra/launcher=slurm"], "no launcher named 'slurm'"),
        (["-m", "hydra/launcher=joblib,submitit_local"], "one launcher"),
        (["-m", "hydra/launcher=submitit_slurm", "hydra.launcher.partiton=gpu"], "partiton"),
        (["-m", "hydra/launcher=submitit_slurm", "hydra.launcher.timeout_min=long"], "timeout_min"),
        (["-m", *JOBLIB, "shards=2", "shard=0,1,2"], "shard=2 needs shards=3"),
        (["-m", *JOBLIB, "release=v1,v9"], "v9"),
        (["-m", *JOBLIB, "max_usd=0"], "5 trials would cost money"),
        (["-m", *JOBLIB, "hydra.job.env_copy=[ANTHROPIC_API_KEY]"], "secret in ANTHROPIC_API_KEY"),
        (["-m", *JOBLIB, "model.base_url='http://me:word@127.0.0.1:9'"], "secret in model.base_url"),
        (["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=0"], "No job started"),
    ],
)
def test_bad_input_is_refused_before_any_job_starts(leadline, project, server, words, cause):
    done = leadline("run", *MODEL, "max_usd=1", *words)
    assert done.exit_code == 2 and cause in done.output
    assert not server.requests and not list(project.folder.glob(".leadline/sweeps/*/0"))


def test_a_plan_takes_the_same_words_and_counts_a_split_cell_once(leadline):
    slurm = ("hydra/launcher=submitit_slurm", "hydra.launcher.partition=short")
    done = leadline("plan", "-m", "--json", *MODEL, *slurm, "shards=4", "shard=0,1,2,3", "max_usd=1")
    plan = json.loads(done.stdout)
    assert (plan["run"], len(plan["cells"])) == (5, 1)


def test_a_sweep_can_be_listed_in_the_configuration(leadline, project):
    project.edit("conf/config.yaml", "hydra:\n", "hydra:\n  sweeper: {params: {release: 'v1,v2'}}\n")
    assert json.loads(leadline("plan", "-m", "--json").stdout)["run"] == 10
    assert json.loads(leadline("plan", "-m", "--json", "release=v1").stdout)["run"] == 5


@pytest.mark.parametrize(
    "launcher", [JOBLIB, pytest.param(SUBMITIT, marks=pytest.mark.slow)], ids=["joblib", "submitit"]
)
@pytest.mark.slow
def test_two_jobs_share_one_budget_and_write_no_key(project, server, launcher):
    both_started = threading.Barrier(2, timeout=180)

    def script(request):
        if request.number < 2:
            both_started.wait()
        return knows(request)

    server.script = script
    budget = ("max_usd=0.01", "model.max_tokens=1", f"condition.limits.usd={CALL_USD}", "repeats=8")
    done = project.leadline(*TWO_SHARDS, *launcher, "concurrency=1", *budget, "--json", expect=1)
    assert len(json.loads(done.stdout)) == 1
    assert 2 < len(server.requests) <= 0.01 / CALL_USD
    assert len(finished(project)) == len(server.requests)
    assert lifetime_spend(store_of(project).ledgers).usd == pytest.approx(len(server.requests) * CALL_USD)
    assert len(list(project.folder.glob(".leadline/sweeps/*/*/.hydra/hydra.yaml"))) == 2
    assert not files_holding(project.folder, KEY) and not (project.folder / "multirun").exists()


@pytest.mark.slow
def test_a_launcher_in_the_configuration_splits_a_cell_and_only_sweeps_use_it(project, server):
    project.edit("conf/config.yaml", "  - _self_", "  - _self_\n  - override hydra/launcher: joblib")
    project.edit("conf/config.yaml", "hydra:\n", "hydra:\n  launcher: {n_jobs: 2}\n  sweep: {dir: jobs}\n")
    assert "Launching" not in project.leadline("run", *MODEL, "cases=[Q1]", "max_usd=1").stderr
    words = ("run", "-m", *MODEL, "repeats=4", "shards=4", "shard=0,1,2,3", "max_usd=1")
    assert "Launching 4 jobs" in project.leadline(*words).stderr
    assert len(server.requests) == len(finished(project)) == 20
    assert (project.folder / "jobs" / "3").is_dir()
    assert "Launching" not in project.leadline(*words).stderr


@pytest.mark.slow
def test_four_jobs_on_an_empty_mlflow_store_give_four_runs_and_skip_what_cannot_exist(project):
    project.edit("conf/model/sonnet-5-5.yaml", "id:", "efforts: [low, high]\nid:")
    words = ("model=sonnet-5-5", "effort=low,medium,high", "condition=closed,release", "cases=[Q1,Q2]")
    done = project.leadline("run", "-m", *words, "model.max_tokens=500", *JOBLIB, "max_usd=1")
    assert "Skipped: model=sonnet-5-5 has only the efforts" in done.stderr
    with closing(sqlite3.connect(project.folder / ".leadline" / "mlflow.db")) as database:
        assert database.execute("select status from runs").fetchall() == [("FINISHED",)] * 4


@pytest.mark.slow
@each_launcher
def test_a_refused_key_in_a_job_is_a_plain_error(project, server, launcher):
    server.script = http_error(401, f"bad key {KEY}")
    done = project.leadline(*TWO_SHARDS, *launcher, "max_usd=1", expect=2)
    assert "Check that ANTHROPIC_API_KEY" in done.stderr
    assert KEY not in done.stderr and not files_holding(project.folder, KEY)


@pytest.mark.slow
@each_launcher
def test_stopping_the_command_stops_its_jobs(project, server, launcher):
    server.script = Reply(fault="silence")
    in_background = ("sh", "-c", 'trap "" INT; exec leadline "$@"', "sh")
    process = project.start(
        *in_background, *TWO_SHARDS, *launcher, "repeats=4", "concurrency=1", "max_usd=50"
    )
    server.wait_for(2)
    jobs = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    assert any("Waiting for 2 model calls" in line for line in process.stderr)
    process.terminate()
    process.communicate(timeout=120)
    assert process.returncode == 130
    wait_until(lambda: not alive(jobs), "the jobs have ended")
    assert lifetime_spend(store_of(project).ledgers).unsettled_calls == 2


@pytest.mark.slow
@each_launcher
def test_ctrl_c_keeps_the_replies_that_jobs_wait_for(project, server, launcher):
    go_on = threading.Event()
    server.script = lambda request: go_on.wait(300) and knows(request)
    words = (*TWO_SHARDS, *launcher, "repeats=4", "concurrency=1", "max_usd=50")
    process = project.start("leadline", *words)
    server.wait_for(2)
    process.send_signal(signal.SIGINT)
    assert any("Waiting for 2 model calls" in line for line in process.stderr)
    go_on.set()
    process.communicate(timeout=120)
    assert (process.returncode, len(server.requests)) == (130, 2)
    assert lifetime_spend(store_of(project).ledgers).unsettled_calls == 0
    project.leadline(*words)
    assert len(server.requests) == 20


@pytest.mark.slow
def test_a_preempted_job_is_requeued_and_buys_only_the_rest(project, server):
    server.script = lambda request: Reply(fault="silence") if request.number == 3 else knows(request)
    process = project.start("leadline", "run", "-m", *MODEL, *SUBMITIT, "concurrency=1", "max_usd=1")
    server.wait_for(4)
    (job,) = jobs_of(process)
    job.send_signal(signal.SIGUSR2)
    _, errors = process.communicate(timeout=300)
    assert process.returncode == 0 and "1 calls were cut off" in errors
    assert list(map(asked, server.requests)) == [1, 4, 5, 3, 3, 2]


@pytest.mark.slow
def test_the_command_waits_for_the_other_jobs_when_one_is_killed(project, server):
    go_on = threading.Event()
    server.script = lambda request: go_on.wait(300) and knows(request)
    words = (*TWO_SHARDS, *SUBMITIT, "repeats=4", "concurrency=1", "max_usd=50")
    process = project.start("leadline", *words)
    server.wait_for(2)
    min(jobs_of(process), key=psutil.Process.create_time).kill()
    with pytest.raises(psutil.TimeoutExpired):
        psutil.Process(process.pid).wait(25)  # Longer than submitit waits for a dead job's result.
    go_on.set()
    _, errors = process.communicate(timeout=300)
    assert process.returncode == 1 and "A job ended early" in errors and "Traceback" not in errors
    assert 0 < len(finished(project)) < 20
    project.leadline(*words)
    assert len(server.requests) == 21
