"""Tracing wrong answers to their slips. The data is synthetic."""

import logging
import random
from contextlib import ExitStack

import duckdb
import pytest

from leadline.core.errors import InputError
from leadline.studies.leaks import refuse_given_gold
from leadline.studies.readiness.questions import read_questions
from leadline.studies.readiness.set_aside import entry_of, with_stubs
from leadline.studies.readiness.why import running
from leadline.studies.readiness.why.edits import ParsedQuery
from leadline.studies.readiness.why.matching import Number
from leadline.studies.readiness.why.slips import find_slips
from tests.support import needs
from tests.support.small_study import study_on, write_questions
from tests.support.wrong_answers import answered

MEAN = "SELECT avg(temp_c) FROM samples WHERE qual_ok AND temp_c <> -999 AND depth_m <= 10"
CATCH = "SELECT avg(coalesce(n, 0)) FROM samples s LEFT JOIN catches c ON s.id = c.sample"
FEW = "SELECT count(*) FROM samples WHERE qual_ok AND id < 12"
PARTS = "SELECT count(*) AS n, avg(oxygen) AS mean FROM samples WHERE qual_ok"
LAKES = "SELECT lake FROM samples WHERE qual_ok GROUP BY 1 ORDER BY avg(oxygen) DESC LIMIT 3"
PEAKS = "SELECT avg(peak) FROM (SELECT lake, max(oxygen) AS peak FROM samples WHERE depth_m < 9 GROUP BY 1)"
SHARE = "SELECT sum(oxygen) / sum(depth_m) FROM samples WHERE qual_ok"
SQUARED = {
    "name": "Oxygen was squared",
    "sql": "SELECT avg(oxygen ** 2) FROM samples",
    "columns": ["samples.oxygen"],
}
QUESTIONS = [
    {"id": name, "text": f"What is {name}?", "kind": "number", "sql": sql} | more
    for name, sql, more in [
        ("mean", MEAN, {}),
        ("catch", CATCH, {}),
        ("few", FEW, {}),
        ("oxygen", "SELECT avg(oxygen) FROM samples", {"mistakes": [SQUARED]}),
        ("peaks", PEAKS, {}),
        ("share", SHARE, {}),
        ("product", "SELECT avg(oxygen * depth_m) FROM samples", {}),
        ("absent", "SELECT count(*) FROM samples WHERE depth_m > 99", {"kind": "none"}),
        ("lakes", LAKES, {"kind": "list"}),
        ("parts", PARTS, {"kind": "parts", "parts": {"n": {"kind": "number"}, "mean": {"kind": "number"}}}),
    ]
]


def write_lakes(folder, shift=0):
    draw, samples, catches = random.Random(1), ["id,lake,depth_m,temp_c,oxygen,qual_ok"], ["sample,n"]
    for n in range(600):
        temp = -999.0 if n % 97 == 5 else round(draw.uniform(4, 24), 3)
        cells = n, f"lake{n % 30}", draw.randrange(21), temp, round(draw.uniform(2, 9) + shift, 3), n % 4 > 0
        samples.append(",".join(map(str, cells)))
        catches += [f"{n},{draw.randrange(1, 90)}"] * (n % 3 == 0)
    folder.mkdir()
    for name, lines in (("samples", samples), ("catches", catches)):
        (text := folder.parent / f"{name}.csv").write_text("\n".join(lines) + "\n")
        duckdb.execute(f"COPY (FROM '{text}') TO '{folder / name}.parquet'")
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lakes")
    releases = {"v1": str(write_lakes(folder / "v1", 0.37)), "v2": str(write_lakes(folder / "v2"))}
    return study_on(folder, folder / "v2", QUESTIONS, releases=releases)


@pytest.fixture(scope="module")
def run(study):
    with duckdb.connect() as database:
        database.execute(f"ATTACH '{study.sources.database('v2')}' AS lakes (READ_ONLY); USE lakes")
        yield lambda sql: [row[0] for row in database.execute(sql).fetchall()]


@pytest.fixture(autouse=True)
def nothing_goes_wrong(caplog):
    yield
    assert not [each for each in caplog.get_records("call") if "could not be traced" in each.message]


