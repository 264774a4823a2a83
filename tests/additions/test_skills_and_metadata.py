"""Skills, Croissant records and a team's own Python, as parts of a condition."""

import json
import subprocess
import sys

import duckdb
import pytest

import leadline
from leadline.core.errors import InputError
from leadline.data.releases.opening import open_release
from leadline.report.numbers import metrics_json
from leadline.tracking.mlflow.runs import PLACE, cell_runs
from tests.data.test_catalogs import serve_folder
from tests.support.scripted import in_turn, use
from tests.support.small_study import asked, knows

DONE = "FINAL ANSWER: 10"
READ = "/data/skills/ocean-sql/SKILL.md"


def as_good_as_its_skill(request):
    """Right on as many questions as the skill says."""
    if "ocean-sql" not in json.dumps(request.body["system"]):
        return knows(request) if asked(request) <= 2 else "FINAL ANSWER: 0"
    if not request.turn:
        return use("bash", command=f"tail -1 {READ}")
    return knows(request) if asked(request) <= int(request.tool_results[0]) else "FINAL ANSWER: 0"


def test_a_skill_is_listed_and_read_only_when_chosen_even_with_no_shell(lab, server):
    lab.condition(tools=["sql"], skills=["skills/ocean-sql"])
    server.script = in_turn(
        use("read_file", path=READ), use("read_file", path="/data/skills/../release/README.md"), DONE
    )
    read, refused = (step for step in lab.one().transcript if step.kind == "tool")
    system = json.dumps(server.requests[0].body["system"])
    assert f"ocean-sql: How to query tows. ({READ})" in system and "max(eggs)" not in system
    assert "Use max(eggs)." in read.text and refused.failed


LONG = "\n".join(f"Rule {number}: mind the depth." for number in range(1500))


@pytest.mark.parametrize(
    ("tools", "call"), [([], use("read_file", path=READ)), (["bash"], use("bash", command=f"cat {READ}"))]
)
def test_a_long_skill_reaches_the_model_whole(lab, server, tools, call):
    lab.skill("1.0", LONG)
    lab.condition(tools=tools, skills=["skills/ocean-sql"])
    server.script = in_turn(call, DONE)
    lab.one()
    assert len(LONG) > 30_000 and LONG in server.requests[1].tool_results[0]


def test_any_other_long_file_is_read_in_parts(lab, server):
    (lab.folder / "skills/ocean-sql/rules.txt").write_text(LONG)
    lab.condition(tools=[], skills=["skills/ocean-sql"])
    read_on = "\n[To read on, give the path "

    def script(request):
        if not request.turn:
            return use("read_file", path="/data/skills/ocean-sql/rules.txt")
        path = request.tool_results[-1].partition(read_on)[2].removesuffix("]")
        return use("read_file", path=path) if path else DONE

    server.script = script
    parts = [step.text for step in lab.one().transcript if step.kind == "tool"]
    assert len(parts) > 1 and "".join(part.partition(read_on)[0] for part in parts) == LONG


def test_a_skills_env_file_is_neither_shown_nor_kept(lab, server):
    (lab.folder / "skills/ocean-sql/.env").write_text("TOKEN=a-secret-token\n")
    lab.condition(skills=["skills/ocean-sql"])
    server.script = in_turn(use("bash", command="ls -A /data/skills/ocean-sql"), DONE)
    assert [step.text for step in lab.one().transcript if step.kind == "tool"] == ["SKILL.md\n"]
    assert not list((lab.folder / ".leadline").rglob(".env"))


def test_a_skills_script_runs_by_its_path_whatever_its_mode(lab, server):
    (script := lab.folder / "skills/ocean-sql/eggs").write_text("#!/bin/sh\necho 10\n")
    lab.condition(skills=["skills/ocean-sql"])
    server.script = in_turn(use("bash", command="/data/skills/ocean-sql/eggs"), DONE)
    assert [step.text for step in lab.one().transcript if step.kind == "tool"] == ["10\n"]
    script.chmod(0o755)
    assert lab.plan("condition=ours", "cases=[Q1]").run == 0


@pytest.mark.slow
def test_two_versions_and_none_in_one_sweep_and_then_an_edit(lab, server):
    lab.ask(12)
    server.script = as_good_as_its_skill
    lab.skill("1.0", "4")
    lab.skill("2.0", "11", "next/ocean-sql")
    lab.condition(skills=["skills/ocean-sql"])
    lab.run("condition=ours", "condition.skills=[],[skills/ocean-sql],[next/ocean-sql]")
    assert leadline.load_results(project=lab.folder).groupby(
        "condition"
    ).correct.sum().sort_values().tolist() == [2, 4, 11]

    lab.skill("3.0", "12")
    assert lab.plan("condition=ours").run == 12
    lab.run("condition=ours")
    points = leadline.history(project=lab.folder).points
    assert [(each.title, each.value * 12) for each in points] == [
        ("no ocean-sql", 2),
        ("ocean-sql 1.0", 4),
        ("ocean-sql 2.0", 11),
        ("ocean-sql 3.0", 12),
    ]
    compared = leadline.compare("condition=ours@1.0", "condition=ours", project=lab.folder)
    assert compared.pairs[0].scores["correct"].verdict == "higher"
    assert any("versions.ocean-sql" in each.name and each.before[:4] == "1.0+" for each in compared.inputs)
    report = leadline.write_report(project=lab.folder)
    assert len({run.tags[PLACE] for run in cell_runs(report.evaluation)}) == 4
    assert metrics_json(report.evaluation)["sonnet-5-5_default_ours"]["ocean-sql"].startswith("3.0+")


