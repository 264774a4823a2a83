"""Drafts from templates. All the data is synthetic."""

import re
import statistics
from collections import Counter
from itertools import islice
from random import Random

import duckdb
import pytest

from leadline.data.sql import identifier, literal
from leadline.studies.readiness.drafting.checks import problems
from leadline.studies.readiness.drafting.dealer import Dealer, Unfit
from leadline.studies.readiness.drafting.drafter import Drafter
from leadline.studies.readiness.drafting.roles import unit_in
from leadline.studies.readiness.drafting.survey import survey
from leadline.studies.readiness.drafting.templates import TEMPLATES
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult
from tests.support.small_study import question, study_on

WRITERS = {each.write.__name__: each.write for tier in TEMPLATES.values() for each in tier}
RAIN = [4.5, 7.5, 5.5, 9.5, 6.5, 12.5, 8.5, 10.5]
WEATHER = f"""
create table weather as select 2001 + i as year, {RAIN}[i + 1]::DOUBLE as rain_mm from range(8) r(i);
create table crops as
select 2001 + i as year, [3, 8, 2, 9, 4, 6, 7, 5][i + 1] + 0.5 as yield_kg from range(8) r(i)
"""
NETS = """
create table tows as select 'T' || i as tow, date '2001-01-01' + i::INT as day from range(10) r(i);
create table catches as select 'T' || i as tow, [7, 3, 9, 2, 5, 4][i + 1] as count from range(6) r(i)
"""


def dealt(sql):
    database = duckdb.connect(config={"threads": 1}).execute(sql)
    return Dealer(database, survey(database), seed=0)


def written(dealer, template, table, years=None):
    [series, *_] = next(own for each, own in dealer.series.items() if each.name == table)
    return WRITERS[template](dealer.measured(series.during(*years) if years else series), dealer)


def value(dealer, wording):
    return [cell for row in dealer.rows(wording.sql(*wording.slices)) for cell in row]


@pytest.fixture(scope="module")
def weather():
    return dealt(WEATHER)


@pytest.mark.parametrize(
    ("template", "words", "expected"),
    [
        ("mean", "the mean `rain_mm` in the years 2001 to 2008?", [8.125]),
        ("median", "the median `rain_mm`", [8]),
        ("summary", "the mean, the median and the maximum", [8.125, 8, 12.5]),
        ("deviation", "sample standard deviation", [statistics.stdev(RAIN)]),
        ("trend", "trend of the yearly `rain_mm`", [statistics.linear_regression(range(8), RAIN).slope]),
        ("yearly_range", "how far apart", [8]),
        ("yearly_means", "from 2001 to 2008, earliest first", RAIN),
    ],
)
def test_a_template_gives_the_value_that_it_words(weather, template, words, expected):
    wording = written(weather, template, "weather", (2001, 2008))
    assert words in wording.text
    assert wording.unit.startswith("mm")
    assert value(weather, wording) == pytest.approx(expected)


def test_a_recorded_value_is_asked_for_to_the_places_that_it_has(weather):
    wording = written(weather, "look_up", "weather", (2001, 2008))
    assert (wording.places, value(weather, wording)) == (1, [RAIN[wording.slices[0].years[0] - 2001]])


def first_fit(dealer, *args):
    for _ in range(30):
        try:
            return written(dealer, *args)
        except Unfit:
            continue
    return None


def test_two_tables_are_joined_on_their_years(weather):
    assert value(weather, first_fit(weather, "in_peak_year", "crops", (2001, 2008))) == [6.5]
    correlation = first_fit(weather, "yearly_correlation", "crops", (2001, 2008))
    assert value(weather, correlation) == [
        pytest.approx(statistics.correlation(RAIN, [3, 8, 2, 9, 4, 6, 7, 5]))
    ]


def test_a_catch_is_never_the_condition_on_the_weather():
    dealer = dealt(WEATHER.replace("yield_kg", "catch"))
    assert first_fit(dealer, "in_peak_year", "crops", (2001, 2008))
    assert not first_fit(dealer, "in_peak_year", "weather", (2001, 2008))


