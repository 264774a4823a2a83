"""Releases that a model wrote without sight of the reader. Each gives its right value, or may be refused."""

import json
from pathlib import Path

import pytest

from leadline.core.errors import InputError
from tests.support.small_study import study_on

REFUSED = {"date-order-same-year"}
"""Its SQL takes the year of a column that stays text, so it cannot run on what an agent gets."""
CASES = sorted(Path(__file__).with_name("blind_references").iterdir())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_reference_is_right_or_refused_for_a_guess(case, tmp_path, request):
    if case.name == "ecsv-string-ids":
        request.applymarker(pytest.mark.xfail(reason="ECSV files are not read as tables"))
    expected = json.loads((case / "expected.json").read_text())
    try:
        found = study_on(tmp_path, case / "tables", case / "questions.yml").references()["Q1"]
    except InputError as error:
        found = error
    if isinstance(found, InputError):
        assert expected["may_refuse"] or case.name in REFUSED, found
        assert "rests on a guess" in str(found)
    else:
        assert found == pytest.approx(expected["value"], rel=1e-4)
