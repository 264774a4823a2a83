import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import leadline as api
from leadline.core.running.budget import lifetime_spend
from leadline.core.storage.store import Store
from tests.support.scripted import Reply, http_error, use
from tests.support.small_study import MODEL, asked, knows, question, write_questions, write_release

RUN = ("run", *MODEL, "max_usd=5")
DEAR = {"input_tokens": 0, "output_tokens": 100_000}  # One dollar, at Sonnet's price.


def statuses(leadline):
    return Counter(row["status"] for row in leadline("results", "--json"))


def test_a_key_in_the_environment_starts_nothing(leadline, server):
    assert "5 trials would cost money, and max_usd is 0" in leadline("run", *MODEL, expect=2)
    assert not server.requests


def test_the_budget_never_comes_from_a_file(leadline, project, server, monkeypatch):
    monkeypatch.setenv("LEADLINE_MAX_USD", "1")
    leadline("run", *MODEL, "cases=[Q1]")
    project.edit("params.yaml", "studies", "max_usd: 5\nstudies")
    assert "max_usd is set in conf/ or params.yaml" in leadline("run", *MODEL, expect=2)
    assert len(server.requests) == 1


@pytest.mark.slow
def test_edits_to_the_questions_buy_only_what_the_agent_would_see_differently(leadline, project, server):
    leadline(*RUN)
    path = project.folder / "gold/main/questions.yml"
    questions = [question(n) for n in (5, 4, 3, 2, 1)]

    def bought():
        write_questions(path, questions)
        plan, before = leadline("plan", *MODEL, "--json"), len(server.requests)
        leadline(*RUN)
        assert len(server.requests) - before == plan["run"]
        return plan["run"], plan["rescored"], plan["cells"][0]["why"]

    assert bought() == (0, 0, {})
    questions[0]["text"] += " Count them all."
    assert bought() == (1, 0, {"the prompt changed": 1})
    questions[1]["sql"] = "select 41"
    assert bought() == (0, 1, {})
    assert [row["case"] for row in leadline("results", "--json") if not row["correct"]] == ["Q4"]
    questions[1]["tol"] = {"abs": 1}
    assert bought() == (0, 1, {})
    questions.append(question(6, sql="select 60"))
    assert bought() == (1, 0, {"never run": 1})
    assert [row["correct"] for row in leadline("results", "--json")] == [True] * 6


@pytest.mark.slow
def test_new_data_makes_only_its_own_trials_stale(leadline, project, server, bubblewrap):
    sweep = ("-m", "model=sonnet-5-5", "condition=closed,release")
    leadline("run", *sweep, "max_usd=5", "tracking=off")
    project.leadline("release", "add", "v2", write_release(project.folder / "v2", s9=1), "--replace")
    assert {row["condition"] for row in leadline("results", "--json")} == {"closed"}
    plan = leadline("plan", *sweep, "--json")
    assert [cell["why"] for cell in plan["cells"]] == [{}, {"the data changed": 5}]
    assert plan["likely_usd"] == pytest.approx(5 * (100 * 2 + 20 * 10) / 1e6)


def test_results_list_paid_trials_without_their_overrides_or_endpoint(leadline, server, monkeypatch):
    leadline(*RUN, "effort=low", "repeats=2", "cases=[Q2]", "condition.limits.turns=3")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    rows = leadline("results", "--json")
    assert list(rows[0])[:12] == [
        "study",
        "case",
        "model",
        "effort",
        "condition",
        "repeat",
        "status",
        "answer",
        "reference",
        "correct",
        "cost_usd",
        "seconds",
    ]
    assert [list(row.values())[:10] for row in rows] == [
        ["main", "Q2", "sonnet-5-5", "low", "closed", repeat, "finished", "20", 20, True] for repeat in (1, 2)
    ]
    assert leadline("results", "--json", "effort=high") == []


@pytest.mark.slow
def test_a_rate_limited_trial_is_tried_again_and_one_at_its_own_limit_is_not(leadline, server):
    def script(request):
        return {1: http_error(429), 2: use("bash", command="ls")}.get(asked(request)) or knows(request)

    server.script = script
    words = (*RUN, "condition.limits.turns=2", "model.backoff_seconds=0.001")
    assert "3 of 4 scored are right, which is 60-80% of the 5 planned; 1 error." in leadline(*words, expect=1)
    assert statuses(leadline) == {"error": 1, "limit": 1, "finished": 3}
    server.script, before = knows, len(server.requests)
    leadline(*words)
    assert [asked(request) for request in server.requests[before:]] == [1]
    assert [row["correct"] for row in leadline("results", "--json")] == [True, False, True, True, True]