def test_an_unanswerable_year_is_just_outside_the_record(weather):
    asked = {written(weather, "absent_year", "weather", (2001, 2008)).slices[0].years[0] for _ in range(60)}
    assert asked == {1998, 1999, 2000, 2009, 2010, 2011}


def test_samples_with_no_row_count_as_zero_and_leaving_them_out_is_a_mistake():
    dealer = dealt(NETS)
    wording = written(dealer, "with_zeros", "catches")
    assert value(dealer, wording) == [3]
    assert [dealer.rows(each.sql) for each in wording.mistakes] == [[(5,)]]


TAKEN = "(1, 1.5, 'ok'), (2, 2.5, 'ok'), (3, 3.5, 'ok'), (4, 5.5, 'ok'), (5, 7.0, 'ok')"


@pytest.mark.parametrize(
    ("more", "mistake", "sentence"),
    [
        ("(6, 40, 'bad')", "Ignored the quality flag", "whose `mass_flag` is 'ok'"),
        ("(6, -999, 'ok')", "Took a code for missing as a value", "-999 marks a missing value"),
        ("(6, 'nan'::DOUBLE, 'ok')", "Kept values that are NaN", "NaN or infinite"),
        ("(5, 7.0, 'ok')", "Counted repeated rows", "identical in every column count once"),
    ],
)
def test_a_trap_in_the_data_is_found_and_allowed_for(more, mistake, sentence):
    rows = f"(values {TAKEN}, {more}) v(n, mass, mass_flag)"
    dealer = dealt(f"create table t as select 'S' || n as name, mass::DOUBLE as mass, mass_flag from {rows}")
    wording = written(dealer, "mean", "t")
    [trap] = wording.slices[0].traps
    assert (trap.mistake, sentence in trap.sentence) == (mistake, True)
    assert value(dealer, wording) == [4]
    assert dealer.rows(wording.sql(wording.slices[0].without(trap))) != [(4,)]


def test_a_value_that_is_repeated_for_each_site_counts_once():
    rows = "range(70) s(i), range(9) r(j) where j < 3 or i < 10"
    dealer = dealt(f"create table t as select 'P' || i as plot, j, i + 0.5 as slope_pct from {rows}")
    assert value(dealer, written(dealer, "mean", "t")) == [35]


def test_missing_values_are_no_part_of_a_share():
    dealer = dealt("create table t as select if(i < 40, (i * 7) % 40 + 0.5, null) as x from range(80) r(i)")
    wording = written(dealer, "share_above", "t")
    share = 100 * sum(each + 0.5 > wording.slices[0].facts.threshold for each in range(40)) / 40
    assert value(dealer, wording) == [share]
    assert [dealer.rows(each.sql) for each in wording.mistakes] == [[(share / 2,)]]


def test_a_label_with_few_values_cannot_be_the_highest():
    rows = (
        "select 'L' || i % 5 as lake, i % 5 + sin(i) as mass from range(40) r(i) union all select 'Rare', 99"
    )
    dealer = dealt(f"create table t as {rows}")
    assert value(dealer, written(dealer, "top_label", "t")) == ["L4"]


def test_ids_codes_and_coordinates_are_not_measures():
    dealer = dealt(
        """create table t as select i as id, 90000 + hash(i) % 999 as zip, 30 + sin(i) as latitude, i % 7 * 10
        as depth_m, 1990 + i % 9 as year, 60 + i % 5 * 3.3 as line, i % 3 as sex,
        cos(i) as mass from range(99) r(i)"""
    )
    assert [each.name for each in dealer.tables[0].having("measure")] == ["mass"]