def slips_of(study, *answer):
    return find_slips(study, answered(study, [answer]))[0]


def named(slips):
    return sorted((each.kind, *each.columns) for each in slips)


@pytest.mark.parametrize(
    ("case", "sql", "expected"),
    [
        ("mean", MEAN.replace("qual_ok AND", ""), [("flag_ignored", "samples.qual_ok")]),
        ("mean", MEAN.replace("temp_c <> -999 AND", ""), [("code_kept", "samples.temp_c")]),
        ("mean", MEAN.replace("<= 10", "< 10"), [("filter_edge", "samples.depth_m")]),
        ("mean", MEAN.replace("avg", "median"), [("aggregate", "samples.temp_c")]),
        ("mean", MEAN.replace("avg(temp_c)", "avg(temp_c * 1.8 + 32)"), [("unit", "samples.temp_c")]),
        ("catch", CATCH.replace("coalesce(n, 0)", "n") + " WHERE n > 50", []),
        ("oxygen", "SELECT -avg(oxygen) FROM samples", [("sign", "samples.oxygen")]),
        ("oxygen", "SELECT avg(oxygen) FROM samples WHERE qual_ok", [("filter_added", "samples.qual_ok")]),
        ("oxygen", "SELECT avg(oxygen + 0.37) FROM samples", [("other_release",)]),
        ("oxygen", "SELECT avg(temp_c) FROM samples", [("other_column", "samples.oxygen", "samples.temp_c")]),
        ("peaks", PEAKS.replace("lake", "depth_m"), [("grouping", "samples.depth_m", "samples.lake")]),
        (
            "share",
            SHARE.replace("sum(depth_m)", "(SELECT sum(depth_m) FROM samples)"),
            [("flag_ignored", "samples.qual_ok")],
        ),
        (
            "product",
            "SELECT avg(oxygen) * avg(depth_m) FROM samples",
            [("aggregate", "samples.depth_m", "samples.oxygen")],
        ),
        ("oxygen", SQUARED["sql"], [("mistake", "samples.oxygen")]),
        (
            "mean",
            MEAN.replace("qual_ok AND", "").replace("<= 10", "< 10"),
            [("filter_edge", "samples.depth_m"), ("flag_ignored", "samples.qual_ok")],
        ),
    ],
)
def test_an_answer_alone_is_traced(study, run, case, sql, expected):
    (value,) = run(sql)
    slips = slips_of(study, case, f"{value:.7g}")
    assert named(slips) == expected
    for each in (each for each in slips if each.kind != "other_release"):
        assert run(each.sql) == [pytest.approx(value)]


@pytest.mark.slow
def test_an_inner_join_that_loses_the_zeros_is_traced(study, run):
    (value,) = run(inner := CATCH.replace("LEFT ", ""))
    assert named(slips_of(study, "catch", f"{value:.3f}")) == [
        ("join_lost_rows", "catches.sample", "samples.id")
    ]
    needs.program("bwrap")
    assert slips_of(study, "catch", round(value), inner) == slips_of(study, "catch", f"{value:.3f}")


def test_a_known_mistake_is_told_with_its_columns(study, run):
    (value,) = run(SQUARED["sql"])
    (slip,) = slips_of(study, "oxygen", f"{value:.7g}")
    assert slip.sentence == "Oxygen was squared, in `samples.oxygen`"
    assert slip.advice == "Avoid this known mistake in `samples.oxygen`: Oxygen was squared."


def test_one_slip_on_several_questions_is_one_slip(study, run):
    (mean,), (oxygen,) = run(MEAN.replace("qual_ok AND", "")), run("SELECT avg(oxygen) FROM samples")
    answers = [("mean", f"{mean:.5f}"), ("parts", f"n: 450; mean: {oxygen:.5f}")]
    ((slip,),) = set(find_slips(study, answered(study, answers)))
    assert slip.sentence == "Rows with `samples.qual_ok` false were kept"
    assert slip.advice == "Leave out the rows with `samples.qual_ok` false."


