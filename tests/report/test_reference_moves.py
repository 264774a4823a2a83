"""How a reference that moved is shown."""

import json

import pytest

from leadline.report.reference_moves import where_they_differ

LAKES = [f"Lake {n}" for n in range(20)]
PARTS = {"mean": 1904.4285714285713, "median": 1884.0, "maximum": 2269}


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (PARTS, PARTS | {"maximum": 2300}, ("maximum: 2269; …", "maximum: 2300; …")),
        ({"mean": 1 / 3}, {"mean": None}, ("mean: 0.33333333333", "mean: no value")),
        (LAKES, [*LAKES[:-1], "Tarn"], ("Lake 19; …", "Tarn; …")),
        (LAKES, [*LAKES, "Tarn"], ("…", "Tarn; …")),
        (["a", "b"], ["b", "a"], ('["a", "b"]', '["b", "a"]')),
    ],
)
def test_a_list_or_parts_show_what_differs(before, after, shown):
    assert where_they_differ(json.dumps(before), json.dumps(after)) == shown


def test_a_lone_value_shows_whole():
    assert where_they_differ(1 / 3, None) == ("0.33333333333", "no value")
    assert where_they_differ("[north", "12") == ("[north", "12")
