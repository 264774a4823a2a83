import pytest

from tests.support.small_study import MODEL, question, write_questions


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["model=sonet"], "There is no model named 'sonet'. Choose from"),
        (["study=other"], "There is no study named 'other'. Choose from main"),
        (["modle=oracle"], "modle"),
        (["release=v9"], "there is no release v9. Choose from v1, v2"),
        (["release=2026.10"], "no release 2026.10"),
        (["cases=[Q1,007]"], "has no case '007'"),
        (["repeats=0"], "repeats: Input should be greater than 0"),
        (["concurrency=many"], "concurrency"),
        (["max_usd=-1"], "not a sum of dollars"),
        (["max_usd=nan"], "not a sum of dollars"),
        (["model=oracle,decline"], "Add -m"),
        (["oracle"], "An override is key=value"),
        (["model=sonnet-5-5", "model.temprature=1"], "temprature: unknown key"),
        (["condition=raw"], "needs raw files"),
        (["condition=closed", "condition.tools=[sql]"], "the sql tool needs"),
        (["study.releases.v2=gone"], "gone does not exist"),
        (["study.raw=.", "condition=raw"], "which agents must not see"),
        (["shard=2"], "needs shards=3"),
    ],
)
def test_bad_overrides_name_their_cause(leadline, words, cause):
    assert cause in leadline("run", "tracking=off", *words, expect=2)


def test_every_unusable_reference_is_refused_at_once_before_spending(leadline, project, server):
    bad = {
        "the SQL gives NULL": {"sql": "select avg(eggs) from tows where false"},
        "its reference is NaN": {"sql": "select 'nan'::double"},
        "the SQL fails: Catalog Error": {"sql": "select 1 from absent"},
        "the SQL gives no row": {"sql": "select 1 where false"},
        "it is marked unanswerable, but its SQL counts 5": {
            "kind": "none",
            "sql": "select count(*) from tows",
        },
        "its reference is 's1', which is not a number": {"sql": "select min(station) from tows"},
        "its own reference, 'not available', would be marked wrong": {
            "kind": "text",
            "sql": "select 'not available'",
        },
        "the SQL must be one SELECT": {"sql": "drop table tows"},
        "the SQL fails: Permission Error": {"sql": "from read_text('params.yaml')"},
    }
    questions = [question(1), *(question(n, **change) for n, change in enumerate(bad.values(), start=2))]
    write_questions(project.folder / "gold/main/questions.yml", questions)
    message = leadline("run", *MODEL, "max_usd=1", expect=2)
    assert [f"Q{n}: {cause}" in message for n, cause in enumerate(bad, start=2)] == [True] * len(bad)
    assert "Q1:" not in message and not server.requests
    assert "FAIL  study main" in leadline("doctor", expect=1)
    leadline("run", *MODEL, "max_usd=1", "cases=[Q1]")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"id": "Q1"}, "more than one question has the id Q1"),
        ({"tol": {"abs": -1}}, "id Q2"),
        ({"tolerance": 1}, "tolerance: unknown key"),
        ({"kind": "float"}, "'statement' or 'none'"),
    ],
)
def test_a_bad_question_is_named(leadline, project, change, cause):
    write_questions(project.folder / "gold/main/questions.yml", [question(1), question(2, **change)])
    assert cause in leadline("plan", expect=2)


def test_broken_yaml_under_conf_is_named(leadline, project):
    project.edit("conf/condition/release.yaml", "[bash, sql]", "[bash, sql")
    assert "release.yaml" in leadline("plan", expect=2)


def test_outside_a_project_the_cure_is_given(leadline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "leadline init DIR" in leadline("run", expect=2)


def test_combinations_that_cannot_exist_are_skipped_with_a_note(leadline):
    output = leadline("run", "-m", "model=decline", "effort=low,high", "condition=closed,raw", "tracking=off")
    assert "Skipped: condition=raw needs raw files" in output
    assert "Skipped effort=low for model=decline" in output
    assert "5 done, 0 reused" in output


def test_a_failed_init_leaves_nothing_behind(leadline, project, tmp_path):
    questions = write_questions(tmp_path / "q.yml", [question(1, sql="select null")])
    words = ("init", tmp_path / "new", "--questions", questions, "--release")
    assert "Q1: the SQL gives NULL" in leadline(*words, "v1=v1", expect=2)
    assert "starts with a letter" in leadline(*words, "a/b=v1", expect=2)
    assert not (tmp_path / "new").exists()
    assert "not an empty folder" in leadline("init", project.folder, expect=2)
    assert (project.folder / "params.yaml").exists()


def test_a_snapshot_stands_in_only_for_its_own_release(leadline, project):
    leadline("stage", "plan", "main")
    (project.folder / "v2").rename(project.folder / "moved")
    assert "the snapshot of release v2 is used" in leadline("plan")
    assert "mistyped does not exist" in leadline(
        "plan", "+study.releases.v3=mistyped", "release=v3", expect=2
    )
