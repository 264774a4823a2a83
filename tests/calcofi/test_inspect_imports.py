"""`leadline import` of Inspect AI logs."""

from pathlib import Path

import pytest

from tests.support import needs
from tests.support.scripted import ScriptedServer
from tests.support.small_study import MODEL, asked

FIELDS = ("case", "model", "effort", "condition", "repeat", "status", "answer", "correct", "cost_usd")


@pytest.fixture(autouse=True)
def inspect_ai():
    return needs.module("inspect_ai")


@pytest.mark.slow
def test_our_own_logs_come_back_with_the_same_marks_and_costs(small, monkeypatch):
    replies = {1: "FINAL ANSWER: 10", 2: "FINAL ANSWER: 7", 3: "30"}
    with ScriptedServer(lambda request: replies[asked(request)]) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        small("run", *MODEL, "effort=low", "cases=[Q1,Q2,Q3]", "repeats=2", "max_usd=1")
    small("export", "inspect", "--out", "logs")
    rows = "".join(f"Q{n},retrieval,number,0,,{10 * n}\n" for n in replies)
    Path("references.csv").write_text("id,tier,kind,tol_abs,tol_rel,reference\n" + rows)
    small("import", "logs", "references.csv", "study=copy", "tracking=off")

    before, after = (
        [[row[name] for name in FIELDS] for row in small("results", f"study={study}", "--json")]
        for study in ("main", "copy")
    )
    assert after == before
    assert sum(row[FIELDS.index("correct")] for row in after) == 2


@pytest.mark.slow
def test_anyones_log_is_marked_by_the_study(small, inspect_ai, tmp_path, caplog):
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    replies = {
        "Q1": "10",
        "Q2": "1 tow.\nANSWER: 20",
        "Q3": "FINAL ANSWER: 31",
        "Q4": "40 or so?\nI doubt it.",
    }

    def reply(messages, *_):
        output = ModelOutput.from_content("mockllm", replies[messages[0].text])
        output.usage = ModelUsage(input_tokens=10, output_tokens=2, total_tokens=12)
        return output

    task = inspect_ai.Task(dataset=[Sample(id=each, input=each, target="31") for each in replies])
    model = get_model("mockllm/model", custom_outputs=reply, memoize=False)
    options = {"display": "none", "log_realtime": False, "ctl_server": False}
    [log] = inspect_ai.eval(task, model=model, log_dir=str(tmp_path / "logs"), **options)

    assert "names no condition" in small("import", log.location, "study=main", expect=2)
    said = small(
        "import", log.location, "study=main", "condition=closed", "tracking=off", "cases=[Q1,Q2,Q3,Q4]"
    )
    assert "1 replies have no FINAL ANSWER" in said + caplog.text
    rows = small("results", "--json")
    assert {row["case"]: row["correct"] for row in rows} == {"Q1": True, "Q2": True, "Q3": False, "Q4": False}
    assert {(row["model"], row["cost_usd"]) for row in rows} == {("mockllm/model", None)}

    replies.update(Q2="20", Q3="31")
    [log] = inspect_ai.eval(task, model=model, log_dir=str(tmp_path / "unmarked"), **options)
    assert "cannot be told" in small("import", log.location, "study=main", "condition=closed", expect=2)


def test_a_damaged_log_is_refused(small):
    Path("cut.eval").write_bytes(b"PK\x03\x04")
    assert "not a sound Inspect log" in small("import", "cut.eval", "study=main", expect=2)
