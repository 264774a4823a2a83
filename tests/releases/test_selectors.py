import json

import pytest

import leadline
from leadline import InputError
from leadline.core.records import Outcome, Step
from leadline.operations.config.request import Request
from leadline.report.comparison import comparison_tables
from leadline.studies.readiness.explain.explanations import Flip
from leadline.studies.readiness.explain.reads import Reads
from tests.releases.test_explain import releases
from tests.releases.test_history import commit_scores
from tests.support import needs

SECRET = "How many eggs hide at the secret station?"


@pytest.fixture
def labelled(team):
    team.ask(
        Q1={"tier": "hard", "tags": {"year": 2020}},
        Q2={"tier": "hard", "tags": ["units"]},
        Q3={"tier": "007", "tags": {"year": 2021, "units": False}},
        Q4={"tier": "hard", "held_out": True, "text": SECRET, "tags": ["secret-station"]},
    )
    return team


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("tier=hard", "Q1 Q2 Q4"),
        ("tier=hard,007", "Q1 Q2 Q3 Q4"),
        ("tier=[007]", "Q3"),
        ("tag=units", "Q2"),
        ("tag=year", "Q1 Q3"),
        ("tag=year=2020,units", "Q1 Q2"),
        ("held_out=True", "Q4"),
        ("tier=hard held_out=false cases=[Q2,Q3,Q4]", "Q2"),
    ],
)
def test_a_case_needs_one_value_of_every_selector(labelled, words, ids):
    assert labelled.select(*words.split()).options.cases == tuple(ids.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tier=hard,hrad", "no case with tier=hrad. Choose from 007, .*hard"),
        ("tag=unit", "Choose from units, units=false, units=true, year, year=2020 and year=2021.$"),
        ("held_out=maybe", "Choose from false and true"),
        ("tier=", "no case with tier=. Choose"),
        ("tier=007 held_out=true", "both tier=007 and held_out=true"),
        ("tier=hard cases=[Q1,Q99]", "no case 'Q99'"),
    ],
)
def test_a_selector_that_matches_nothing_is_refused(labelled, words, message):
    with pytest.raises(InputError, match=message):
        labelled.select(*words.split())


@pytest.mark.parametrize("word", ["tier=a,b", "tag=year=2020", "tag=['a b',c]", "tier=Simpson's index"])
def test_a_launched_job_gets_the_same_selector(word):
    request, key = Request.parse([word]), word.partition("=")[0]
    (job,) = request.jobs()
    assert Request.parse(job.for_hydra()).values(key) == request.values(key)


