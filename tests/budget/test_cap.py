import json
import random
import threading
import time
from collections import Counter

import pytest

from leadline.core.running.budget import Ledger
from tests.support.projects import Shell
from tests.support.scripted import Reply, http_error
from tests.support.small_study import asked, knows

NICKEL = {"input_tokens": 0, "output_tokens": 5000}
"""$0.05 at Sonnet's $10 for a million tokens."""


def in_ten_calls(request):
    if request.turn < 9:
        return Reply(calls=(("nothing", {}),), **NICKEL)
    return Reply(knows(request), **NICKEL)


def test_three_runs_finish_twelve_long_trials_and_buy_no_call_twice(lab, server):
    lab.ask(12)
    server.script, finished = in_ten_calls, []
    for _ in range(3):
        before, run = len(server.requests), lab.run("concurrency=12", max_usd=3)
        assert 0.05 * (len(server.requests) - before) == pytest.approx(run.spent_usd)
        assert run.spent_usd <= 3
        finished.append(run.cells[0].counts["scored"])
        if run.left:
            assert f"{12 - finished[-1]} trials left, for about ${0.5 * (12 - finished[-1]):.2f}" in str(
                run.left
            )
    assert finished == [5, 10, 12]
    assert set(Counter((asked(each), each.turn) for each in server.requests).values()) == {1}


def test_the_last_line_says_which_max_usd_would_buy_one_call(lab, server):
    words = ("run", "model=sonnet-5-5", "condition=closed", "tracking=off")
    last = lab.shell.leadline(*words, "max_usd=0.1", expect=1).stdout.splitlines()[-1]
    assert ("needs max_usd=0.36" in last, "5 trials left" in last, server.requests) == (True, True, [])
    assert lab.run("condition=closed", max_usd=0.36).cells[0].counts["scored"]


def test_a_short_budget_buys_whole_pairs_across_models_and_releases(lab, server):
    lab.ask(12, s1=11)
    server.script = lambda request: Reply(knows(request), **NICKEL)
    words = ("model=sonnet-5-5,opus-5-5", "release=v1,v2")
    lab.run(*words, "cases=[Q1]")
    run = lab.run(*words, max_usd=2)
    done = [{each.case.id for each in cell if each.complete} for one in run.evaluations for cell in one.cells]
    assert 2 < len(done[0]) < 12
    assert done == [done[0]] * 4


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_the_cap_holds_by_the_servers_own_count(lab, server, seed):
    chance = random.Random(seed)
    prices, longest = (chance.uniform(1, 30), chance.uniform(5, 100)), chance.choice([500, 4000, 32_000])
    cap = round(chance.uniform(1.2, 15) * (longest * prices[1] + 6000 * prices[0]) / 1e6, 4)
    billed = Counter()

    def provider(request):
        own = random.Random(f"{seed}/{request.number}")
        tokens = (
            own.randint(1, len(json.dumps(request.body, separators=(",", ":")))),
            own.choice([longest, own.randint(1, longest)]),
        )
        billed[request.headers["authorization"].removeprefix("Bearer ")] += (
            tokens[0] * prices[0] + tokens[1] * prices[1]
        ) / 1e6
        time.sleep(own.uniform(0, 0.05))
        calls = (("nothing", {"text": "x" * own.randint(0, 2000)}),) if own.random() < 0.6 else ()
        fault = own.choice([None] * 8 + ["cut", "reset"])
        return Reply(knows(request), calls, input_tokens=tokens[0], output_tokens=tokens[1], fault=fault)

    lab.ask(60)
    server.script = provider
    words = [
        f"model.price.input={prices[0]}",
        f"model.price.output={prices[1]}",
        f"model.max_tokens={longest}",
    ]
    words += [
        "model=sonnet-5-5",
        "condition=closed",
        "tracking=off",
        "model.backoff_seconds=0.01",
        f"max_usd={cap}",
    ]
    words += [f"condition.limits.usd={cap / 20}", f"concurrency={chance.choice([1, 8, 64])}"]
    for run in range(3):
        seen, process = (
            len(server.requests),
            lab.shell.start("leadline", "run", *words, ANTHROPIC_API_KEY=f"key-of-run-{run}"),
        )
        last = seen + chance.choice([chance.randint(1, 6), 10**6])
        while process.poll() is None and len(server.requests) < last:
            time.sleep(0.005)
        process.kill()
        process.communicate()
    assert billed
    assert max(billed.values()) <= cap


def test_a_call_waits_for_a_live_reservation_and_not_for_a_dead_one(tmp_path):
    path = Ledger.new_path(tmp_path)
    one, other = Ledger(path, 1), Ledger(path, 1)
    first = one.enter("a", 0.6)
    threading.Timer(0.2, one.settle, (first, 0.1)).start()
    other.enter("b", 0.6)
    assert other.spend().usd == 0.1
    del other
    with pytest.raises(Exception, match=r"needs max_usd=1\.3"):
        one.enter("c", 0.6)


@pytest.mark.slow
@pytest.mark.parametrize("window", [6, pytest.param(60, marks=pytest.mark.opt_in)])
def test_a_rate_limit_slows_the_run_and_fails_no_trial(lab, server, window):
    """Fifty calls a window. The backoff and the time limit shrink with the window."""
    lab.ask(16)
    passed, lock = [], threading.Lock()

    def limited(request):
        with lock:
            if sum(each > time.monotonic() - window for each in passed) >= 50:
                return http_error(429, retry_after=None)
            passed.append(time.monotonic())
        return in_ten_calls(request)

    server.script = limited
    run = lab.run(
        f"model.backoff_seconds={window / 120}", "model.retries=2", f"condition.limits.seconds={window}"
    )
    assert {each.status for each in run.results} == {"finished"}
    assert len(passed) == 160 < len(server.requests) < 320


@pytest.mark.slow
def test_one_cap_covers_a_whole_dvc_repro(tmp_path, server):
    Shell(tmp_path).leadline("init", "p")
    shell = Shell(tmp_path / "p")
    study = (shell.folder / "conf/study/climate.yaml").read_text()
    entry = "{models: [{model: sonnet-5-5}], conditions: [closed], earlier: [], subject: %s}"
    for name in "abc":
        (shell.folder / f"conf/study/{name}.yaml").write_text(study)
    (shell.folder / "params.yaml").write_text(
        "studies:\n" + "".join(f"  {name}: {entry % name}\n" for name in "abc")
    )
    server.script = Reply("FINAL ANSWER: 1", input_tokens=0, output_tokens=2000)
    shell.run("dvc", "repro", expect=None, LEADLINE_MAX_USD="1")
    assert 24 < len(server.requests) <= 1 / 0.02
    shell.run("dvc", "repro", LEADLINE_MAX_USD="1.5")
    assert len(server.requests) == 72
