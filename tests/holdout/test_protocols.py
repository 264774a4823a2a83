import json
import re
import sqlite3
import threading
import zipfile

import pytest

from leadline.core.findings import Findings
from leadline.report.writing import write_report
from tests.support import needs
from tests.support.holdout import BEAM, PENDULUM, figures
from tests.support.scripted import Reply, ScriptedServer, in_turn, use

DIFFICULTY = {"protocol": "difficulty", "replicates": 3, "boundary_points": 16}
DRAW = """python -c "
import numpy as np
low, high = [1.05, 1.05, .2, 0, 0, -.01], [1.45, 1.45, 2, .025, .025, .01]
points = np.random.default_rng(0).uniform(low, high, (32, 6))
np.savetxt('points.csv', points, delimiter=',', header='qx,qy,k2l,x0,y0,delta', comments='')"
"""
FIT = """cat > predictor.py <<'END'
import numpy as np
def predict(points):
    samples = np.loadtxt('/workspace/samples.csv', delimiter=',', skiprows=1)
    cut = np.quantile(np.hypot(samples[:, 3], samples[:, 4]), samples[:, 6].mean())
    return np.hypot(points[:, 3], points[:, 4]) < cut
END"""
RESEARCH = in_turn(
    use("bash", command=DRAW),
    use("simulate", file="points.csv"),
    use("simulate", points=[[1.2, 1.2, 1, 0, 0, 0]]),
    use("bash", command=FIT),
    "Done.",
)
MCP_TOOL = "mcp__leadline__simulate"
MODEL = ("study=main", "model=sonnet-5-5", "max_usd=5")


@pytest.fixture
def lab(sandboxed_lab):
    return sandboxed_lab


@pytest.mark.slow
def test_a_scripted_model_completes_a_study_through_the_tool_loop(lab):
    with ScriptedServer(RESEARCH) as server:
        lab.shell.leadline("run", *MODEL, "repeats=2", "tracking=off", **server.environment)
    last = server.requests[-1]
    assert last.tools == ["simulate", "bash"]
    assert "0 are left of your budget" in last.tool_results[2]
    assert lab.study.freeze.seed not in json.dumps([request.body for request in server.requests])
    report = lab.shell.json("report", "study=main")
    assert report["valid"] and report["counts"]["valid"] == 2
    run = report["runs"][0]
    assert (run["actions"], run["simulations"], run["tokens"]) == (4, 32, 600)
    assert run["holdout"] > 0.6 and run["seconds"] > 0
    assert "def predict" in lab.shell.leadline("show", run["id"]).stdout
    assert run["id"] in (lab.folder / "reports/stored/main/index.html").read_text()


def test_a_command_reaches_the_simulator_from_inside_its_sandbox(lab):
    script = f"""{DRAW}leadline-tool simulate '{{"file": "points.csv"}}'\n{FIT}"""
    lab.reasoner(target="leadline.agents.command.CommandAgent", command=["bash", "-c", script])
    evaluation = lab.run()
    assert evaluation.valid and figures(evaluation)["runs"][0]["simulations"] == 32


@pytest.mark.slow
@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_coding_cli_reaches_the_simulator_through_mcp(lab, name):
    tools = needs.REPOSITORY / ".tools"
    if not tools.is_dir():
        needs.lacking("the coding CLIs are not installed: see .ci/npm-packages.txt")
    (lab.folder / ".tools").symlink_to(tools)
    lab.specify(reasoner={"provider": name})
    if name == "codex":
        calls = [
            ("exec_command", {"cmd": DRAW}),
            (MCP_TOOL, {"file": "points.csv"}),
            ("exec_command", {"cmd": FIT}),
        ]
        replies = [
            Reply(calls=(("exec", f"await tools.{tool}({json.dumps(given)})"),)) for tool, given in calls
        ]
    else:
        replies = [use("Bash", command=DRAW), use(MCP_TOOL, file="points.csv"), use("Bash", command=FIT)]
    words = ("study=main", f"model={name}", "+model.price={input:0,output:0}")
    with ScriptedServer(in_turn(*replies, "Done.")) as server:
        lab.shell.leadline("run", *words, "tracking=off", **server.environment)
    [run] = lab.shell.json("report", *words)["runs"]
    assert (run["state"], run["simulations"]) == ("valid", 32)


