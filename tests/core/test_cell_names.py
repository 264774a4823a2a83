"""The suffixes of a cell's names are made from its fields, and read back by one function."""

from dataclasses import replace

import pytest

from leadline.core.cells import parse_names
from tests.support.toy import toy_cell


@pytest.mark.parametrize("model", ["sonnet", "claude@20260101", "~vendor/latest"])
def test_shown_names_parse_to_the_cells_own(model):
    cell = toy_cell(model=model)
    cell = replace(cell, setting={**cell.setting, "versions": {"soil": "1.2+ab12"}})
    versioned = cell.renamed(condition=cell.versioned_condition)
    suffixed = versioned.renamed(model=versioned.suffixed_model)
    answered = suffixed.renamed(model=suffixed.model_with("vendor/june"))
    assert answered.contestant.model == f"{model}~{versioned.fingerprint[:6]}~vendor-june"
    assert answered.condition == "plain@1.2+ab12"
    cells = [cell, versioned, suffixed, answered]
    for each in cells:
        assert (each.base_model, each.base_condition) == (model, "plain")
        assert parse_names(each.contestant.model, each.condition) == (model, "plain")
    assert [each.superseded for each in cells] == [False, False, True, True]
