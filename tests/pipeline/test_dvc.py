"""The real DVC on a project that `leadline init` made."""

import json
import shutil

import pytest

from tests.support import needs
from tests.support.projects import Shell
from tests.support.scripted import ScriptedServer, use
from tests.support.small_study import knows, question, write_questions, write_release


@pytest.fixture
def server():
    with ScriptedServer(knows) as running:
        yield running


@pytest.fixture
def project(tmp_path, server):
    """Its pipeline holds a paid model, on two questions."""
    needs.program("bwrap")
    questions = write_questions(tmp_path / "questions.yml", [question(1), question(2)])
    releases = [
        f"--release=v1={write_release(tmp_path / 'v1', s1=11)}",
        f"--release=v2={write_release(tmp_path / 'v2')}",
    ]
    Shell(tmp_path).leadline("init", "a project", "--questions", questions, *releases)
    shell = Shell(tmp_path / "a project", server.environment)
    shell.edit("conf/study/main.yaml", "- model: keyword\n- model: decline", "- model: sonnet-5-5")
    shell.edit("conf/config.yaml", "tracking: on", "tracking: off")
    return shell


def metrics(shell):
    return json.loads((shell.folder / "metrics/main.json").read_text())


def commit(shell):
    shell.run("git", "add", "--all")
    shell.run("git", "commit", "--quiet", "--message", "Run the pipeline")


def clone(shell, name):
    shell.run("git", "clone", "--quiet", ".", f"../{name}")
    return Shell(shell.folder.with_name(name), shell.environment)


@pytest.mark.slow
def test_the_pipeline_reuses_a_sweep_and_sees_a_change_under_conf(project, server):
    project.leadline("run", "-m", "model=sonnet-5-5", "condition=closed,release", "max_usd=1")
    project.run("dvc", "repro")
    assert metrics(project)["sonnet-5-5_default_release"]["accuracy"] == 1
    assert (project.folder / "reports/main/index.html").exists()
    assert len(server.requests) == 4
    project.edit("conf/condition/closed.yaml", "seconds: 240", "seconds: 200")
    assert "2 trials would cost money" in project.run("dvc", "repro", expect=255).stderr
    assert len(server.requests) == 4


@pytest.mark.slow
def test_experiments_show_what_a_release_changed_and_buy_nothing_twice(project, server):
    project.run("dvc", "repro", LEADLINE_MAX_USD="1")
    commit(project)
    older = ("-S", "studies.main.release=v1")
    project.run("dvc", "exp", "run", "--temp", "--name", "older", *older, LEADLINE_MAX_USD="1")
    assert len(server.requests) == 6  # Closed-book trials never saw the release.
    difference = json.loads(project.run("dvc", "exp", "diff", "HEAD", "older", "--json").stdout)
    assert difference["metrics"]["metrics/main.json"]["oracle_default_release.accuracy"]["diff"] == -0.5
    assert "oracle_default_release" in project.run("dvc", "plots", "diff", "HEAD", "older", "--json").stdout
    comparison = project.json("compare", "older", "HEAD")
    assert comparison["drift"] == [{"case": "Q1", "before": 11, "after": 10}]
    assert {"name": "release", "before": "v1", "after": "v2"} in comparison["inputs"]

    project.run("dvc", "exp", "run", "--queue", "--name", "queued", *older, "-S", "studies.main.repeats=2")
    project.run("dvc", "exp", "run", "--run-all", LEADLINE_MAX_USD="1")
    assert len(server.requests) == 10
    project.run("dvc", "exp", "run", *older, "-S", "studies.main.repeats=2")
    assert len(server.requests) == 10
    assert metrics(project)["sonnet-5-5_default_release"]["scored"] == 4


@pytest.mark.slow
def test_a_second_clone_pulls_and_buys_nothing(project, server, tmp_path):
    project.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "remote")
    for release in ("v1", "v2"):
        (project.folder / "params.yaml").write_text(f"studies: {{main: {{release: {release}}}}}")
        project.run("dvc", "repro", LEADLINE_MAX_USD="1")
        commit(project)
        project.run("dvc", "push")
    bought = len(server.requests)
    for source in ("v1", "v2"):
        shutil.rmtree(tmp_path / source)  # The second machine has only what DVC holds.
    second = clone(project, "second")
    second.run("dvc", "pull")
    assert len(second.json("results")) == 6
    second.run("dvc", "repro", "--force")
    assert second.run("git", "status", "--porcelain").stdout == ""
    older = second.leadline("run", "release=v1", "model=sonnet-5-5")
    assert "0 done, 4 reused" in older.stderr
    assert second.json("compare", "HEAD~1", "HEAD")["cells"][0]["flips"] == [
        {"case": "Q1", "before": 0, "after": 1}
    ]
    assert len(server.requests) == bought


@pytest.mark.slow
def test_a_users_own_provider_files_run_with_the_oracle_and_a_model(tmp_path, server):
    needs.program("bwrap")
    (tmp_path / "tables").mkdir()
    for name in ("bottle_cast_2000_2020", "anch_eggs", "sard_eggs"):
        (tmp_path / "tables" / f"{name}.csv.gz").symlink_to(
            needs.shared_data(f"calcofi/providers/{name}.csv.gz")
        )
    queries = {
        "What is the mean temperature at 10 m at station 093.3 026.7?": (
            "select avg(T_degC) from bottle_cast_2000_2020 where Sta_ID = '093.3 026.7' and Depthm = 10"
        ),
        "How many more anchovy rows are there than sardine rows, plus one?": (
            "select 1 + (select count(*) from anch_eggs) - (select count(*) from sard_eggs)"
        ),
    }
    questions = [question(n, text=text, sql=sql) for n, (text, sql) in enumerate(queries.items())]
    Shell(tmp_path).leadline(
        "init", "own", "--questions", write_questions(tmp_path / "q.yml", questions), "--release", "r1=tables"
    )

    def script(request):
        if request.turn:
            return f"FINAL ANSWER: {request.tool_results[-1].split()[-1]}"
        return use("sql", query=next(sql for text, sql in queries.items() if text in request.prompt))

    server.script = script
    own = Shell(tmp_path / "own", server.environment)
    own.leadline("run", "-m", "model=oracle,sonnet-5-5", "condition=release", "max_usd=1")
    assert [row["correct"] for row in own.json("results")] == [True] * 4
