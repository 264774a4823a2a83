import pytest

import leadline
from leadline.core.storage.project import Project
from tests.support.scripted import http_error, use
from tests.support.small_study import knows

# A reply is 100 tokens in and 20 out: $2 at the mistyped price, and $0.0002 at the right one.
MISTYPED = ("model.price.input=20000", "model.price.output=0", "model.retries=0")
MENDED = ("model.price.input=2", "model.price.output=0", "model.retries=0")


def looks_twice(request):
    return use("bash", command=f"echo {request.turn}") if request.turn < 2 else knows(request)


def shown(lab):
    rows = leadline.load_results(project=lab.folder).to_dict("records")
    return [(row["status"], round(row["cost_usd"], 6)) for row in rows]


@pytest.fixture
def cut_off(lab, server):
    lab.ask(2)
    server.script = looks_twice
    lab.run(*MISTYPED, max_usd=10_000)
    assert shown(lab) == [("limit", 4), ("limit", 4)]
    server.requests.clear()
    return lab


def test_trials_that_a_mistyped_price_cut_off_go_on_from_their_last_reply(cut_off, server):
    root = Project.find(cut_off.folder).store.root
    before = {path: path.read_bytes() for path in root.glob("trials/*/*/*.jsonl")}
    assert cut_off.plan(*MENDED).run == 2 and shown(cut_off) == [("limit", 4), ("limit", 4)]
    run = cut_off.run(*MENDED)
    assert [request.turn for request in server.requests] == [2, 2]
    assert [result.value() for result in run.results] == [1, 1]
    assert run.spent_usd == pytest.approx(0.0004)
    assert shown(cut_off) == [("finished", 0.0006)] * 2
    assert all(path.read_bytes() == content for path, content in before.items())
    files = set(root.glob("trials/*/*/*"))
    assert cut_off.run(*MENDED, max_usd=0).ok and set(root.glob("trials/*/*/*")) == files


def test_they_are_not_scored_while_they_wait_and_survive_an_error(cut_off, server):
    with pytest.raises(leadline.InputError, match="2 trials would cost money"):
        cut_off.run(*MENDED, max_usd=0)
    assert shown(cut_off) == [("error", 0.0004)] * 2
    server.script = http_error(500)
    assert not cut_off.run(*MENDED).ok
    server.script = looks_twice
    assert cut_off.run(*MENDED).ok
    assert {request.turn for request in server.requests} == {2}


def test_a_trial_that_is_over_the_limit_at_either_price_stays_there(cut_off, server):
    assert cut_off.run("model.price.input=16000", "model.price.output=0", max_usd=0).ok
    assert shown(cut_off) == [("limit", 3.2)] * 2 and not server.requests


def test_finished_trials_follow_the_price_of_the_last_run_for_free(lab, server):
    lab.ask(1)
    server.script = knows
    lab.run(*MISTYPED, max_usd=10_000)
    for price, usd in ((MENDED, 0.0002), (("model.price=0",), 0), (MISTYPED, 2)):
        (cell,) = lab.run(*price, max_usd=0).cells
        assert cell.total("cost_usd") == pytest.approx(usd) and shown(lab) == [("finished", usd)]
    assert len(server.requests) == 1
    store = Project.find(lab.folder).store
    assert [len(store.results(key)) for key in store.keys()] == [1]  # noqa: SIM118


def test_an_unfinished_trial_resumes_at_the_mended_price(lab, server):
    lab.ask(1)
    server.script = lambda request: http_error(500) if request.turn else looks_twice(request)
    lab.run(*MISTYPED, max_usd=10_000)
    server.script = looks_twice
    lab.run(*MENDED)
    assert shown(lab) == [("finished", 0.0006)]
