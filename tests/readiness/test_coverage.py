"""What questions leave untested, on small releases whose gaps can be worked out by hand."""

import json
from contextlib import closing

import duckdb
import pytest
from click.testing import CliRunner

import leadline
from leadline.cli.coverage import coverage_command
from leadline.core.errors import InputError
from leadline.core.hashing import hash_file
from leadline.studies.readiness.coverage.choosing import gap_filling_drafts
from leadline.studies.readiness.coverage.gaps import Count, measure
from leadline.studies.readiness.coverage.noticing import BreakableRelease
from tests.support.projects import plain_project
from tests.support.small_study import study_on

RELEASE = """
    CREATE SCHEMA "the lab";
    CREATE TABLE sites (site VARCHAR PRIMARY KEY);
    INSERT INTO sites VALUES ('north');
    CREATE TABLE weather (site VARCHAR REFERENCES sites, date DATE, rain_mm DOUBLE, "wind 'speed" DOUBLE);
    INSERT INTO weather
        SELECT 'north', DATE '2001-01-15' + to_months(n::INT), 50.5 + n * 7 % 31, 1.25 + n * 5 % 13
        FROM range(48) AS months(n);
    CREATE TABLE "the lab".cores AS
        SELECT ['clay', 'sand'][1 + n % 2] AS soil, 10.5 + n * 7 % 11 AS carbon FROM range(20) AS cores(n);
    CREATE VIEW wet AS SELECT year(date) AS year, rain_mm AS rain FROM weather;
    CREATE MACRO rain_in(wanted) AS (SELECT avg(rain) FROM wet WHERE year = wanted)"""


def asking(name, sql, tol=0.001, **more):
    return {"id": name, "kind": "number", "text": f"What is {name}?", "sql": sql, "tol": {"abs": tol}} | more


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    path = tmp_path_factory.mktemp("coverage") / "weather.duckdb"
    with duckdb.connect(path) as database:
        database.execute(RELEASE)
    return path


def gaps_of(coverage):
    return {(each.table, each.column): each for each in coverage.gaps}


def test_a_question_notices_its_own_year_and_column_through_views_and_macros(tmp_path, release, monkeypatch):
    study = study_on(tmp_path, release, [asking("rain", "SELECT rain_in(2002)")])
    before, runs, notices = hash_file(study.sources.database("v2")), [], BreakableRelease.notices
    monkeypatch.setattr(BreakableRelease, "notices", lambda *args: runs.append(args[2]) or notices(*args))

    gaps = gaps_of(measure(study, 0, 10))

    others = ["2001", "2003", "2004"]
    assert gaps["weather", "rain_mm"].missed == dict.fromkeys(
        ["wrong_unit", "sentinel", "swapped_columns"], others
    )
    assert gaps["weather", None].missed == {
        "duplicated_rows": [None, "2001", "2002", "2003", "2004"],
        "lost_rows": others,
    }
    wind, carbon = gaps["weather", "wind 'speed"], gaps["the lab.cores", "carbon"]
    assert (wind.questions, wind.whole, wind.sliced, wind.size) == (0, Count(2, 0), Count(8, 0), 48)
    assert carbon.missed["wrong_unit"] == [None, "clay", "sand"]
    assert [each.size for each in gaps.values()] == sorted(
        (each.size for each in gaps.values()), reverse=True
    )
    assert {(each.target.table.name, each.target.column) for each in runs} == {
        ("weather", column) for column in (None, "date", "rain_mm")
    }
    assert hash_file(study.sources.database("v2")) == before


@pytest.mark.parametrize(("tolerance", "noticed"), [(11, 4), (12, 0)])
def test_a_move_counts_only_beyond_the_tolerance(tmp_path, release, tolerance, noticed):
    study = study_on(tmp_path, release, [asking("rows", "SELECT count(*) FROM main.weather", tolerance)])

    assert measure(study, 0, 10).kinds["lost_rows"]["sliced"].noticed == noticed  # A year has 12 rows.


def test_an_unanswerable_question_notices_rows_that_move_into_its_gap(tmp_path, release):
    questions = [
        {
            "id": "none",
            "kind": "none",
            "text": "What fell?",
            "sql": "SELECT count(*) FROM weather WHERE day(date) <> 15",
        },
        {"id": "published", "kind": "number", "text": "How deep?", "answer": "3"},
    ]

    found = measure(study_on(tmp_path, release, questions), 0, 10)

    assert found.kinds["shifted_dates"] == {"whole": Count(1, 1), "sliced": Count(4, 4)}
    assert (found.questions, found.not_run, found.whole.noticed, found.sliced.noticed) == (1, 1, 1, 4)


