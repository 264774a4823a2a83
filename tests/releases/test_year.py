"""A year of a data team: four releases in one folder, three skill versions, clones and a DVC remote."""

import json
import re
import shutil

import pytest
from mlflow import MlflowClient

from tests.support import needs
from tests.support.projects import Shell
from tests.support.scripted import ScriptedServer, use
from tests.support.small_study import asked, question, write_questions

pytestmark = pytest.mark.slow

PAID = {"LEADLINE_MAX_USD": "5"}
SKILL = "skills/soil-harmonizer/SKILL.md"


def analyst(request):
    """Asks the release, and answers what it says."""
    if request.turn == 0:
        return use("sql", query=f"select sum(eggs) from tows where station = 's{asked(request)}'")
    return f"FINAL ANSWER: {request.tool_results[-1].split()[-1]}"


def release(folder, years, factor=1):
    """Writes over the release before, as a nightly job does."""
    folder.mkdir(exist_ok=True)
    rows = [f"s{n},{year},{factor * (n + year % 10)}\n" for n in range(1, 9) for year in years]
    (folder / "tows.csv").write_text("station,year,eggs\n" + "".join(rows))
    return folder


def commit(shell, message):
    shell.run(
        "bash", "-c", f"dvc repro -q && git add -A && git commit -qm '{message}' && dvc push -q", **PAID
    )


