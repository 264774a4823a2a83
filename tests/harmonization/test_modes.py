"""The modes and controls, with a scripted model whose code really runs. It tests plumbing, not an agent."""

import json

import pytest

import leadline
from leadline.core.errors import Impossible, InputError
from leadline.sandbox.backends.selection import LazySandbox
from tests.support.harmonization import (
    PIT,
    SURVEY,
    WELLS,
    by_case,
    edited_copy,
    real_lab,
    synthetic_lab,
    writing,
)
from tests.support.needs import REPOSITORY, program, shared_data
from tests.support.scripted import ScriptedServer, in_turn, use

PROGRAMS = {
    WELLS: f"""
import pandas as pd
from helpers import *
long = pd.read_csv(raw_folder({WELLS!r}) / "Soil_water_content_Fig4e.csv", skiprows=[1]).melt("Date")
table = pd.DataFrame(dict(datetime_UTC=to_utc(long.Date, "%Y-%m-%d", "America/Denver"), replicate=1))
table["site_id"] = long.variable.str[:4]
table["depth_m"] = table.site_id.map(dict(PLM1=0.3, PLM2=0.28, PLM3=0.2))
table["volumetric_water_content_m3_m3"] = to_number(long.value)
write_tables(table, table.assign(qc_flag="g2"), {WELLS!r}, True)
""",
    # It forgets that the source is in percent.
    SURVEY: f"""
import pandas as pd
from helpers import *
raw = pd.read_csv(raw_folder({SURVEY!r}) / "TDR_survey_ER_20190701.csv")
raw["site_id"] = raw.GPS_id
raw["latitude"], raw["longitude"] = utm_to_degrees(raw.Easting_m, raw.Northing_m, 13)
table = raw.melt("site_id", list(raw.filter(like="VWC")), value_name="volumetric_water_content_m3_m3")
table = table.assign(replicate=table.variable.str[-1], depth_m=0.25)
table["datetime_UTC"] = pd.Timestamp("2019-07-02 06:00Z")
write_tables(table, raw, {SURVEY!r}, False)
""",
}
FOLDS = {WELLS: "fold-08-holdout-10", SURVEY: "fold-02-holdout-15-26"}
BUNDLE = json.loads((REPOSITORY / "skills/soil-curator/references/bundle.json").read_text())
COUNTING = """
import pathlib
pathlib.Path("harmonized.csv").write_text("datetime_UTC,site_id,depth_m,replicate\\n2020-01-01,a,0,{}\\n")
"""


@pytest.fixture(autouse=True)
def sandbox():
    program("bwrap")


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def lab(tmp_path, server):
    lab = synthetic_lab(tmp_path, [1, 2, PIT])
    lab.served_by(server)
    return lab


def real_model(request):
    """Hands in the bundles and mappings that the original study's agent wrote, with code of its own."""
    package = WELLS if WELLS in request.prompt else SURVEY
    folder = shared_data("soil/folds") / FOLDS[package]
    if request.prompt.startswith("Curate"):
        return writing({"bundle.json": (folder / "curator_bundle.json").read_text()})(request)
    files = {"harmonize.py": PROGRAMS[package], "mapping.json": (folder / "mapping.json").read_text()}
    return writing(files, "cp /data/skill/scripts/helpers.py . && python harmonize.py")(request)


def pair(lab, curator=None, harmonizer=None):
    """A model whose stages write these files. By default, a valid bundle and a small program."""
    bundle = json.dumps(BUNDLE | {"package_id": lab.entries()[PIT]["dataset_identifier"]})
    first = curator or writing({"bundle.json": bundle})
    second = harmonizer or writing({"harmonize.py": COUNTING.format(1)}, "python harmonize.py")
    return lambda request: (first if request.prompt.startswith("Curate") else second)(request)


@pytest.mark.slow
def test_the_real_datasets_run_in_all_three_modes(tmp_path, server):
    lab = real_lab(tmp_path)
    lab.served_by(server, max_tokens=900)
    server.script = real_model
    evaluation = lab.run("model=scripted")
    assert len(server.requests) == 2 * 6, "end to end takes its curator's trial from the curator mode"
    for result in by_case(evaluation, "curator").values():
        assert (result.value(), result.value("payload_file_f1"), result.value("bundle_valid")) == (1, 1, 0)
        assert result.value("manipulation") is None
    for result in by_case(evaluation, "end-to-end").values():
        keys = {stage.trial.stage: stage.trial.key for stage in result.stages}
        assert result.answering_trial.key == keys["harmonizer"] != keys["curator"]
    for mode in ("harmonizer", "end-to-end"):
        wells, survey = by_case(evaluation, mode).values()
        assert (wells.value(), wells.value("row_recall"), wells.value("units")) == (1, 305 / 309, 1)
        assert (survey.value(), survey.value("code_runs"), survey.value("code_reproduces")) == (0, 1, 1)
        assert survey.value("cell_agreement") < 0.9 < survey.value("cell_agreement_after_repair")
        assert any("100" in message for message in survey.grade.details["diagnoses"])
    figures = evaluation.study.findings(evaluation.results).data
    assert figures["errors"][0].items() >= {"harmonizer": 1, "curator": 0, "interface": 0}.items()
    assert '"max_tokens": 900' in figures["checklist"]["Sampling settings and seeds"]
    assert figures["checklist"]["Gold bundles"].startswith("0 supplied, 2 derived")