@pytest.mark.slow
def test_the_ladder_has_the_shipped_conditions_and_then_the_teams_in_their_order(lab, server):
    lab.ask(12)
    lab.skill("1.0", "10")
    lab.condition("skilled", skills=["skills/ocean-sql"])
    lab.condition("described", metadata="croissant")
    server.script = as_good_as_its_skill
    listed = "study.conditions=[skilled,release,described,closed]"
    lab.run(listed, "condition=described,skilled,release,closed")
    ladder = leadline.write_report(listed, project=lab.folder).numbers["ladder"]
    assert [(each["after"], each["verdict"]) for each in ladder] == [
        ("release", "within noise"),
        ("skilled", "higher"),
        ("described", "lower"),
    ]
    assert ladder[1]["cost_ratio"]["value"] == pytest.approx(2)


@pytest.fixture
def described(lab):
    (lab.folder / "v2/stations.csv").write_text("station,depth\ns1,1.5\ns2,3\n")
    link = {"fields": "station", "reference": {"resource": "stations", "fields": "station"}}
    depth = {"name": "depth", "unit": "m", "description": "Of the bottom."}
    resources = [
        {"name": "stations", "path": "stations.csv", "schema": {"fields": [depth], "primaryKey": "station"}},
        {"name": "tows", "path": "tows.csv", "schema": {"foreignKeys": [link]}},
    ]
    (lab.folder / "v2/datapackage.json").write_text(json.dumps({"resources": resources}))
    return lab.folder / "v2"


def test_a_written_record_is_valid_and_is_a_source_for_the_same_release(lab, described, tmp_path):
    import mlcroissant

    lab.shell.leadline("tables", "v2", "--croissant", "--write")
    dataset = mlcroissant.Dataset(described / "croissant.json")
    assert [row["stations/depth"] for row in dataset.records("stations")] == [1.5, 3]
    digest = open_release("a", str(described), tmp_path / "cache").digest
    with serve_folder(described) as remote:
        for source in (described / "croissant.json", f"{remote.url}/croissant.json"):
            assert open_release("a", str(source), tmp_path / str(len(str(source)))).digest == digest
    (described / "datapackage.json").unlink()
    (stations, tows) = open_release("a", str(described), tmp_path / "cache").readings
    assert (stations.dialect.fields["depth"].unit, tows.dialect.foreign_keys[0].table) == ("m", "stations")
    with pytest.raises(InputError, match="is missing, or lacks the checksum"):
        open_release("a", str(described / "croissant.json"), tmp_path / "other")


def test_the_agent_gets_a_record_of_the_release_or_the_teams_own(lab, server, described, tmp_path):
    import mlcroissant

    lab.condition(metadata="croissant")
    server.script = in_turn(use("bash", command="cat /data/metadata/croissant.json"), DONE)
    (step,) = (step for step in lab.one().transcript if step.kind == "tool")
    (tmp_path / "seen.json").write_text(step.text)
    assert {each.name for each in mlcroissant.Dataset(tmp_path / "seen.json").metadata.record_sets} == {
        "stations",
        "tows",
    }
    assert '"unitText": "m"' in step.text and '"references"' in step.text
    (lab.folder / "ours.json").write_text(step.text.replace("Of the bottom.", "Our words."))
    assert "Our words." in lab.one("+study.croissant=ours.json").transcript[1].text


def test_the_database_is_in_an_older_storage_version_where_its_types_allow(tmp_path):
    def stored_as(name, sql):
        with duckdb.connect(source := tmp_path / f"{name}.duckdb") as database:
            database.execute(f"CREATE TABLE t AS {sql}")
        open_release("a", str(source), tmp_path / "cache").build(built := tmp_path / f"{name}-built.duckdb")
        with duckdb.connect(built, read_only=True) as database:
            return database.sql("SELECT tags['storage_version'] FROM duckdb_databases()").fetchall()[0][0]

    assert stored_as("plain", "SELECT 1 AS a") == "v1.4.0+" != stored_as("new", "SELECT 1::VARIANT AS a")


def test_the_teams_own_python_is_the_sandboxs_and_is_keyed_by_its_label(lab, server):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", lab.folder / "env"], check=True)
    (packages,) = (lab.folder / "env").glob("lib/*/site-packages")
    (packages / "tides.py").write_text("HEIGHT = 7")
    (packages / "tides-1.2.dist-info").mkdir()
    lab.condition(tools=["bash", "sql"])
    lab.run("condition=closed")
    server.script = in_turn(
        use("bash", command="python -c 'import tides; print(tides.HEIGHT)'"),
        use("sql", query="select 8 n"),
        DONE,
    )
    own = "+study.python={path:env,label:tides-1}"
    (result,) = lab.run("condition=ours", "cases=[Q1]", own).results
    record = result.records[0]
    assert [step.text.split()[-1] for step in record.outcome.transcript if step.kind == "tool"] == ["7", "8"]
    assert (record.keyed["condition"]["python"], record.environment["sandbox_python"]["packages"]) == (
        "tides-1",
        ["tides==1.2"],
    )
    assert lab.plan("condition=closed", own).run == 0, "an agent with no shell sees no Python"
    assert ("ok", "python") in [
        (each.state, each.subject) for each in leadline.doctor(own, project=lab.folder)
    ]
    (packages / "leadline-0.1.0.dist-info").mkdir()
    assert any(
        each.state == "FAIL" and "holds Leadline" in each.detail
        for each in leadline.doctor(own, project=lab.folder)
    )