def in_mlflow(shell, study, metric):
    client = MlflowClient(f"sqlite:///{shell.folder}/.leadline/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name(study).experiment_id], "metrics.planned > 0")
    assert all(run.data.tags["mlflow.source.git.commit"] for run in runs)
    return {run.info.run_name.split()[0].partition("+")[0]: run.data.metrics.get(metric) for run in runs}


def everyone_says(shell, scores, verdict):
    *_, before, after = scores
    points = shell.json("history")["points"]
    assert {point["version"]: point["value"] for point in points} == scores
    compared = shell.json("compare", f"release={before}", f"release={after}")["cells"][0]["scores"]["correct"]
    assert (compared["before"], compared["after"]) == (scores[before], scores[after])
    assert compared["verdict"] == points[-1]["verdict"] == verdict
    report = json.loads((shell.folder / "reports/main/report.json").read_text())
    assert [(each["value"], each["verdict"]) for each in report["history"]] == [
        (each["value"], each["verdict"]) for each in points
    ]
    assert in_mlflow(shell, "main", "accuracy") == in_mlflow(shell, "main", "same_cases.accuracy") == scores
    metrics = json.loads((shell.folder / "metrics/main.json").read_text())
    assert (metrics["release"], metrics["sonnet-5-5_default_release"]["accuracy"]) == (after, scores[after])


def test_four_releases_of_one_folder_reach_a_clone_without_it(tmp_path):
    needs.program("bwrap")
    total = "select sum(eggs) from tows where station = 's{}'"
    questions = write_questions(tmp_path / "q.yml", [question(n, sql=total.format(n)) for n in range(1, 9)])
    with ScriptedServer(analyst) as server:
        first = release(export := tmp_path / "export", [2023])
        Shell(tmp_path).leadline("init", "ana", "--questions", questions, "--release", f"v1={first}")
        ana = Shell(tmp_path / "ana", server.environment)
        study = ana.folder / "conf/study/main.yaml"
        listed = "models: [{model: sonnet-5-5}]\nconditions: [release]\n"
        study.write_text(re.sub(r"(?ms)^models:.*", listed, study.read_text()))
        ana.run("dvc", "remote", "add", "-d", "shared", tmp_path / "remote")
        commit(ana, "v1")

        ana.leadline("release", "add", "v2", release(export, [2023, 2024]))
        commit(ana, "v2")
        everyone_says(ana, {"v1": 1, "v2": 0}, "undecided")
        ana.leadline("references", "decide", "--all", "--as", "grown", "--why", "2024 arrived", "release=v2")
        ana.leadline("gate", "--accept")
        commit(ana, "v2 grew")
        everyone_says(ana, {"v1": 1, "v2": 1}, "within noise")

        shown = ana.leadline("release", "add", "v3", release(export, [2023, 2024], 1000)).stdout
        assert "eggs changed in 16 rows, times 1000" in shown
        ana.leadline("references", "decide", "--all", "--as", "defect", "--why", "per 1000 m3")
        commit(ana, "v3")
        everyone_says(ana, {"v1": 1, "v2": 1, "v3": 0}, "lower")
        changed = json.loads(ana.run("dvc", "exp", "diff", "HEAD~1", "HEAD", "--json").stdout)["metrics"][
            "metrics/main.json"
        ]
        assert (changed["release"]["new"], changed["sonnet-5-5_default_release.accuracy"]["diff"]) == (
            "v3",
            -1,
        )

        assert ana.json("release", "add", "v4", release(export, [2023, 2024]))["references"] == []
        commit(ana, "v4")

        ana.run("git", "clone", "-q", ".", tmp_path / "ben")
        shutil.rmtree(export)
        shutil.rmtree(ana.folder)
        ben, bought = Shell(tmp_path / "ben", server.environment), len(server.requests)
        ben.run("dvc", "pull", "-q")
        assert len(ben.json("results", "release=v1,v2,v3,v4")) == 32
        ben.run("dvc", "repro", "-q")
        assert (ben.run("git", "status", "--porcelain").stdout, len(server.requests)) == ("", bought)
        everyone_says(ben, {"v1": 1, "v2": 1, "v3": 0, "v4": 1}, "higher")
        settled = ben.leadline("references").stdout
        assert "grown" in settled and "defect" in settled and "undecided" not in settled
        ben.leadline("gate", "--no-worse")
        assert "history.csv" in ben.run("dvc", "plots", "show", "--json").stdout

        ben.run(
            "bash",
            "-c",
            "rm -r .leadline .dvc/cache && mkdir evals && git mv $(git ls-tree --name-only HEAD) evals",
        )
        moved = Shell(ben.folder / "evals", server.environment)
        moved.run("git", "commit", "-qm", "Move the project")
        assert moved.json("plan", "-m", "release=v1,v2,v3,v4")["run"] == 0
        assert (
            moved.json("compare", "HEAD~2", "HEAD~1")["cells"][0]["scores"]["correct"]["verdict"] == "higher"
        )


def test_three_skill_versions(tmp_path):
    needs.program("bwrap")
    Shell(tmp_path).leadline("init", "lab")
    lab = Shell(tmp_path / "lab")
    (lab.folder / "params.yaml").write_text(
        "studies:\n  soil: {models: [{model: string-matching}], conditions: [harmonizer]}\n"
    )
    lab.run("dvc", "remote", "add", "-d", "shared", tmp_path / "remote")
    commit(lab, "1.0")
    lab.edit(SKILL, '"1.0"', '"1.1"')
    commit(lab, "1.1")
    assert re.search(
        r"harmonizer\W+1\.0\+\w+\W+1\.1\+", lab.run("dvc", "exp", "diff", "HEAD~1", "HEAD").stdout
    )
    lab.edit(SKILL, '"1.1"', '"1.2"')
    lab.leadline("run", "cases=[d01,d02]")

    points = lab.json("history")["points"]
    assert [(each["version"][:3], each["cases"], bool(each["commit"])) for each in points] == [
        ("1.0", 2, True),
        ("1.1", 2, True),
        ("1.2", 2, False),
    ]
    (lab.folder / ".leadline/mlflow.db").unlink()
    lab.run("python", "-c", "import leadline; leadline.update_mlflow()")
    shared = in_mlflow(lab, "soil", "same_cases.equivalence")
    assert shared == {each["version"]: pytest.approx(each["value"]) for each in points}
    whole = in_mlflow(lab, "soil", "equivalence")
    assert [whole[each["version"]] is None for each in points] == [False, False, True]


def test_dvc_repro_notices_an_edit_to_the_users_own_code(tmp_path):
    Shell(tmp_path).leadline("init", "own")
    own = Shell(tmp_path / "own")
    page = (needs.REPOSITORY / "docs/own-study.md").read_text()
    own.run("bash", "-ec", re.search(r"(?ms)^```sh\n(.*?)^```$", page)[1])

    def accuracy():
        own.run("dvc", "repro", "-q")
        return json.loads((own.folder / "metrics/capitals.json").read_text())["guesser_default_closed"][
            "accuracy"
        ]

    own.edit("guesser.py", '"Lima"', '"lima"')
    assert accuracy() == 0
    own.edit("capitals.py", "answer == result", "answer.title() == result")
    assert accuracy() == 0.5
