import json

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
