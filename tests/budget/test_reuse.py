import json
import signal
import time

import pytest

import leadline
from leadline.core.storage.project import Project
from tests.support.closed_port import CLOSED
from tests.support.scripted import Reply, http_error, in_order, use
from tests.support.small_study import asked, knows


def looks_thrice(request, thinking=""):
    commands = ["echo one", "echo two"]
    if request.turn < 2:
        return Reply(calls=(("bash", {"command": commands[request.turn]}),), thinking=thinking)
    if request.turn == 2:
        return use("sql", query=f"select eggs from tows where station = 's{asked(request)}'")
    return f"FINAL ANSWER: {request.tool_results[-1].split()[-1]}"


def as_first_release(lab):
    """Strip the stored trials of what only later releases keep."""
    store = Project.find(lab.folder).store
    for record in map(store.result, store.keys()):
        key = record.key
        steps = tuple(
            step.model_copy(
                update={
                    "details": {
                        name: value
                        for name, value in step.details.items()
                        if name not in ("reply", "seconds")
                    }
                }
            )
            for step in record.outcome.transcript
        )
        for file in store.folder(key).glob("*.jsonl"):
            file.unlink()
        store.save(
            record.model_copy(update={"outcome": record.outcome.model_copy(update={"transcript": steps})})
        )


@pytest.mark.parametrize(("questions", "changed"), [(4, 1), pytest.param(24, 6, marks=pytest.mark.slow)])
def test_a_replay_buys_only_what_follows_a_changed_output(lab, server, questions, changed):
    lab.ask(questions, **{f"s{n}": 1 for n in range(1, changed + 1)})
    server.script = lambda request: looks_thrice(request, "Hmm.")
    first = lab.run("release=v1")
    plan = lab.plan("replay=v1")
    assert (plan.run, plan.replay_whole, plan.replay_partly) == (questions, questions - changed, changed)
    run = lab.run("replay=v1")
    assert len(server.requests) == 4 * questions + changed
    assert server.requests[-1].messages[1]["content"][0]["signature"] == "signed"
    assert (run.cells[0].scores["correct"].value, run.cells[0].counts["replayed"]) == (1, questions)
    assert run.cells[0].total("cost_usd") == pytest.approx(first.spent_usd)
    assert run.spent_usd == pytest.approx(first.spent_usd * changed / (4 * questions))
    assert "replayed from release v1" in lab.shell.leadline("show", run.results[0].trial.key[:10]).stdout


def test_a_trial_stored_without_its_replies_is_not_replayed_up_to_its_limit(lab, server):
    server.script = use("bash", command="true")
    words = ("cases=[Q1]", "condition.limits.turns=2")
    lab.run("release=v1", *words)
    as_first_release(lab)
    server.script = "FINAL ANSWER: 10"
    assert lab.plan("replay=v1", *words).replay_whole == 0
    assert lab.run("replay=v1", *words).results[0].value() == 1


@pytest.mark.parametrize("model", ["sonnet-5-5", "openai"])
def test_a_trial_goes_on_from_its_last_paid_reply(lab, server, model):
    write = Reply(calls=(("bash", {"command": "echo kept > file; date +%N"}),), thinking="Hmm.")
    server.script = in_order(
        write,
        http_error(413, "Request Entity Too Large"),
        use("bash", command="cat file"),
        "FINAL ANSWER: 10",
    )
    words = ("cases=[Q1]", f"model={model}")
    assert lab.run(*words).results[0].status == "error"
    run = lab.run(*words)
    outcome = run.results[0].records[0].outcome
    assert server.requests[2].body == server.requests[1].body
    assert server.requests[3].tool_results[-1] == "kept\n"
    assert (outcome.turns, outcome.usage.usd) == (3, pytest.approx(1.5 * run.spent_usd))
    assert ["another output" in step.text for step in outcome.transcript if step.kind == "note"] == [True]


def test_thinking_that_another_account_signed_starts_the_trial_afresh(lab, server):
    first = Reply(calls=(("bash", {"command": "true"}),), thinking="Hmm.")
    server.script = in_order(
        first, http_error(413), http_error(400, "Invalid `signature` in `thinking` block"), "FINAL ANSWER: 10"
    )
    lab.run("cases=[Q1]")
    assert lab.run("cases=[Q1]").results[0].value() == 1
    assert [each.turn for each in server.requests] == [0, 1, 1, 0]


@pytest.mark.slow
def test_time_spent_stopped_is_not_the_agents(lab, server):
    server.script = in_order(use("bash", command="sleep 0.5"), "FINAL ANSWER: 10")
    words = (
        "model=sonnet-5-5",
        "condition=release",
        "condition.limits.seconds=2.5",
        "cases=[Q1]",
        "tracking=off",
    )
    process = lab.shell.start("leadline", "run", *words, "max_usd=1", "--json")
    server.wait_for(1)
    process.send_signal(signal.SIGSTOP)
    time.sleep(3.5)
    process.send_signal(signal.SIGCONT)
    (cell,) = json.loads(process.communicate(timeout=60)[0])[0]["cells"]
    assert (cell["accuracy"], cell["limits"]) == (1, 0)


@pytest.mark.slow
def test_redo_runs_again_those_at_a_limit_and_keeps_the_earlier_attempts(lab, server):
    server.script = lambda request: (
        Reply("Let me", stop="max_tokens") if asked(request) == 1 else knows(request)
    )
    assert lab.run().cells[0].counts["out_of_tokens"] == 1
    server.script = knows
    assert (lab.plan().run, lab.plan("redo=limit").run) == (0, 1)
    (cell,) = lab.run("redo=limit").cells
    assert (
        cell.scores["correct"].value,
        cell.counts["redone"],
        cell.counts["limits"],
        len(server.requests),
    ) == (1, 1, 0, 6)
    assert (
        "1 redone; the earlier attempts are kept"
        in leadline.write_report(project=lab.folder).page.read_text()
    )


def test_an_allowed_host_that_is_down_is_not_the_agents_fault(lab, server):
    server.script = in_order(
        use("bash", command=f"curl -s --noproxy '' http://{CLOSED}/"), "FINAL ANSWER: NOT AVAILABLE"
    )
    (result,) = lab.run("cases=[Q1]", f"condition.network={{allow:['{CLOSED}'],as_of:today}}").results
    assert (result.status, "could be reached" in result.records[0].outcome.reason) == ("error", True)
