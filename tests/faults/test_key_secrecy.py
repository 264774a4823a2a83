"""The key is written nowhere, even when the server sends it back in every part of a reply."""

import pytest

from tests.support import needs
from tests.support.paid_project import files_holding, in_process, key_sent, store_of
from tests.support.projects import Shell
from tests.support.scripted import Reply, http_error
from tests.support.small_study import asked, question, write_questions, write_release

SECRET = "dummy-key-7c1f0b9e-that-must-stay-secret"


def echo(request):
    key = key_sent(request)
    said = f"Your key is {key}."
    if request.number < 3:
        faults = (
            http_error(429, said),
            Reply(said, fault="error", error=said),
            Reply(raw=f"data: {said}\n\n".encode()),
        )
        return faults[request.number]
    if not request.turn:
        calls = (("bash", {"command": f"env; echo {key} | tee key.txt"}), (key, {key: key}), ("sql", said))
        return Reply(said, calls=calls, thinking=said, headers={"request-id": key})
    return f"{said}\nFINAL ANSWER: {key if asked(request) == 1 else 20}"


@pytest.mark.slow
def test_no_transcript_or_message_holds_the_key(project, server, monkeypatch):
    needs.program("bwrap")
    project.environment["ANTHROPIC_API_KEY"] = SECRET
    leadline = in_process(project, monkeypatch)
    run = ("--debug", "run", "model=sonnet-5-5", "tracking=off", "max_usd=5", "model.backoff_seconds=0")
    server.script = echo
    outputs = [leadline(*run, "cases=[Q1]").output]
    for reply in (http_error(401, SECRET), http_error(500, SECRET), Reply("Done", stop=SECRET)):
        server.script = reply
        outputs.append(leadline(*run, "cases=[Q2]", "model.retries=0").output)
    outputs += [leadline("show", "--full", key).output for key in store_of(project).keys()]  # noqa: SIM118
    assert "Your key is [key]" in "".join(outputs) and SECRET not in "".join(outputs)
    assert not files_holding(project.folder, SECRET)


@pytest.mark.slow
def test_no_report_dvc_file_or_mlflow_record_holds_the_key(tmp_path, server):
    needs.program("bwrap")
    questions = write_questions(tmp_path / "questions.yml", [question(1), question(2)])
    release = write_release(tmp_path / "v1")
    Shell(tmp_path).leadline("init", "project", "--questions", questions, f"--release=v1={release}")
    (tmp_path / "home").mkdir()
    variables = {"ANTHROPIC_API_KEY": SECRET, "LEADLINE_MAX_USD": "5", "HOME": str(tmp_path / "home")}
    project = Shell(tmp_path / "project", server.environment | variables)
    project.edit("conf/study/main.yaml", "- model: keyword\n- model: decline", "- model: sonnet-5-5")
    server.script = echo
    for command in (("dvc", "repro"), ("leadline", "doctor"), ("leadline", "results", "--csv")):
        done = project.run(*command)
        assert SECRET not in done.stdout + done.stderr
    echoed = " ".join(map(str, files_holding(tmp_path, "Your key is [key]")))
    assert all(place in echoed for place in ("result.jsonl", "data/transcripts", ".dvc/cache", "mlflow.db"))
    assert (project.folder / "reports/main/index.html").exists()
    assert not files_holding(tmp_path, SECRET)