def test_a_list_is_traced(study, run):
    assert named(slips_of(study, "lakes", ", ".join(run(LAKES.replace("DESC", "ASC"))))) == [
        ("order", "samples.oxygen")
    ]


@pytest.mark.slow
def test_a_pick_is_traced_to_the_wrong_end_and_a_runner_up_is_not_traced(study, run, tmp_path):
    best = LAKES.replace("LIMIT 3", "LIMIT 1")
    asked = [
        {"id": name, "text": f"Which is {name}?", "kind": "text", "sql": sql}
        for name, sql in (("best", best), ("second", f"{best} OFFSET 1"))
    ]
    study = study_on(tmp_path, study.config.releases["v2"], asked)
    assert named(slips_of(study, "best", *run(best.replace("DESC", "ASC")))) == [("order", "samples.oxygen")]
    assert slips_of(study, "best", *run(f"{best} OFFSET 1")) == ()
    needs.program("bwrap")
    for own in (best, f"{best} OFFSET 2"):
        assert named(slips_of(study, "second", *run(own), own)) == [("order", "samples.oxygen")]


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("SELECT lake FROM samples GROUP BY 1 HAVING count(*) > 9", ["lake"]),
        ("SELECT count(*) FROM samples WHERE COLUMNS('^(temp|oxy)') > 0", ["temp_c", "oxygen"]),
        (r"SELECT count(*) FROM samples WHERE COLUMNS('^\pL+_c$') > 0", ["temp_c"]),
        ("SELECT count(*) FROM samples WHERE COLUMNS(*) IS NOT NULL GROUP BY lake", ["lake"]),
        (
            "SELECT count(*) FROM (UNPIVOT samples ON COLUMNS(* EXCLUDE (id, lake, depth_m, qual_ok))"
            " INTO NAME what VALUE v) WHERE v > 0",
            ["temp_c", "oxygen"],
        ),
    ],
)
def test_a_filter_that_names_no_column_is_still_about_some(study, sql, columns):
    with ExitStack() as cleanup:
        query = ParsedQuery.parse(sql, running.QueryRunner(study, cleanup))
        assert [each.name for each in query.subject(*query.filters())] == columns


@pytest.mark.slow
def test_an_agents_query_is_read_through_its_own_names_and_brackets(study, run):
    needs.program("bwrap")
    halved = PEAKS.replace("avg(peak)", "avg(peak) / 7").replace("peak", "top")
    assert named(slips_of(study, "peaks", *run(halved), halved)) == [("formula", "samples.oxygen")]
    loose = PEAKS.replace("< 9", "< 9 OR id < 200")
    assert named(slips_of(study, "peaks", *run(loose), loose)) == [("filter_changed", "samples.depth_m")]


@pytest.mark.slow
def test_an_agents_clause_is_named_for_what_it_does(study, run):
    needs.program("bwrap")
    wider = "SELECT (SELECT sum(oxygen) FROM samples WHERE qual_ok) / (SELECT sum(depth_m) FROM samples)"
    assert named(slips_of(study, "share", *run(wider), wider)) == [("flag_ignored", "samples.qual_ok")]
    stand_in = SHARE.replace("qual_ok", "id % 4 > 1")
    assert named(slips_of(study, "share", *run(stand_in), stand_in)) == [
        ("other_column", "samples.qual_ok", "samples.id")
    ]


def test_the_count_that_shows_there_is_no_answer_is_no_cause(study):
    needs.program("bwrap")
    assert slips_of(study, "absent", 0) == ()
    assert slips_of(study, "absent", 0, "SELECT count(*) FROM samples WHERE depth_m > 99") == ()


def test_a_release_whose_own_data_gives_the_answer_is_named(study, run):
    (value,) = run("SELECT avg(oxygen + 0.37) FROM samples")
    assert named(slips_of(study.at_version("v1"), "oxygen", f"{value:.5f}")) == [("this_release",)]


@pytest.mark.slow
def test_a_small_count_is_traced_only_by_the_query_that_gave_it(study):
    assert slips_of(study, "few", 12) == ()
    needs.program("bwrap")
    assert slips_of(study, "few", 12, "SELECT count(*) FROM samples") == ()
    own = "select count(*) from samples as s where s.ID < 12"
    assert named(slips_of(study, "few", 12, own, "SHOW TABLES")) == [("flag_ignored", "samples.qual_ok")]


