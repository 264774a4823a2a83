"""The small inputs in ../shared/cases, each of which stands for a kind of fault."""

import pytest

import leadline
from leadline.core.errors import InputError
from leadline.studies.readiness.imported import read_references
from leadline.studies.readiness.scoring import mark_answer
from tests.support.needs import shared_data
from tests.support.small_study import study_on


def case(name):
    return shared_data(f"../cases/{name}")


def references(name, tmp_path):
    study = study_on(tmp_path, case(name) / "tables", case(name) / "questions.yml")
    return list(study.references().values())


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "comment-read-as-data": [2],
        "end-marker-kept": [9],
        "ids-merged-as-floats": [3],
        "long-preamble-refused": [3],
        "metadata-rows-under-header": [3],
        "preamble-taken-for-header": [30],
        "r-row-names": [8],
        "rdb-format-row-kept": [1200],
        "self-describing-header": [3],
        "signed-padded-numbers-stay-text": [21.5],
        "space-separated": [2],
        "summary-row-kept": [30],
        "thousands-and-missing-codes": [2022, 11],
        "tsv-leading-quote-refused": [7],
        "two-row-header": ["Date Inlet Flag Inlet Nitrate Outlet Flag Outlet Nitrate"],
        "txt-table-left-out": [55],
        "units-row-holds-a-number": [33],
    }.items(),
)
def test_a_release_gives_the_right_references(name, values, tmp_path):
    assert references(name, tmp_path) == values


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("data-rows-dropped-as-titles", "(?s)may be one column.*delimiter"),
        ("quote-swallows-rows", "(?s)a quote joins 2 lines.*quoteChar"),
        ("text-column-in-reference", "'no3' is read as text"),
    ],
)
def test_two_readings_are_refused(name, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        references(name, tmp_path)


@pytest.mark.parametrize(
    ("name", "marks"),
    {
        "bound-marked-right": [0, 0, 0],
        "answer-taken-from-reasoning": [0],
        "compound-quantity-cut-short": [0, 0],
        "denied-name-marked-right": [0, 0],
        "expression-cut-short": [1, 0],
        "same-words-marked-wrong": [1, 1],
        "sign-on-a-name-ignored": [0],
        "worked-sum-read-as-first-term": [0, 1],
        "right-answer-marked-wrong": [1, 1, 1],
        "wrong-text-marked-right": [0, 0, 0],
    }.items(),
)
def test_answers_get_the_right_marks(name, marks):
    from leadline.data.tables.loading import read_rows

    pairs = zip(read_rows(case(name) / "runs.csv"), read_references(case(name) / "refs.csv"), strict=True)
    grades = [mark_answer(f"FINAL ANSWER: {row['answer']}", *key) for row, key in pairs]
    assert [grade.scores["correct"].value for grade in grades] == marks


@pytest.mark.parametrize(
    ("name", "files", "key", "equal", "kinds"),
    [
        ("diff-default-tolerance", ("gold", "candidate"), "id", False, ["unit_factor"]),
        ("diff-keys-merged", ("gold", "candidate"), "tag", False, ["unequal_cells"]),
        ("diff-typographic-minus", ("gold", "candidate"), "id", True, []),
        ("rounded-unit-change", ("inches", "mm_rounded"), "k", False, ["unit_factor"]),
    ],
)
def test_tables_are_compared_rightly(name, files, key, equal, kinds):
    found = leadline.compare_tables(*(case(name) / f"{each}.csv" for each in files), key=key)
    assert (found.equal, [each.kind for each in found.diagnoses]) == (equal, kinds)
    if name == "rounded-unit-change":
        assert found.diagnoses[0].details["factor"] == 25.4
