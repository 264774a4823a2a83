"""The gate across releases, with the real runner and an agent that does as a file says."""

import pytest

import leadline
from leadline.report.gate import verdict_markdown
from leadline.testing import assert_gate
from tests.support.scripted import ScriptedServer
from tests.support.small_study import ReadinessLab, asked, knows, question, write_questions, write_release

pytestmark = pytest.mark.slow
AGENT = """
import re
from pathlib import Path

import leadline


class Reader(leadline.Agent):
    def run(self, task, workspace):
        n = int(re.search(r"at s(\\d+)", task.prompt)[1])
        stations = str(workspace.call("sql", query="select station from tows"))
        release = "v1" if "s99" in stations else "v2"
        when = "first" if workspace.repeat == 1 else "fresh"
        faults = Path(__file__).with_name("faults.txt").read_text()
        if f"Q{n} {release} {when} error" in faults:
            raise leadline.TrialError("The server is down.")
        return f"FINAL ANSWER: {0 if f'Q{n} {release} {when} wrong' in faults else 10 * n}"
"""


@pytest.fixture
def lab(tmp_path):
    lab = ReadinessLab(tmp_path / "lab")
    lab.ask(8, s99=1)
    return lab


def gate(lab, *words, **rules):
    return leadline.run_gate(*words, project=lab.folder, no_worse=True, **rules)


def test_a_release_that_lost_a_table_fails_until_it_is_accepted(lab):
    (lab.folder / "v1/nets.csv").write_text("net,mesh\na,505\n")
    nets = question(9, text="What mesh?", sql="select max(mesh) from nets", tier="hard")
    write_questions(lab.folder / "gold/main/questions.yml", [*map(question, range(1, 9)), nets])
    leadline.accept_gate("release=v1", project=lab.folder)
    assert not gate(lab).passed
    write_questions(
        lab.folder / "gold/main/questions.yml", [*map(question, range(1, 9)), nets | {"until": "v1"}]
    )
    for stochastic in (False, True):
        verdict = gate(lab, stochastic=stochastic)
        assert not verdict.passed and [(each.case, each.change) for each in verdict.changes] == [
            ("Q9", "case missing")
        ]
    assert gate(lab, "cases=[Q1]").passed and gate(lab, "tier=retrieval").passed
    leadline.accept_gate(project=lab.folder)
    assert gate(lab).passed


def test_a_mended_release_passes_and_one_that_keeps_a_fault_does_not(lab):
    leadline.accept_gate(project=lab.folder)
    sound = {f"s{n}": 10 * n for n in range(1, 9)}

    def undecided(faults, *, replace):
        source = write_release(lab.folder / "v3", **sound | faults)
        leadline.add_release("v3", source, replace=replace, project=lab.folder)
        verdict = gate(lab)
        assert verdict.passed == (not faults)
        return [(each.case, each.release) for each in verdict.references]

    assert undecided({"s1": 1, "s2": 2}, replace=False) == [("Q1", "v3"), ("Q2", "v3")]
    assert undecided({"s1": 1}, replace=True) == [("Q1", "v3")]
    assert undecided({}, replace=True) == []


def accept_reader(lab, *faults):
    lab.write("reader.py", AGENT)
    lab.write("conf/model/reader.yaml", {"_target_": "reader.Reader"})
    lab.write("faults.txt", "\n".join(faults))
    leadline.accept_gate("model=reader", "repeats=1", "release=v1", project=lab.folder)


def gate_reader(lab, max_usd=1):
    return gate(lab, "model=reader", "repeats=1", stochastic=True, max_usd=max_usd)


def test_with_a_budget_broken_cases_fail_that_the_stored_trials_cannot_tell_from_noise(lab):
    secret = question(8, held_out=True)
    write_questions(lab.folder / "gold/main/questions.yml", [*map(question, range(1, 8)), secret])
    accept_reader(lab, *(f"{case} v2 {when} wrong" for case in ("Q1", "Q8") for when in ("first", "fresh")))
    assert gate_reader(lab, max_usd=0).passed
    verdict = gate_reader(lab)
    report = verdict_markdown(verdict)
    assert not verdict.passed and "These cases broke: Q1, (held out)." in report
    assert verdict.tests[0].threshold == pytest.approx(0.04) and verdict.trials_run > 0
    assert not any(text in report + repr(verdict) for text in ("Q8", secret["text"]))
    again = gate_reader(lab)
    assert not again.passed and again.trials_run == 0


def test_a_flip_is_cleared_and_a_gain_holds_nothing_up(lab):
    accept_reader(lab, "Q1 v2 first wrong", "Q2 v1 first wrong", "Q2 v1 fresh wrong")
    verdict = gate_reader(lab)
    assert verdict.passed and verdict.confirming.trials > 0


def test_a_fall_that_could_not_be_followed_up_does_not_pass(lab):
    accept_reader(lab, "Q1 v2 first wrong", "Q1 v2 fresh error")
    verdict = gate_reader(lab)
    assert not verdict.passed and (verdict.confirming.broke, verdict.confirming.unsettled) == ([], 1)
    lab.write("faults.txt", "")
    assert gate_reader(lab).passed


def test_an_edited_agent_does_not_stand_in_for_the_baselines(lab):
    accept_reader(lab, "Q1 v2 first wrong")
    lab.edit("reader.py", "10 * n", "n * 10")
    verdict = gate_reader(lab)
    assert verdict.confirming is None and verdict.tests[0].threshold == 0.05
    assert "its agent or settings are not the baseline" in verdict_markdown(verdict)


def test_the_manuals_paid_gate_passes_and_then_fails_when_every_held_out_question_is_lost(lab, monkeypatch):
    questions = [question(n, held_out=n > 6) for n in range(1, 9)]
    write_questions(lab.folder / "gold/main/questions.yml", questions)
    model = ("model=sonnet-5-5", "condition=closed", "repeats=5", "max_usd=20")
    words = ("gate", *model, "--baseline", "gold/sonnet.json")
    with ScriptedServer(knows) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        lab.shell.leadline(*words, "--accept", **server.environment)
        assert_gate(
            "main", *model, project=lab.folder, baseline=lab.folder / "gold/sonnet.json", stochastic=True
        )
        server.script = lambda request: "FINAL ANSWER: 4321" if asked(request) > 6 else knows(request)
        done = lab.shell.leadline(*words, "--stochastic", "effort=low", expect=1, **server.environment)
    assert "| correct | held out | 1 | 0 | 2 |" in done.stdout
    shown = done.output + (lab.folder / "gold/sonnet.json").read_text()
    assert not any(text in shown for text in ("Q7", "Q8", "at s7", "| 70 |", "| 4321 |"))