def test_the_agents_clause_shows_a_slip_that_no_list_has(study, run):
    needs.program("bwrap")
    own = MEAN.replace("avg(temp_c)", "round(avg(temp_c), 2)") + " AND lake LIKE '%1'"
    assert slips_of(study, "mean", *run(own)) == ()
    assert named(slips_of(study, "mean", *run(own), own)) == [("filter_added", "samples.lake")]


def test_no_part_of_an_agents_sql_runs_outside_the_sandbox_and_none_runs_twice(study, run, monkeypatch):
    needs.program("bwrap")
    own, outside, here = f"{MEAN} AND lake <> 'lake17'", [], running.QueryRunner._here
    monkeypatch.setattr(
        running.QueryRunner, "_here", lambda self, sql: outside.append(sql) or here(self, sql)
    )
    assert (first := slips_of(study, "mean", *run(own), own))
    assert not [each for each in outside if "lake17" in each]
    for name in ("_here", "_in_sandbox"):
        monkeypatch.setattr(running.QueryRunner, name, lambda *_: pytest.fail("It was not cached."))
    assert slips_of(study, "mean", *run(own), own) == first


def test_with_no_sandbox_only_the_reference_is_varied(study, run, monkeypatch):
    monkeypatch.setattr(type(study.sandbox), "refusal", "There is none.", raising=False)
    monkeypatch.setattr(type(study.sandbox), "run", lambda *_: pytest.fail("It ran."))
    own = "SELECT median(oxygen) AS unsandboxed FROM samples"
    assert named(slips_of(study, "oxygen", *run(own), own)) == [("aggregate", "samples.oxygen")]


def test_slow_queries_end_the_search_with_no_claim(study, monkeypatch, caplog):
    monkeypatch.setattr(running, "SUBJECT_SECONDS", -1)
    with caplog.at_level(logging.WARNING):
        assert slips_of(study, "mean", 1.2345, "SELECT 1.2345 FROM samples") == ()
    assert "goes on next time" in caplog.text


@pytest.mark.parametrize("answer", ["NOT AVAILABLE", "about a dozen", "3 or 4", "0", "1e999", "1e-999", ""])
def test_an_answer_with_no_usable_number_has_no_slip(study, answer):
    assert slips_of(study, "mean", answer) == ()


def test_random_answers_seldom_get_a_cause(study):
    draw = random.Random(0)
    answers = [
        (case, f"{study.answer_key[case][1] * draw.uniform(0.8, 1.2):.{digits}g}")
        for case in ("mean", "catch", "few", "oxygen")
        for digits in (2, 3, 4, 5)
        for _ in range(10)
    ]
    assert sum(map(bool, find_slips(study, answered(study, answers)))) <= 0.02 * len(answers)


@pytest.mark.parametrize("seed", range(8))
def test_however_the_variants_lie_few_possible_answers_are_a_telling_match(seed):
    draw = random.Random(seed)
    step, spread = draw.choice([1, 0.1, 0.05]), draw.choice([0.5, 5, 20])
    values = [draw.gauss(100, spread) for _ in range(draw.choice([1, 5, 30, 100]))]
    answers = [Number(n * step, step) for n in range(round(80 / step), round(120 / step))]
    claimed = [e for e in answers if any(map(e.fits, values)) and e.is_telling(values, 100.0, None)]
    assert len(claimed) <= 0.05 * len(answers)