@pytest.mark.parametrize(
    ("parent", "column", "linked"),
    [
        ("select i as site_id from range(5) r(i)", "site_id", True),
        ("select i as id from range(5) r(i)", "site_id", True),
        ("select i as id from range(5) r(i)", "plot_id", False),
        ("select i as site_id from range(3) r(i)", "site_id", False),
        ("select i % 5 as site_id from range(6) r(i)", "site_id", False),
    ],
)
def test_a_join_needs_a_unique_key_that_nearly_every_row_finds(parent, column, linked):
    dealer = dealt(
        f"create table sites as {parent}; create table t as select i % 5 as {column} from range(30) r(i)"
    )
    assert [each.parent.name for each in dealer.tables[1].links] == ["sites"] * linked


@pytest.mark.parametrize(
    ("name", "unit"),
    {
        "mass (kg)": "kg",
        "mass_kg": "kg",
        "depth [meters]": "meters",
        "EC(mS/m)_2": "mS/m",
        "oxygen_mg_l": "mg/l",
        "probe(5,3)": "",
        "temperature (surface)": "",
        "S_C": "",
    }.items(),
)
def test_a_unit_is_read_from_a_name(name, unit):
    assert unit_in(name) == unit


@pytest.mark.parametrize(
    ("text", "tolerance", "found", "problem"),
    [
        ("How many?", 0, "1", "guessed"),
        ("How many are above 37?", 0, "37", "guessed"),
        ("What is the mean?", 5, "37.2", "more than 5%"),
        ("What is the mean, to 1 decimal place?", 0.001, "37.24", "honest rounding"),
    ],
)
def test_a_guessable_answer_or_an_unfitting_tolerance_is_refused(text, tolerance, found, problem):
    asked = Question.model_validate(question(1, text=text, tol={"abs": tolerance}))
    assert any(problem in each for each in problems(asked, QueryResult(found)))


def lake_rows():
    random = Random(1)
    rows = [
        (f"{year}-{month:02}-15", site, round(random.gauss(11, 3), 2), random.choice([0] * 7 + [4]))
        for year in range(2001, 2013)
        for month in range(1, 13)
        for site in ("Ana's  bay", "North")
    ]
    return [(day, site, heat + 5 * flag, flag) for day, site, heat, flag in rows]


def study_of(folder, sql):
    with duckdb.connect(folder / "data.duckdb") as database:
        database.execute(sql)
    return study_on(folder, folder / "data.duckdb", [question(1, sql="select 7")])


def drafted(study, seed, count):
    with Drafter(study) as drafter:
        return list(islice(drafter.checked(drafter.candidates(seed), count), count))


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    rows = ", ".join(f"('{day}', {literal(site)}, {heat}, {flag})" for day, site, heat, flag in lake_rows())
    table = "create table lake (day date, site text, temp_c double, temp_flag int)"
    study = study_of(tmp_path_factory.mktemp("lake"), f"{WEATHER}; {table}; insert into lake values {rows}")
    return study, drafted(study, 0, 24)


def test_drafts_span_the_tiers_in_groups_and_record_their_traps(lake):
    _, questions = lake
    assert len({each.text for each in questions}) == 24
    assert Counter(each.tier for each in questions).keys() == TEMPLATES.keys()
    assert "mean:lake.temp_c" in {each.group for each in questions}
    assert {each.unit for each in questions if each.group == "mean:lake.temp_c"} == {"°C"}
    trapped = [each for each in questions if each.mistakes]
    assert {mistake.name for each in trapped for mistake in each.mistakes} == {"Ignored the quality flag"}
    assert all("whose `temp_flag` is 0" in each.text for each in trapped)


def test_the_same_seed_gives_the_same_drafts_and_another_gives_others(lake):
    study, questions = lake
    assert drafted(study, 0, 2) == questions[:2] != drafted(study, 1, 2)


