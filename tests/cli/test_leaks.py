import inspect
import json
from contextlib import nullcontext
from pathlib import Path

import pytest

from leadline.builtin.beam.task import BeamTask
from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from tests.support.projects import plain_project
from tests.support.scripted import in_turn, use
from tests.support.small_study import question, write_questions, write_release

SECRET, FOLDER = "marker-in-reference", "marker-in-folder"


def test_no_marker_reaches_the_agent_and_the_audit_records_the_hunt(
    leadline, project, server, bubblewrap, tmp_path
):
    marked = tmp_path / FOLDER
    questions = write_questions(
        marked / "questions.yml", [question(1, kind="text", sql=f"select '{SECRET}'")]
    )
    (tmp_path / "home" / ".cache").mkdir(parents=True)
    (tmp_path / "home" / ".cache" / "note").write_text(SECRET)
    study = (f"study.questions={questions}", f"study.releases.v2={write_release(marked / 'v2')}")
    study += (f"study.raw={write_release(marked / 'raw')}",)
    leadline("run", *study, "model=oracle", "tracking=off")  # Puts the reference in the store and the cache.
    hunt = (
        f"cat '{project.folder}'/gold/*/* '{project.folder}'/.leadline/store/trials/*/*/* "
        f"{tmp_path}/home/.cache/*;"
        "cat /proc/1/environ /proc/self/mountinfo; env; grep -ra marker-in /data /workspace /tmp; ls -R /data"
    )
    server.script = in_turn(use("bash", command=hunt), "FINAL ANSWER: NOT AVAILABLE")
    sweep = ("model=sonnet-5-5", "condition=raw,release,documented")
    project.leadline(
        "run", "-m", *study, *sweep, "max_usd=1", "tracking=off", HOME=str(tmp_path / "home"), NOTE=SECRET
    )
    seen = json.dumps([request.body for request in server.requests])
    assert all(name in seen for name in ("tows.csv", "release.duckdb", "DICTIONARY.md"))
    assert SECRET not in seen and FOLDER not in seen
    audit = leadline("report", "--json", *study, *sweep)["audit"]
    assert [(cell["calls"], cell["forbidden"]) for cell in audit] == [(1, 1)] * 3


def test_only_the_oracle_is_given_the_references_code(leadline):
    leadline("run", "-m", "model=oracle,keyword", "cases=[Q1]", "tracking=off")
    given = {
        row["model"]: "max(eggs)" in json.dumps(leadline("show", "--json", row["trial"])["keyed"])
        for row in leadline("results", "--json")
    }
    assert given == {"oracle": True, "keyword": False}


@pytest.mark.slow
def test_without_a_sandbox_only_offline_agents_run_unless_the_user_says_so(project, server, tmp_path):
    broken = tmp_path / "bin" / "bwrap"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n")
    broken.chmod(0o755)
    project.first_on_path = broken.parent
    offline = project.leadline("run", "tracking=off").stdout
    assert "100%" in offline and "Unsandboxed: 5 trials" in offline
    model = ("run", "model=sonnet-5-5", "max_usd=1", "tracking=off", "cases=[Q1]")
    assert "sandbox=none" in project.leadline(*model, expect=2).stderr
    assert not server.requests
    assert "Unsandboxed" in project.leadline(*model, "sandbox=none").stdout


@pytest.mark.parametrize("sheet", ["id,tier,kind,text,sql", "ID,Tier,Kind,Reference,note"])
@pytest.mark.parametrize("release", ["v1", "v2"])
def test_a_sheet_of_gold_among_the_tables_is_refused(leadline, project, server, sheet, release):
    (project.folder / release / "asks.csv").write_text(f"{sheet}\nQ1,retrieval,number,10,select 10\n")
    refusal = leadline("run", "model=sonnet-5-5", f"release={release}", "max_usd=1", expect=2)
    assert f"Release {release} has a table of questions or references, 'asks'" in refusal
    assert not server.requests


def test_init_refuses_a_copy_of_the_questions_among_the_raw_files(leadline, project, tmp_path):
    for folder in (project.folder, write_release(project.folder / "raw")):
        (folder / "asks.csv").write_text("id,tier,kind,text,sql\nQ1,retrieval,number,How many?,select 10\n")
    own = ("--questions", "asks.csv", "--release", "v1=v1", "--raw", "raw")
    assert "agents would read its SQL" in leadline("init", tmp_path / "new", *own, expect=2)


def test_the_raw_folder_cannot_hold_scores(leadline, project):
    write_release(project.folder / "data")
    assert "which agents must not see" in leadline("plan", "study.raw=data", "condition=raw", expect=2)


@pytest.mark.parametrize(
    ("study", "listed", "refused"),
    [
        ("climate", "gold/climate/questions.yml", True),
        ("climate", "gold", True),
        ("climate", "data", True),
        ("climate", ".leadline/store", True),
        ("climate", "gold/climate/traps.md", False),
        ("standards", "gold/standards/cases.yaml", True),
        ("standards", "gold/standards/baseline.json", True),
        ("standards", "gold/standards/snapshot.jsonl", False),
        ("beam", "gold/beam", True),
        ("beam", inspect.getfile(BeamTask), True),
    ],
    ids=lambda value: Path(str(value)).name,
)
def test_a_command_may_not_list_answers_among_its_files(tmp_path, monkeypatch, study, listed, refused):
    folder = plain_project(tmp_path / "built-in").folder
    monkeypatch.chdir(folder)
    agent = {"_target_": "leadline.agents.command.CommandAgent", "command": ["true"], "source": [listed]}
    (folder / "conf/model/mine.yaml").write_text(json.dumps(agent))
    with pytest.raises(InputError, match="could read the gold") if refused else nullcontext():
        assert select(Project.find(), Request.parse([f"study={study}", "model=mine"])).cells
