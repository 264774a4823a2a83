"""Releases and skill versions as separate series, and what a report says changed last."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.core.labels import is_versioned_name, shortest
from leadline.report.story import last_changes
from leadline.results.history import History
from leadline.results.versions import Version, lines
from tests.support.literal_results import cell_rows, literal_table


def version(release, skill, *, data=None, digest="0123abcd"):
    table = literal_table(
        cell_rows({"a": 1, "b": 0}),
        factors={"release": release},
        hashes={"release": data or release},
        settings={"agent_default_plain": {"versions": {"units": f"{skill}+{digest}"}}},
    )
    return Version(release, None, table)


def history(states):
    return History("literal", [version(*each.split("/")) for each in states.split()])


def arranged(found):
    return [" ".join(f"{point.version}({point.held})" for point in each.points) for each in found.series]


@pytest.mark.parametrize(
    ("states", "expected", "last"),
    [
        ("v1/1.0 v2/1.0 v2/2.0", ["v1(units 1.0) v2(units 1.0)", "1.0(v2) 2.0(v2)"], ["units 2.0", "v2"]),
        ("v1/1.0 v1/2.0 v2/2.0", ["v1(units 2.0) v2(units 2.0)", "1.0(v1) 2.0(v1)"], ["v2", "units 2.0"]),
        ("v1/1.0 v2/2.0 v3/2.0", ["v1(units 1.0) v2(units 2.0) v3(units 2.0)"], ["v3"]),
        ("v1/1.0", ["1.0(v1)"], []),
    ],
)
def test_one_thing_changes_in_a_series(states, expected, last):
    found = history(states)
    assert arranged(found) == expected
    assert [steps[0].new.title for steps in last_changes(found, [found.versions[-1].table])] == last


def test_a_skill_that_came_with_a_release_is_named_beside_it():
    assert [point.changed for point in history("v1/1.0 v2/2.0 v3/2.0").points] == [[], ["units"], []]


def test_a_release_with_the_data_of_an_earlier_one_shows_their_trials_once():
    states = [
        ("v1", "1.0", "a"),
        ("v1", "2.0", "a"),
        ("v2", "1.0", "b"),
        ("v3", "1.0", "a"),
        ("v3", "2.0", "a"),
    ]
    found = History("literal", [version(release, skill, data=data) for release, skill, data in states])
    assert arranged(found) == ["v1(units 1.0) v2(units 1.0) v3(units 1.0)", "1.0(v3) 2.0(v3)"]


@given(st.sets(st.tuples(st.integers(1, 4), st.integers(1, 4)), min_size=1))
def test_every_version_is_shown_and_each_step_names_all_that_changed(states):
    versions = [version(f"v{release}", f"{skill}.0") for release, skill in sorted(states)]
    found = lines(versions)
    assert {each for line in found for each in line.versions} == set(versions)
    for line in found:
        assert len({line.name(place) for place in range(len(line.versions))}) == len(line.versions)
        for place in range(1, len(line.versions)):
            old, new = line.versions[place - 1].parts, line.versions[place].parts
            assert {name for name in new if new[name] != old[name]} == {
                line.subject,
                *line.also_changed(place),
            }


def test_a_hash_is_shown_only_where_two_texts_share_a_version():
    texts = [version("v1", "1.0"), version("v1", "1.1"), version("v1", "1.1", digest="ffff0000")]
    assert History("literal", texts).names == ["units 1.0", "units 1.1+0123abcd", "units 1.1+ffff0000"]
    releases = [version("v1+0123abcd", "1.0"), version("v2", "1.0")]
    assert History("literal", releases).names == ["v1+0123abcd", "v2"]
    own = {"a": "1+build+0123abcd", "server": "0123abcd"}
    assert shortest(own, [own, {"b": "1+build+ffff0000"}]) == {"a": "1+build", "server": "unversioned"}


@pytest.mark.parametrize(
    ("typed", "fits"),
    [
        *((f"ours@{each}", True) for each in ("1.0_2", "1.0+0123abcd_2", "1.0+0123abcd_2+ffff0000")),
        *((each, False) for each in ("ours@1.0", "ours@1x0_2", "ours@1.0+0123_2", "ours", "yours@1.0_2")),
    ],
)
def test_a_typed_version_needs_no_hash(typed, fits):
    assert is_versioned_name(typed, "ours", {"a": "1.0+0123abcd", "b": "2+ffff0000"}) == fits