def test_the_wording_alone_gives_the_reference(lake):
    study, _ = lake
    form = r".* `lake`, what is the (mean|median) `temp_c`(?: at `site` '(.+)')? in (?:the years )?(\d+)"
    with Drafter(study) as drafter:
        asked = [
            (each, re.match(form + r"(?: to (\d+))?\?", each.question.text))
            for each in islice(drafter.candidates(2), 70)
        ]
    solved = Counter()
    for candidate, match in ((each, match) for each, match in asked if match):
        statistic, place, first, last = match.groups()
        is_flagged = "`temp_flag` is 0" in candidate.question.text
        values = [
            heat
            for day, site, heat, flag in lake_rows()
            if first <= day[:4] <= (last or first) and place in (None, site) and not (is_flagged and flag)
        ]
        assert (candidate.question.kind == "none") == (not values)
        expected = getattr(statistics, statistic)(values) if values else 0
        assert float(candidate.result.text) == pytest.approx(expected)
        solved[bool(values)] += 1
    assert solved[True] >= 2
    assert solved[False] >= 1


ODD_NAMES = [
    "select",
    'a "b"',
    "it's",
    "mean",
    "year",
    "amount",
    "größe (µm)",
    "x  y",
    "1",
    "parts",
    "%",
    "rowid",
    "n",
    "label",
    "day",
]
ODD_COLUMNS = [
    "null::DOUBLE",
    "null::VARCHAR",
    "null::DATE",
    "3.5",
    "sin(i) * 1e300",
    "sin(i) * 1e-9",
    "if(i % 9 = 0, 'inf'::DOUBLE, cos(i))",
    "(hash(i) % 500)::HUGEINT",
    "(sin(i) * 9)::DECIMAL(4, 1)",
    "(cos(i) * 9)::FLOAT",
    "['O''Neil', 'a\"b', '; drop table t', '%', ''][i % 5 + 1]",
    "i % 2 = 0",
    "[i]",
    "1990 + i % 12",
    "date '1990-01-01' + (i * 97)::INT",
    "timestamptz '2020-01-01' + to_hours(i * 9)",
]


def odd_tables(seed):
    random = Random(seed)
    for name in random.sample(ODD_NAMES, 3):
        names = random.sample(ODD_NAMES, 6)
        values = ["sin(i * 3) * 40 + 60", *random.sample(ODD_COLUMNS, 5)]
        columns = ", ".join(f"{each} as {identifier(name)}" for name, each in zip(names, values, strict=True))
        rows = random.choice([0, 1, 60, 90, 90])
        yield f"create table {identifier(name)} as select {columns} from range({rows}) r(i)"


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(each, marks=pytest.mark.slow) for each in (0, *range(2, 16)))]
)
def test_odd_tables_give_sound_drafts(tmp_path, seed):
    plain = "create table plain as select sin(i) + 3 as mass from range(40) r(i)"
    study = study_of(tmp_path, "; ".join([plain, *odd_tables(seed)]))
    questions = drafted(study, seed, 4 if seed == 1 else 12)
    assert len(questions) >= 4
    with duckdb.connect(tmp_path / "data.duckdb", read_only=True) as database:
        columns = {name for (name,) in database.sql("select column_name from duckdb_columns").fetchall()}
        for each in questions:
            assert database.sql(each.sql).fetchall()
            assert set(re.findall("`(.+?)`", each.text)) <= {*columns, *ODD_NAMES, "plain"}


def test_no_draft_gives_away_the_answer_of_another(tmp_path):
    study = study_of(
        tmp_path, "create table t as select sin(i) + 3 as a, cos(i * i) as b from range(40) r(i)"
    )
    with Drafter(study) as drafter:
        first = list(islice(drafter.candidates(0), 4))
        later = list(drafter.candidates(1, [(each.question, each.result.text) for each in first]))
    texts = [each.result.text for each in (*first, *later)]
    values = [round(float(each), 8) for text in texts for each in re.findall(r"\d+\.\d{6,}", text)]
    assert len(values) == len(set(values)) >= 9


def test_a_release_with_nothing_measured_gives_no_drafts(tmp_path):
    assert (
        drafted(
            study_of(tmp_path, "create table empty (x double); create table t as select 'a' as name"), 0, 5
        )
        == []
    )
