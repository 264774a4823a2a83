import json
import shutil

import pytest

from leadline import InputError
from leadline.results.comparisons import Comparison
from leadline.results.scoresheets import ScoreSheet
from leadline.results.table import ResultsTable
from tests.support.needs import REPOSITORY

FIXTURE = REPOSITORY / "tests/fixtures/sheets-2"


def sheet(name, **changes):
    return ScoreSheet.parse(json.dumps(json.loads((FIXTURE / name).read_text()) | changes), name)


def verdict(before, after):
    return Comparison(*map(ResultsTable.from_sheet, (before, after))).pairs[0].scores["correct"].verdict


def test_stored_sheets_and_references_open_whole(team):
    for name in ("v1.json", "v2.json"):
        assert sheet(name).to_text() == (FIXTURE / name).read_text()
    assert verdict(sheet("v1.json"), sheet("v2.json")) == "lower"
    team.tables("v2", 1000)
    team.list_by_hand("v2")
    shutil.copy(FIXTURE / "references.yml", team.folder / "gold/main")
    assert team.moves()[0] == ("Q1", "v2", 10, 10_000, "defect")


def test_a_stored_decision_that_an_answer_went_opens_whole(team):
    team.tables("v2", s1="")
    team.list_by_hand("v2")
    shutil.copy(FIXTURE.with_name("unanswerable-1") / "references.yml", team.folder / "gold/main")
    assert team.moves() == [("Q1", "v2", 10, None, "grown")]
    assert [team.marks(each)["Q1"] for each in ("v1", "v2")] == [10, "NOT AVAILABLE"]


def test_sheets_of_format_1_are_undecided_where_references_moved():
    assert (
        verdict(*(sheet(name, format=1, cases={}, inputs={}) for name in ("v1.json", "v2.json")))
        == "undecided"
    )


def test_a_changed_gold_is_never_the_agents_gain():
    before = sheet("v1.json")
    rows = tuple(row.model_copy(update={"reference": {"table": "other"}}) for row in before.rows)
    assert verdict(before, before.model_copy(update={"rows": rows})) == "undecided"


def test_later_formats_ask_for_an_upgrade(team):
    with pytest.raises(InputError, match="Upgrade Leadline"):
        sheet("v1.json", format=4)
    (team.folder / "gold/main/references.yml").write_text("format: 2\nnew: key")
    with pytest.raises(InputError, match="Upgrade Leadline"):
        team.moves()