def test_the_command_samples_by_seed_and_says_so(tmp_path, release, monkeypatch):
    study_on(tmp_path, release, [asking("carbon", 'SELECT sum(carbon) FROM "the lab".cores')])
    monkeypatch.chdir(tmp_path / "lab")

    first, again, other = (leadline.question_coverage(slices=2, seed=seed) for seed in (1, 1, 2))
    shown = CliRunner().invoke(coverage_command, ["--slices", "2", "--seed", "1"]).output

    assert first == again and first.gaps != other.gaps
    assert json.loads(json.dumps(first.to_json()))["kinds"]["wrong_unit"]["sliced"] == {
        "planted": 6,
        "noticed": 2,
    }
    assert "Up to 2 were sampled for each defect and column, with seed 1" in shown
    assert "wind 'speed" in shown and "carbon" not in shown
    with pytest.raises(InputError, match="--slices"):
        leadline.question_coverage(slices=-1)


def test_a_held_out_question_shows_nothing_of_what_it_reads_unless_asked(tmp_path, release, monkeypatch):
    (tmp_path / "empty.yml").write_text("questions: []")
    study_on(tmp_path / "none", release, tmp_path / "empty.yml")
    study_on(tmp_path, release, [asking("secret", "SELECT rain_in(2002)", held_out=True)])
    monkeypatch.chdir(tmp_path / "lab")

    shown, hidden, revealed = (
        CliRunner().invoke(coverage_command, flags).output
        for flags in ([], ["--json"], ["--json", "--held-out"])
    )

    unread = leadline.question_coverage(project=tmp_path / "none" / "lab").to_json()
    assert json.loads(hidden) == unread | {"held_out": 1}
    assert "1 held-out question, which --held-out counts" in shown and "secret" not in shown
    assert json.loads(revealed)["kinds"]["wrong_unit"]["sliced"]["noticed"] == 1


def test_coverage_is_unknown_and_not_zero_where_no_reference_is_sql(tmp_path, release):
    (tmp_path / "rain.py").write_text("print(3)")
    study = study_on(tmp_path, release, [{"id": "rain", "kind": "number", "text": "?", "python": "rain.py"}])

    with pytest.raises(InputError, match="No question has SQL"):
        measure(study, 0, 5)


def yearly(column):
    sql = f"SELECT sum({column}) FROM weather WHERE year(date) = {{}}"
    return [asking(f"sum{year}", sql.format(year)) for year in range(2001, 2005)]


@pytest.mark.parametrize(("asked", "gap"), [("rain_mm", "wind 'speed"), ('"wind \'speed"', "rain_mm")])
def test_the_first_draft_goes_to_the_largest_gap(tmp_path, release, asked, gap):
    study = study_on(tmp_path, release, yearly(asked))

    with closing(gap_filling_drafts(study, 4, 0, earlier=[], taken=())) as drafts:
        assert next(drafts).group.endswith(f":weather.{gap}")


@pytest.mark.slow
def test_drafts_repeat_for_a_seed_and_go_on_from_those_that_wait(tmp_path, release):
    def drafted(folder):
        return leadline.draft_questions(count=2, project=tmp_path / folder / "lab").drafts

    for folder in ("one", "other"):
        study_on(tmp_path / folder, release, yearly("rain_mm"))

    first, again, further = drafted("one"), drafted("other"), drafted("one")

    assert first == again
    assert further and {each.id for each in first}.isdisjoint(each.id for each in further)


@pytest.mark.slow
def test_250_drafts_on_climate_notice_every_whole_defect_and_most_in_one_year(tmp_path):
    project = plain_project(tmp_path).folder
    (project / "gold/climate/questions.yml").write_text("questions: []\n")

    done = leadline.draft_questions("study=climate", count=250, accept=True, project=project)
    found = leadline.question_coverage("study=climate", slices=30, seed=101, project=project)

    assert found.questions == 250 and len({each.group for each in done.drafts}) >= 60
    assert {each.tier for each in done.drafts} == {"retrieval", "integration", "analysis", "unanswerable"}
    assert found.whole.noticed == found.whole.planted >= 22
    assert found.sliced.noticed >= 0.7 * found.sliced.planted >= 0.7 * 600
