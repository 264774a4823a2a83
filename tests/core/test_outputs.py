from leadline.core.agents import Agent
from leadline.core.cases import Case, Input
from leadline.core.conditions import Condition
from leadline.core.running import attempts
from leadline.core.running.budget import Ledger
from leadline.core.storage.store import Store
from leadline.core.trials import AgentSpec, Trial
from leadline.sandbox import open_sandbox


class Litterer(Agent):
    def run(self, task, workspace):
        for name in ("a/1.py", "a/2.py", "a/3.py", "model.py", "z/z/answer.csv"):
            (path := workspace.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(name)
        return ""


def test_too_many_output_files_do_not_displace_the_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(attempts, "MAX_OUTPUT_FILES", 3)
    case = Case(id="1", input=Input(prompt="", outputs=("*.py", "z/z/answer.csv")), reference=1, group="1")
    trial = Trial(case, Condition(), AgentSpec.of(agent := Litterer(), "litterer"))
    context = attempts.RunContext(Store(tmp_path), open_sandbox("none", tmp_path), Ledger(tmp_path / "l", 0))
    with context.store.claim(trial.key):
        record = context.attempt(trial, agent, {})
    assert list(record.outcome.files) == ["a/1.py", "model.py", "z/z/answer.csv"]