def test_one_budget_covers_a_sweep_and_a_trial_that_it_cuts_off_is_an_error(leadline, server):
    server.script = lambda request: (
        Reply(calls=(("bash", {"command": "ls"}),), **DEAR) if not request.turn else knows(request)
    )
    sweep = ("run", "-m", "model=sonnet-5-5", "effort=low,high", "condition=closed", "condition.limits.usd=9")
    assert "max_usd=2.5 is spent" in leadline(
        *sweep, "max_usd=2.5", "concurrency=1", "tracking=off", expect=1
    )
    assert statuses(leadline) == {"finished": 1, "error": 1}
    assert len(server.requests) == 3


@pytest.mark.parametrize("status", [401, 404])
def test_a_refused_key_or_unknown_model_stops_the_whole_run(leadline, server, status):
    server.script = http_error(status)
    assert "The run stopped" in leadline(*RUN, "concurrency=1", expect=2)
    assert len(server.requests) == (2 if status == 401 else 1)  # A gateway is offered both headers.


def test_a_model_without_a_price_is_refused_until_it_has_one(leadline, server):
    assert "price" in leadline(*RUN, "model.id=claude-next", expect=2)
    assert not server.requests
    leadline(*RUN, "model.id=claude-next", "model.price.input=1000", "model.price.output=0", "cases=Q1")
    (row,) = leadline("results", "--json", "model=claude-next")
    assert row["cost_usd"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)]
)
@pytest.mark.slow
def test_a_stopped_run_keeps_its_work_and_resumes(leadline, project, server, stop, status):
    def script(request):
        if request.number < 3:
            return knows(request)
        return (
            Reply("So", fault="hang")
            if request.turn
            else Reply("Let me look.", calls=(("bash", {"command": "ls"}),))
        )

    server.script = script
    process = project.start("leadline", *RUN, "concurrency=1")
    server.wait_for(5)
    process.send_signal(stop)
    if stop != signal.SIGKILL:
        assert any("Waiting for 1 model call" in line for line in process.stderr)
        process.send_signal(stop)
    _, errors = process.communicate(timeout=120)
    assert process.returncode == status and "Traceback" not in errors
    store = Store(project.folder / ".leadline/store")
    assert statuses(leadline)["finished"] == 3
    (unfinished,) = [key for key in store.keys() if not store.result(key)]  # noqa: SIM118
    assert "Let me look." in leadline("show", "--full", unfinished[:8])
    assert lifetime_spend(store.ledgers).unsettled_calls == 1
    server.script = knows
    assert "2 done, 3 reused" in leadline(*RUN)
    assert sorted(request.turn for request in server.requests[5:]) == [0, 1]
    assert not list((store.root / "work").iterdir())


def test_two_runs_at_once_buy_each_trial_once(project, server):
    def run(_):
        return api.run(*MODEL, "repeats=8", "concurrency=2", max_usd=5, project=project.folder)

    server.script = lambda request: time.sleep(0.02) or knows(request)
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(run, range(2)))
    assert [sum(result.complete for result in each.results) for each in runs] == [40, 40]
    assert len(server.requests) == 40


@pytest.mark.slow
def test_two_processes_on_one_store_buy_each_trial_once(project, server):
    processes = [project.start("leadline", *RUN, "repeats=8", "concurrency=2") for _ in range(2)]
    assert [(process.communicate(timeout=300), process.returncode)[1] for process in processes] == [0, 0]
    assert len(server.requests) == 40


@pytest.mark.slow
def test_trials_that_releases_share_are_planned_once(leadline, server, bubblewrap):
    sweep = ("-m", "model=sonnet-5-5", "condition=closed,release", "release=v1,v2", "cases=[Q1,Q2]")
    plan = leadline("plan", *sweep, "--json")
    assert (plan["run"], plan["reused"]) == (6, 2)
    assert "6 trials would cost money" in leadline("run", *sweep, expect=2)
    leadline("run", *sweep, "max_usd=1", "tracking=off")
    assert len(server.requests) == 6