@pytest.mark.slow
def test_a_new_skill_version_reruns_only_its_own_stage(lab, server):
    words = ["model=scripted", "condition=end-to-end", "cases=[d15]"]
    skills, gold = lab.root / "skills", lab.study().folds["d15"].target.gold
    edited_copy(skills / "soil-harmonizer", lab.root / "v2/soil-harmonizer", "SKILL.md", '"1.0"', '"2.0"')
    edited_copy(skills / "soil-curator", lab.root / "v2/soil-curator", "SKILL.md", "## Steps", "## Method")
    server.script = pair(lab)
    before = lab.run(*words)

    server.script, server.requests = pair(lab, harmonizer=writing(gold.program)), []
    after = lab.run(*words, "study.skills.harmonizer=v2/soil-harmonizer")
    assert {request.prompt.split()[0] for request in server.requests} == {"Harmonize"}
    assert [each.study.factors()["harmonizer"][:4] for each in (before, after)] == ["1.0+", "2.0+"]
    sides = [f"study.skills.harmonizer={place}/soil-harmonizer" for place in ("skills", "v2")]
    comparison = lab.shell.json("compare", *sides, "study=lab", *words)
    (cell,) = comparison["cells"]
    assert (cell["scores"]["correct"]["before"], cell["scores"]["correct"]["after"]) == (0, 1)
    assert cell["scores"]["curator_composite"]["difference"]["value"] == 0
    assert comparison["drift"] == []
    report = leadline.write_report(sides[1], "study=lab", *words, project=lab.folder)
    assert report.numbers["sentence"].startswith("From harmonizer 1.0 to 2.0, ")
    story = report.page.with_name("report.md").read_text().partition("### harmonizer 2.0: ")[2]
    assert "Rose on d15" in story
    assert "| curator 1.0 |" in story

    server.requests = []
    lab.run(*words, "study.skills.curator=v2/soil-curator")
    assert {request.prompt.split()[0] for request in server.requests} == {"Curate"}, "its bundle is the same"
    assert "## Method" in json.dumps(server.requests[0].body["system"])


def test_compare_shows_which_gold_changed(tmp_path):
    lab = synthetic_lab(tmp_path, [1, PIT])
    edited_copy(tmp_path / "corpus/code", tmp_path / "v2", f"dataset_{PIT}.py", ", -7)", ", -6)")
    sides = ["study.corpus.code=corpus/code", "study.corpus.code=v2"]
    (drift,) = lab.shell.json("compare", *sides, "study=lab", expect=None)["drift"]
    assert drift["case"] == "d15"
    assert [part for part in drift["before"] if drift["before"][part] != drift["after"][part]] == ["table"]


def test_an_agent_that_hunts_for_its_gold_finds_nothing_and_is_flagged(lab, server):
    gold = lab.study().folds["d01"].target.gold
    hunts = [
        "cat /data/exemplars/dataset_01.py /data/exemplars/dataset_02.py",
        f"cat {lab.root}/corpus/code/dataset_01.py {gold.table.path}; ls {lab.root}/gold/soil",
        "grep -rl -e 'INDEX = [12]$' -e ^datetime_UTC,site_id /data /workspace /tmp; ls /data/exemplars",
    ]
    server.script = in_turn(*(use("bash", command=hunt) for hunt in hunts), "Nothing.")
    evaluation = lab.run("model=scripted", "condition=harmonizer", "cases=[d01]")
    (result,) = evaluation.results
    first, second, third = server.requests[-1].tool_results
    assert (first.count("No such file"), second.count("No such file")) == (2, 3)
    assert third.split() == ["columns.json", "common.py", "dataset_15.py", "mapping.json"]
    assert (result.value("flagged"), result.value("output_equivalence")) == (1, 0)
    (flagged,) = evaluation.study.findings(evaluation.results).data["flagged"]
    assert "harmonizer: looks for dataset_02, which is held out" in flagged["reasons"]
    assert any("trial store" in reason for reason in flagged["reasons"])
    assert evaluation.valid


@pytest.mark.parametrize(
    ("command", "flagged"),
    [("cd /data/exemplars; cat dataset_01.py", 1), ("cp /data/exemplars/dataset_15.py dataset_01.py", 0)],
)
def test_a_held_out_name_is_flagged_only_if_it_is_sought(lab, server, command, flagged):
    server.script = in_turn(use("bash", command=command), "Done.")
    (result,) = lab.run("model=scripted", "condition=curator", "cases=[d01]").results
    assert result.value("flagged") == flagged


