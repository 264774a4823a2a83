"""The table scorer against a reference that tries every pairing."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leadline.table_diff import alignment
from leadline.table_diff.comparison import compare_tables
from leadline.table_diff.schema import TableSchema
from tests.support.tables import reference_counts, write_csv

TOLERANCE = 1.0
SCHEMA = TableSchema.model_validate(
    {
        "key": ["time", "site", "depth"],
        "tolerance": {"absolute": TOLERANCE},
        "columns": {
            "time": {"type": "timestamp"},
            "site": {"type": "text"},
            "depth": {"type": "number"},
            "a": {"type": "number"},
            "b": {"type": "number"},
            "note": {"type": "text"},
        },
    }
)
NOON = datetime(2021, 6, 1, 12, tzinfo=UTC)
KEYS = st.tuples(
    st.sampled_from([NOON, NOON + timedelta(hours=1), None]),
    st.sampled_from(["s1", 'it\'s, "s2"', None]),
    st.sampled_from([0.3, 1.0, None, "deep"]),
)
# Steps of 0.75 make agreement intransitive, which is what defeats pairing by rank.
NUMBERS = st.sampled_from([0.0, 0.75, 1.5, 2.25, None, "bdl"])
VALUES = st.tuples(NUMBERS, NUMBERS, st.sampled_from(["x", "y"]))
GROUP = st.lists(VALUES, max_size=4)
GROUPS = st.dictionaries(KEYS, st.tuples(GROUP, GROUP), min_size=1, max_size=4)


def spell(value, random):
    if isinstance(value, datetime):
        local = value.astimezone(timezone(timedelta(hours=-6)))
        return random.choice([local.isoformat(), f"{value:%Y-%m-%dT%H:%MZ}", f"{value:%Y-%m-%d %H:%M:%S}"])
    if isinstance(value, float):
        return random.choice([repr(value), f"{value:g}", f"{value:e}", repr(value * (1 + 2e-16))])
    return value


def write(path, rows, random):
    rows = random.sample(rows, len(rows))
    spelled = [
        {name: spell(cell, random) for name, cell in zip(SCHEMA.columns, key + values, strict=True)}
        for key, values in rows
    ]
    return write_csv(path, spelled, list(SCHEMA.columns))


def sides(groups):
    return [[(key, values) for key, pair in groups.items() for values in pair[side]] for side in (0, 1)]


def compare(folder, gold, candidate, random):
    paths = write(folder / "gold.csv", gold, random), write(folder / "candidate.csv", candidate, random)
    return compare_tables(*paths, SCHEMA)


def counts(found):
    cells = round(sum(found.cell_agreement.values()) * found.matched_rows)
    return found.matched_rows, found.matched_rows - found.unequal_rows, cells


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


def check_against_reference(folder, groups, random):
    gold, candidate = sides(groups)
    found = compare(folder, gold, candidate, random)
    matched, equal, cells = reference_counts(gold, candidate, TOLERANCE)
    assert counts(found) == (matched, equal, cells)
    assert found.equal == (equal == len(gold) == len(candidate))
    assert found.equal or found.diagnoses
    if gold and candidate:
        assert (found.row_recall, found.row_precision) == (matched / len(gold), matched / len(candidate))
    if repaired := found.after_repair:
        assert repaired.matched_rows - repaired.unequal_rows >= equal


@given(GROUPS, st.randoms(use_true_random=True))
@pytest.mark.slow
def test_counts_equal_those_of_the_reference(folder, groups, random):
    check_against_reference(folder, groups, random)


@pytest.mark.slow
@settings(max_examples=800)
@given(GROUPS, st.randoms(use_true_random=True))
def test_counts_equal_those_of_the_reference_at_length(folder, groups, random):
    check_against_reference(folder, groups, random)


@settings(max_examples=15)
@given(GROUPS, st.randoms(use_true_random=True))
def test_order_and_spelling_change_no_strict_score(folder, groups, random):
    first, second = (compare(folder, *sides(groups), random) for _ in range(2))
    assert (counts(first), first.cell_agreement) == (counts(second), second.cell_agreement)


@settings(max_examples=25)
@given(GROUPS, st.randoms(use_true_random=True))
def test_groups_too_large_to_weigh_are_never_overrated_and_say_when_underrated(folder, groups, random):
    gold, candidate = sides(groups)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alignment, "LARGEST_ASSIGNMENT", 4)
        found = compare(folder, gold, candidate, random)
    exact = reference_counts(gold, candidate, TOLERANCE)
    assert found.matched_rows == exact[0]
    assert counts(found) <= exact
    assert counts(found)[1] == exact[1] or "approximate_pairing" in {d.kind for d in found.diagnoses}