@pytest.mark.slow
def test_stored_trials_revisions_and_history_select_alike_and_keep_held_out_values_in(labelled):
    needs.program("bwrap")
    team = labelled
    commit_scores(team)
    team.add("v2", s1=11, s4=987654)
    team.decide("defect", "v2")
    commit_scores(team)
    for sides in (("HEAD~1", "HEAD"), ("release=v1", "release=v2"), ("HEAD~1", "workspace")):
        assert team.change(*sides, "tier=hard")[:2] == (1, pytest.approx(1 / 3))
        assert team.change(*sides, "tag=units")[:2] == (1, 1)
        for command in (leadline.compare, leadline.explain):
            shown = json.dumps(command(*sides, "held_out=true", project=team.folder).to_json())
            assert "987654" not in shown
            assert SECRET not in shown
        with pytest.raises(InputError, match="Choose from"):
            team.change(*sides, "tier=hrad")
    assert team.history("held_out=true") == [("v1", 1), ("v2", 0)]
    rows = leadline.load_results("held_out=true", project=team.folder)
    assert set(rows["case"]) == {"Q4"}
    assert rows[["answer", "reference"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("sql", "is_touched"),
    [
        ("select max(Depth) from casts", True),
        ("select count(*) from deep", True),
        ("from casts limit 1", True),
        ("select count(*) from casts join sites using (depth)", True),
        ("select count(*) from main.tows", True),
        ("select max(depth) from query_table('casts')", True),
        ("select Deepest()", True),
        ("select count(*) from casts", False),
        ("select max(heat) from casts where site = 'depth' -- tows", False),
        ("select max(depth) from sites", False),
    ],
)
def test_a_query_is_touched_by_the_columns_and_rows_that_it_reads(tmp_path, sql, is_touched):
    base = """CREATE TABLE casts AS SELECT i AS id, 's' || i AS site, i * 2 AS depth, i + 5 AS heat
            FROM range(20) t(i);
        CREATE TABLE sites AS SELECT 1 AS depth; CREATE TABLE tows AS FROM range(9) t(n);
        CREATE VIEW deep AS SELECT id FROM casts WHERE depth > 5;
        CREATE MACRO deepest() AS (SELECT max(depth) FROM casts)"""
    change = "UPDATE casts SET depth = 99 WHERE id = 3; DELETE FROM tows WHERE n = 1"
    with releases(tmp_path, base, change) as pair:
        assert Reads.of([sql], pair.views, pair.macros()).any_of(pair.changes.values()) == is_touched


LISTING, ASKED = "SHOW TABLES", "SELECT sum(eggs) FROM tows"


@pytest.mark.parametrize(
    ("before", "after", "blamed"),
    [
        ({LISTING: "tows", ASKED: "1"}, {LISTING: "tows nets", ASKED: "2"}, 2),
        ({LISTING: "tows", ASKED: "1"}, {LISTING: "tows nets", ASKED: "1"}, None),
        ({LISTING: "tows", ASKED: "1"}, {LISTING: "tows_2", ASKED: "error"}, 1),
        ({"DESCRIBE tows": "eggs", ASKED: "1"}, {"DESCRIBE tows": "eggs net", ASKED: "2"}, 2),
        ({"DESCRIBE tows": "eggs", ASKED: "1"}, {"DESCRIBE tows": "n_eggs", ASKED: "error"}, 1),
        ({ASKED: "1"}, {LISTING: "tows", "SELECT eggs FROM nets": "7", f"{ASKED} LIMIT 1": "2"}, 3),
        ({LISTING: "tows", ASKED: "1"}, {LISTING: "tows nets", "SELECT count(*) FROM nets": "7"}, 2),
        ({"t = read('tows')": "a", "t.eggs.sum()": "1"}, {"t = read('tows')": "b", "t.eggs.sum()": "2"}, 2),
        ({ASKED: "1"}, {}, 1),
    ],
)
def test_a_flip_is_traced_to_a_call_that_bears_on_the_question(before, after, blamed):
    def outcome(calls):
        steps = (
            Step(kind="tool", tool="t", arguments={"code": code}, text=out) for code, out in calls.items()
        )
        return Outcome(status="finished", transcript=tuple(steps))

    assert Flip.between("cell", "Q1", 1, outcome(before), outcome(after), Reads.of([ASKED])).call == blamed


@pytest.mark.slow
def test_compare_gives_a_verdict_on_the_questions_that_read_what_changed(team):
    needs.program("bwrap")
    counting = {"sql": "select count(distinct station) from tows"}
    team.ask(Q4={"held_out": True}, **{f"Q{n}": counting | {"text": f"Stations, {n}?"} for n in range(5, 9)})
    commit_scores(team)
    team.add("v2", s1=11)
    team.decide("defect", "v2")
    commit_scores(team)
    for sides in (("release=v1", "release=v2"), ("HEAD~1", "HEAD")):
        found = leadline.compare_runs(*sides, project=team.folder)
        assert found["touched"] == ["(held out)", "Q1", "Q2", "Q3"]
        (cell,) = found["cells"]
        touched = cell["touched_scores"]["correct"]
        assert (touched["cases"], touched["after"], touched["verdict"]) == (4, 0.75, "lower")
        assert cell["scores"]["correct"]["after"] == 0.875
    shown = team.shell.leadline("compare", "HEAD~1", "HEAD").output
    assert "reads something that changed" in shown
    assert leadline.compare("HEAD", "release=v2", project=team.folder).touched is None
    assert leadline.compare("HEAD~1", "HEAD", "cases=[Q5]", project=team.folder).touched == []


def test_an_undecided_verdict_is_explained_once(team):
    commit_scores(team)
    team.add("v2", s1=11)
    team.shell.leadline("run", "tracking=off")
    shown = team.shell.leadline("compare", "release=v1", "release=v2").output
    assert shown.count("The verdict is undecided") == 1


def test_two_releases_are_compared_once_for_all_commands(team, monkeypatch):
    commit_scores(team)
    team.add("v2", s1=11)
    commit_scores(team)
    first = leadline.compare("release=v1", "release=v2", project=team.folder).touched
    monkeypatch.delattr("leadline.studies.readiness.tracing.opened")
    assert first and leadline.compare("release=v1", "release=v2", project=team.folder).touched == first


def test_a_trial_of_an_earlier_release_is_shown_with_its_mark_and_compared_once(team):
    needs.program("bwrap")
    words = ("model=oracle", "condition=release", "cases=[Q1,Q2]", "tracking=off")
    leadline.run(*words, project=team.folder)
    trial = leadline.load_results(project=team.folder)["trial"][0]
    team.add("v2", s1=11)
    team.decide("defect", "v2")
    leadline.run(*words, project=team.folder)
    assert leadline.show(trial, project=team.folder).result.value() == 1
    assert leadline.show(trial, "release=v2", project=team.folder).result is None
    tables = comparison_tables(leadline.compare("release=v1", "release=v2", project=team.folder))
    captions = [each.caption for each in tables]
    assert "Every question's reference reads something that changed" in captions
    assert "Cases that flipped, as means over repeats" in captions