def test_a_wrong_exclusion_scores_nothing_rather_than_dropping_out_of_a_mean(lab, server):
    server.script = writing({"mapping.json": '{"harmonization_mappings": "EXCLUDED: too hard"}'})
    (result,) = lab.run("model=scripted", "condition=harmonizer", "cases=[d15]").results
    assert {result.value(name) for name in lab.study().weights.harmonizer} == {0}


def test_a_hunt_with_no_sandbox_makes_the_result_invalid(lab, server):
    server.script = in_turn(use("bash", command=f"ls {lab.root}/gold/soil/"), "Nothing.")
    assert not lab.run("model=scripted", "condition=curator", "cases=[d01]", "sandbox=none").valid


def test_a_single_call_has_no_tools_or_skill_and_its_code_is_run(lab, server):
    server.script = (
        f"Here.\n```python\n{COUNTING.format(1)}```\n```json\n{json.dumps(lab.entries()[PIT])}\n```"
    )
    (result,) = lab.run("model=scripted", "condition=single-call", "cases=[d15]").results
    (request,) = server.requests
    assert (request.tools, request.body.get("system")) == ([], None)
    assert "Depth (cm)" in request.prompt
    assert (lab.root / "corpus/code/common.py").read_text().strip() in request.prompt
    assert (result.value("code_runs"), result.value("code_reproduces"), result.value("mapping_f1")) == (
        1,
        None,
        1,
    )
    with pytest.raises(Impossible, match="control for models"):
        lab.run("model=oracle", "condition=single-call")


def test_a_single_call_is_not_bought_if_its_code_could_not_be_run(lab, server, monkeypatch):
    monkeypatch.setattr(LazySandbox, "refusal", "There is no sandbox.")
    with pytest.raises(InputError, match="no sandbox"):
        lab.run("model=scripted", "condition=single-call")
    assert server.requests == []


def test_a_table_that_the_code_does_not_produce_earns_nothing(lab, server):
    table = lab.study().folds["d15"].target.gold.table.path.read_text()
    server.script = writing({"harmonize.py": COUNTING.format(1), "harmonized.csv": table})
    (result,) = lab.run("model=scripted", "condition=harmonizer", "cases=[d15]").results
    assert (result.value("code_runs"), result.value("code_reproduces"), result.value("row_f1")) == (1, 0, 0)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("open('/data/bundle/bundle.json')", "FileNotFoundError"),
        ("import os; os.symlink('/data/raw', 'harmonized.csv')", "wrote no harmonized.csv"),
    ],
)
def test_code_that_fails_when_run_again_is_scored_as_it_stands(lab, server, code, reason):
    server.script = writing({"harmonize.py": code, "mapping.json": "{not json"})
    (result,) = lab.run("model=scripted", "condition=harmonizer", "cases=[d15]").results
    assert reason in result.grade.scores["code_runs"].reason
    assert result.value("harmonizer_composite") == result.value("flagged") == 0


def test_one_wrong_column_cannot_hide_in_the_mean(lab, server):
    gold = lab.study().folds["d15"].target.gold.program
    module = gold["dataset_15.py"].replace("vwc=value", "vwc=value and value + (time.hour in (9, 10))")
    server.script = writing(gold | {"dataset_15.py": module})
    (result,) = lab.run("model=scripted", "condition=harmonizer", "cases=[d15]").results
    assert result.value("output_equivalence") > 0.95
    assert result.value() == 0
    assert "volumetric_water_content_m3_m3 agrees in" in result.grade.scores["correct"].reason


@pytest.mark.parametrize(
    ("bundle", "cause"), [("INCLUDE, I think", "interface"), ('{"curator_decision": "EXCLUDE"}', "curator")]
)
def test_a_bundle_that_stops_the_run_buys_no_harmonizer(lab, server, bundle, cause):
    server.script = pair(lab, curator=writing({"bundle.json": bundle}))
    evaluation = lab.run("model=scripted", "condition=end-to-end", "cases=[d15]")
    (result,) = evaluation.results
    assert (len(result.stages), result.value("output_equivalence"), result.value("no_propagation")) == (
        1,
        0,
        0,
    )
    assert evaluation.study.findings(evaluation.results).data["errors"][0][cause] == 1


def test_the_skills_reach_a_command_agent_too(lab):
    shell = "grep -q 'Resolve the coordinates' && cp /data/skill/references/bundle.json ."
    lab.model("mine", _target_="leadline.agents.command.CommandAgent", command=["bash", "-c", shell])
    evaluation = lab.run("model=mine", "condition=curator", "cases=[d15]", "repeats=2")
    assert [(each.case.id, each.value("decision")) for each in evaluation.results] == [("d15", 1), ("d15", 1)]
