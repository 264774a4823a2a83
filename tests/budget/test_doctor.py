import pytest

import leadline
from leadline.core.running.budget import lifetime_spend
from leadline.core.storage.project import Project
from tests.support.scripted import Reply, http_error

SUBJECTS = ("key", "tools", "thinking", "caching", "price")
PRICE = ("model.price.input=2", "model.price.output=10")


def reads_the_gauge(request):
    if request.turn:
        return Reply(f"It reads {request.tool_results[-1]}.", cache_read_tokens=5000)
    return Reply(calls=((request.tools[0], {"number": 211}),), thinking="211 is prime.")


@pytest.fixture
def doctor(lab):
    lab.ask(1)
    return lambda *words: {each.subject: each for each in leadline.doctor(*words, project=lab.folder)}


def states(found):
    return [found[subject].state for subject in SUBJECTS if subject in found]


@pytest.mark.parametrize("model", ["sonnet-5-5", "openai"])
def test_one_exchange_says_what_works_and_enters_the_ledger(doctor, lab, server, model):
    server.script = reads_the_gauge
    found = doctor(f"model={model}", *PRICE, "max_usd=0.1")
    assert states(found) == ["ok"] * 5 and len(server.requests) == 2, found
    store = Project.find(lab.folder).store
    spend = lifetime_spend(store.ledgers)
    assert spend.usd > 0 and found["price"].detail.startswith(f"${spend.usd:.4f} for 5,200 tokens in and 40")
    assert not store.keys()


def test_nothing_is_bought_unasked_or_past_the_cap(doctor, server, monkeypatch):
    monkeypatch.setenv("LEADLINE_MAX_USD", "5")
    assert not states(doctor("model=sonnet-5-5"))
    for cap in ("0", "0.001"):
        refusal = doctor("model=sonnet-5-5", f"max_usd={cap}")["model sonnet-5-5"]
        assert refusal.state == "FAIL" and not server.requests
    with pytest.raises(leadline.InputError, match="Name it"):
        doctor("max_usd=1")
    server.script = reads_the_gauge
    assert states(doctor("model=sonnet-5-5", refusal.detail.split()[-1].rstrip("."))) == ["ok"] * 5


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (http_error(401), ["FAIL"]),
        ("I have no tools.", ["ok", "FAIL", "note", "note", "ok"]),
        (
            lambda request: "7" if request.turn else reads_the_gauge(request),
            ["ok", "FAIL", "ok", "note", "ok"],
        ),
    ],
)
def test_each_failure_is_named(doctor, server, script, expected):
    server.script = script
    assert states(doctor("model=sonnet-5-5", "max_usd=1")) == expected