@pytest.mark.slow
def test_whatever_the_agents_query_a_claimed_slip_gives_its_answer(study, run):
    needs.program("bwrap")
    draw, claimed = random.Random(2), 0
    values = [
        "avg(temp_c)",
        "median(s.temp_c)",
        "sum(oxygen) / count(*)",
        "count(DISTINCT lake)",
        "max(depth_m)",
    ]
    sources = [
        "samples s",
        "samples s JOIN catches ON id = sample",
        "(FROM samples) s",
        "samples s, (SELECT 1)",
    ]
    tests = [
        "qual_ok",
        "temp_c > -99",
        "depth_m BETWEEN 1 AND 10",
        "(id < 99 OR oxygen > 3)",
        "id IN (FROM range(300))",
    ]
    for _ in range(40):
        where = " AND ".join(draw.sample(tests, draw.randint(1, 3)))
        own = f"SELECT {draw.choice(values)} FROM {draw.choice(sources)} WHERE {where}"
        own = draw.choice(["{}", "WITH a AS ({}) FROM a", "{} LIMIT 1; -- Done."]).format(own)
        for slip in slips_of(study, draw.choice(["mean", "catch", "oxygen"]), *run(own), own):
            claimed += 1
            assert run(slip.sql) == pytest.approx(run(own)), own
    assert claimed >= 10


@pytest.mark.slow
def test_mistakes_change_no_hash_or_key(study, tmp_path):
    plain = [{key: value for key, value in each.items() if key != "mistakes"} for each in QUESTIONS]
    other = study_on(tmp_path, "", plain, releases=dict(study.config.releases))
    assert other.hashes() == study.hashes()
    assert other.cases() == study.cases()
    assert [each.sql_hash for each in other.questions] == [each.sql_hash for each in study.questions]


@pytest.mark.slow
@pytest.mark.parametrize("key", ["mistakes", "raw_sql", "python"])
def test_all_of_a_questions_code_is_kept_from_agents(key, study, tmp_path):
    sql = "SELECT avg(oxygen * oxygen) FROM samples WHERE depth_m < 15 AND qual_ok"
    (tmp_path / "mean.py").write_text(script := f"import duckdb\nprint(duckdb.sql('{sql}').fetchone()[0])\n")
    (traps := tmp_path / "traps.md").write_text(f"Never run this:\n{script}")
    code = {"mistakes": [{"name": "Squared", "sql": sql}], "raw_sql": sql, "python": "mean.py"}
    asked = {"id": "Q", "text": "What is it?", "kind": "number", key: code[key]}
    asked |= {} if key == "python" else {"sql": MEAN}
    with pytest.raises(InputError, match=rf"traps\.md holds .*`{key}`"):
        refuse_given_gold(study_on(tmp_path, study.config.releases["v2"], [asked], traps=str(traps)))


@pytest.mark.slow
@pytest.mark.parametrize("other", [{"sql": "SELECT min(temp_c) FROM samples"}, {"answer": "-999"}])
def test_advice_holds_no_reference_of_a_question_that_was_not_chosen(other, study, run, tmp_path):
    hidden = {"id": "least", "text": "What is the least?", "kind": "number", "held_out": True} | other
    chosen = study_on(tmp_path, study.config.releases["v2"], [QUESTIONS[0], hidden])
    chosen.only = ["mean"]
    [value] = run(MEAN.replace("AND temp_c <> -999", ""))
    [[fault]] = chosen.faults(answered(chosen, [("mean", f"{value:.6f}")]))
    assert "missing-value code" in fault.sentence and "999" not in fault.advice


def test_a_held_out_questions_mistakes_leave_git_with_it(tmp_path):
    path = write_questions(tmp_path / "questions.yml", [QUESTIONS[0], QUESTIONS[3] | {"held_out": True}])
    questions = read_questions(path).questions
    assert "squared" not in with_stubs(path.read_text(), questions, path)
    assert entry_of(questions[1])["mistakes"] == [SQUARED]


def test_a_spreadsheet_has_mistakes_in_a_cell(tmp_path):
    row = 'Q,number,What?,SELECT 1,"[{name: Doubled, sql: SELECT 2, columns: [%s]}]"'
    (path := tmp_path / "questions.csv").write_text("id,kind,text,sql,mistakes\n" + row % "t.x")
    assert entry_of(read_questions(path).questions[0])["mistakes"] == [
        {"name": "Doubled", "sql": "SELECT 2", "columns": ["t.x"]}
    ]
    path.write_text("id,kind,text,sql,mistakes\n" + row % "x")
    with pytest.raises(InputError, match=r"(?s)line 2.*columns"):
        read_questions(path)
