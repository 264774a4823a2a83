import pytest

from tests.support.small_study import MODEL


def test_an_aim_is_priced_from_stored_trials(leadline, server):
    aimed = ("plan", *MODEL, "--aim", "broken=2")
    assert leadline(*aimed, "--json")["cells"][0]["ways"][0]["likely_usd"] is None
    leadline("run", *MODEL, "max_usd=5")
    costs = [row["cost_usd"] for row in leadline("results", *MODEL, "--json")]
    ways = leadline(*aimed, "--json")["cells"][0]["ways"]
    assert {way["name"] for way in ways} == {"one repeat and confirm", "more repeats"}
    for way in ways:
        assert way["likely_usd"] == pytest.approx(way["trials"] * sum(costs) / len(costs))
    assert "one repeat and confirm" in leadline(*aimed)
    assert "out of reach" in leadline("plan", *MODEL, "--aim", "broken=99")
    assert len(server.requests) == len(costs)


@pytest.mark.parametrize("aim", ["10", "points=0", "points=101", "broken=1.5", "gain=3"])
def test_a_bad_aim_is_refused(leadline, aim):
    assert "Give points=N" in leadline("plan", "--aim", aim, expect=2)