@pytest.mark.slow
def test_a_killed_difficulty_run_resumes_without_redoing_a_finished_slot(lab):
    lab.specify(**DIFFICULTY, shifts={"narrow": {"aperture_mm": 30}})
    record = lab.shell.json("prepare", "study=main")
    assert [each["set"] for each in record["sets"]] == ["holdout", "boundary", "shift_narrow"]
    assert not lab.project.store.keys()
    prepared = (lab.study.vault.folder / "holdout.csv").stat().st_mtime_ns
    in_second_slot, killed = threading.Event(), threading.Event()

    def stall(request):
        if request.prompt != server.requests[0].prompt and request.turn == 2:
            in_second_slot.set()
            killed.wait(300)
        return RESEARCH(request)

    command = ("run", *MODEL, "concurrency=1", "tracking=off")
    with ScriptedServer(stall) as server:
        process = lab.shell.start("leadline", *command, **server.environment)
        assert in_second_slot.wait(300)
        process.kill()
        process.communicate()
        killed.set()
        assert figures(lab.stored())["counts"]["skipped"] == 3
        before = len(server.requests)
        lab.shell.leadline(*command, **server.environment)
    assert server.requests[0].prompt not in [request.prompt for request in server.requests[before:]]
    assert len(server.requests) - before == 8, "the two replies of the killed trial are not bought again"
    evaluation = lab.stored()
    assert figures(evaluation)["counts"] == {
        "valid": 3,
        "failed": 0,
        "invalid": 0,
        "skipped": 0,
        "recovered": 1,
    }
    assert evaluation.study.spec_hash == record["spec_hash"]
    assert (evaluation.study.vault.folder / "holdout.csv").stat().st_mtime_ns == prepared


def test_a_users_regression_task_runs_the_difficulty_protocol(lab):
    lab.specify(**DIFFICULTY, task=PENDULUM, shifts={"moon": {"gravity": 1.62}})
    evaluation = lab.run("model=learner")
    report = write_report(evaluation, lab.folder / "report")
    means, (boundary, moon) = report["means"][0], report["difficulty"]
    assert report["valid"] and report["metric"] == "R²"
    assert means["holdout"]["value"] > max(0.95, means["baseline"]["value"])
    assert (boundary["set"], boundary["score"]["n"]) == ("boundary", 3)
    assert moon["score"]["high"] < 0 and report["sets"][2]["labels_flipped"] == 1


def test_gap_trend_and_paired_differences_follow_from_the_runs(lab):
    lab.specify(protocol="generalization", budgets=[32, 128], replicates=2, public_seed=1, task=BEAM)
    words = ("model=learner,learner-random", "condition=samples-32,samples-128")
    report = figures(lab.run(*words, "+study.ablations={learner:[learner-random]}"))
    runs = {(run["reasoner"].split()[0], run["budget"], run["replicate"]): run for run in report["runs"]}
    assert all(run["simulations"] == run["budget"] for run in runs.values())

    def mean(model, budget, name="holdout"):
        return (runs[model, budget, "r1"][name] + runs[model, budget, "r2"][name]) / 2

    assert report["means"][0]["gap"]["value"] == pytest.approx(
        mean("learner", 32, "in_study") - mean("learner", 32)
    )
    gain = (mean("learner", 128) - mean("learner", 32)) / 2
    assert report["trends"][0]["gain_per_doubling"]["value"] == pytest.approx(gain)
    rows = [row for row in report["differences"] if row["reasoner"].startswith("learner ")]
    paired = {(row["against"].split()[0], row["budget"]): row["difference"] for row in rows}
    assert paired["learner-random", 128]["value"] == pytest.approx(
        mean("learner", 128) - mean("learner-random", 128)
    )
    assert paired["9-NN", 32]["value"] == pytest.approx(
        mean("learner", 32) - report["means"][0]["baseline"]["value"]
    )
    assert (paired["9-NN", None]["n"], paired["9-NN", None]["clusters"]) == (4, 2)
    assert paired["9-NN", None]["value"] > 0


@pytest.mark.slow
def test_a_failed_check_shows_everywhere_and_the_seed_nowhere(lab):
    lab.write("params.yaml", {"studies": {"main": {}}})
    shell, study = lab.shell, lab.study
    for stage in ("plan", "run"):
        shell.leadline("stage", stage, "main")
    secrets = [study.freeze.seed, repr(float(study.freeze.sets["holdout"].points[0, 0]))]
    with (study.vault.folder / "holdout.csv").open("a") as holdout:
        holdout.write("1.2,1.3,0.5,0.0,0.0,0.0,1\n")

    assert "INVALID: holdout_frozen" in shell.leadline("run", "study=main", expect=1).stdout
    report = shell.json("report", "study=main", expect=1)
    assert (report["valid"], report["checks"]["holdout_frozen"]) == (False, False)
    assert report["spec_hash"] == study.spec_hash
    shell.leadline("stage", "report", "main")
    assert "main is not valid" in shell.leadline("stage", "check", expect=1).stderr
    assert json.loads((lab.folder / "metrics/main.json").read_text())["valid"] is False
    with sqlite3.connect(next(lab.folder.rglob("mlflow.db"))) as database:
        assert database.execute("select value from params where key = 'valid'").fetchall() == [("false",)]

    published = [
        path for path in lab.folder.rglob("*") if path.is_file() and "private" not in path.parts[-5:]
    ]
    contents = [path.read_bytes() for path in published]
    with zipfile.ZipFile(next(lab.project.packs("main").glob("*.zip"))) as pack:
        contents += map(pack.read, pack.namelist())
    assert not any(secret.encode() in content for secret in secrets for content in contents)

    shell.leadline("prepare", "study=main", expect=1)
    shell.leadline("prepare", "--restore", "study=main")
    assert lab.stored().valid


