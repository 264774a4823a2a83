from concurrent.futures import ThreadPoolExecutor

import pytest

from leadline.core.errors import BudgetSpent
from leadline.core.plans import look_up
from leadline.core.running.budget import Ledger, Spend, lifetime_spend
from leadline.core.running.workspace import cut
from leadline.core.storage.store import Store
from tests.support.toy import Doubler, run_cell, toy_cell, toy_study


def test_a_call_is_unsettled_until_its_whole_bill_is_known(tmp_path):
    ledger = Ledger(Ledger.new_path(tmp_path), 1)
    whole, partial, _killed = (ledger.enter("key") for _ in range(3))
    ledger.settle(whole, 0.25)
    ledger.settle(partial, 0.5, final=False)
    assert lifetime_spend(tmp_path) == Spend(0.75, unsettled_calls=2)


def test_jobs_share_one_budget_even_past_a_torn_line(tmp_path):
    path = Ledger.new_path(tmp_path)
    one, other = Ledger(path, 1), Ledger(path, 1)
    call = one.enter("key")
    with path.open("ab") as file:
        file.write(b'{"format": 1, "call": "to')
    one.settle(call, 1)
    with pytest.raises(BudgetSpent):
        other.enter("key")


@pytest.mark.parametrize("concurrency", [1, 4])
def test_an_agent_with_no_worst_case_is_held_by_what_its_trials_have_cost(tmp_path, concurrency):
    study, cell = toy_study(tmp_path, size=30), toy_cell(Doubler(usd=1))
    runner = run_cell(study, cell, max_usd=4.5, concurrency=concurrency)
    assert runner.bench.ledger.spend().usd == runner.progress.done == 4
    assert "limit" not in {result.status for result in look_up(study, cell)}
    assert run_cell(study, cell).progress.done == 30 - runner.progress.done


def test_runners_on_one_store_never_run_the_same_key(tmp_path):
    study, cell = toy_study(tmp_path, size=40), toy_cell(Doubler(usd=1))
    with ThreadPoolExecutor(3) as pool:
        runners = list(pool.map(lambda _: run_cell(study, cell), range(3)))
    assert sum(runner.progress.done for runner in runners) == 40
    assert lifetime_spend(study.project.store.ledgers) == Spend(40)


def test_long_output_is_cut_and_says_so():
    assert cut("abc", 3) == "abc"
    assert cut("a" * 50 + "z" * 50, 4) == "aa\n[output cut: 96 of 100 characters left out]\nzz"


def test_each_opened_ledger_has_its_own_budget_and_counts_towards_the_store(tmp_path):
    store = Store(tmp_path / "store")
    first, second = Ledger.open(store, 1), Ledger.open(store, 1)
    first.settle(first.enter("key"), 1.0)
    second.settle(second.enter("key"), 0.5)
    with pytest.raises(BudgetSpent):
        first.enter("key")
    assert lifetime_spend(store.ledgers).usd == 1.5