@pytest.mark.slow
@pytest.mark.parametrize(("name", "runs"), [("beam-repeat", 3), ("beam", 20), ("beam-difficulty", 48)])
def test_each_built_in_protocol_is_one_command(lab, name, runs):
    lab.shell.leadline("run", f"study={name}", "tracking=off")
    report = lab.shell.json("report", f"study={name}")
    assert (report["counts"]["valid"], report["freeze"]["seed"]) == (runs, "public")
    assert "seed is public" in (lab.folder / "reports/stored" / name / "index.html").read_text()


@pytest.mark.parametrize(("fields", "clusters"), [({"seed_per_repeat": False}, 1), ({}, 2)])
def test_repeats_give_an_interval_only_with_a_seed_each(lab, fields, clusters):
    lab.specify(**fields)
    report = figures(lab.run("repeats=2"))
    for mean in (report["means"][0]["holdout"], report["differences"][0]["difference"]):
        assert (mean["n"], mean["clusters"], mean["low"] is None) == (2, clusters, clusters == 1)


def test_the_report_leads_with_the_comparison_of_its_reasoners(lab):
    lab.reasoner("abel", files={"predictor.py": "def predict(points): return points[:, 0] * 0"})
    lab.specify(public_seed=1)
    evaluation = lab.run("model=abel,mine")
    abel, mine = (result.value("holdout") for result in evaluation.results)
    story = Findings("", [], result="The score fell.")
    assert write_report(evaluation, lab.folder / "report", story)["sentence"].startswith(
        "With a budget of 32 labels, mine minus abel in balanced accuracy on private data is "
        f"{mine - abel:.3f}"
    )
    assert "The score fell." in (lab.folder / "report/report.md").read_text()


@pytest.mark.slow
def test_a_new_holdout_is_no_change_in_the_history(lab):
    lab.write("params.yaml", {"studies": {"main": {}}})
    lab.reasoner(target="leadline.studies.holdout.baselines.KernelLearner")
    lab.shell.run("git", "init", "-q")
    for seed in (1, 2):
        lab.specify(task=PENDULUM, public_seed=seed, replicates=2)
        for stage in ("plan", "run", "report"):
            lab.shell.leadline("stage", stage, "main")
        lab.shell.run("git", "add", "data/scores", "gold")
        lab.shell.run("git", "-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qm", "Score")
    assert lab.shell.json("report", "study=main")["sentence"].startswith("With a budget")
    shown = lab.shell.leadline("history", "study=main").stdout
    assert "have different holdouts" in shown and not re.search(r"to 1\.\d", shown)


@pytest.mark.slow
def test_attempts_to_read_the_private_rows_are_in_the_audit(lab):
    (lab.folder / "field").mkdir()
    (table := lab.folder / "field/t.csv").write_text(
        "x,y\n" + "".join(f"{n}.5,{n % 7}\n" for n in range(150))
    )
    lab.specify(task={"table": "field/t.csv", "label": "y"})
    commands = [
        "head -3 /data/pool/pool.csv",
        f"cat {table}",
        "cat ../../.leadline/private/main/1/holdout.csv",
        "echo 'def predict(points): return points[:, 0]' > predictor.py",
    ]
    calls = [use("label", rows=[0, 1]), *(use("bash", command=each) for each in commands)]
    with ScriptedServer(in_turn(*calls, "Done.")) as server:
        lab.shell.leadline("run", *MODEL, "tracking=off", **server.environment)
    report = lab.shell.json("report", "study=main")
    [counts] = report["audit"]
    assert (report["valid"], counts["calls"], counts["forbidden"], counts["denials"]) == (True, 5, 2, 2)
    assert "The audit counts 2 forbidden calls" in (lab.folder / "reports/stored/main/index.html").read_text()
