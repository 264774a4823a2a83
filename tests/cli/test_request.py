"""Overrides are parsed once, and one composition serves all of a study's cells."""

import pytest

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.operations.config.composition import composed, composed_cells
from leadline.operations.config.request import Request

FILES = {
    "params": "studies: {}",
    "conf/config": "defaults: [params, {model: null}, {effort: null}, _self_]",
    "conf/effort/low": "name: low",
    "conf/effort/high": "name: high",
    "conf/model/base": "{id: one, note: '${model.id} at ${effort.name}'}",
    "conf/model/heir": "{defaults: [base, _self_], id: two}",
    "conf/model/keyed": "{id: three, base_url: 'http://127.0.0.1:1', key_variable: OWN_KEY}",
}
CELLS = [{"model": model, "effort": each} for model in ("base", "heir", "keyed") for each in ("low", "high")]


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        (path := tmp_path / f"{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Project(tmp_path, tmp_path)


@pytest.mark.parametrize(
    "words", [[], ["model.id=other", "+model.seed=3"], ["model.base_url=http://localhost:2"]]
)
def test_cells_composed_together_are_as_each_alone(project, words):
    request = Request.parse(words)
    alone = [composed(project, request.choosing(**cell)) for cell in CELLS]
    assert composed_cells(project, request, CELLS) == alone


def test_a_cell_without_a_file_is_named(project):
    with pytest.raises(InputError, match="no model named 'absent'"):
        composed_cells(project, Request(), [{"model": "absent"}])


def test_a_sweep_keeps_ids_as_text_and_the_budget_from_hydra():
    request = Request.parse(["model=a,b~1f", "cases=[007,1.10]", "max_usd=2"])
    assert request.budget == 2
    assert [job.get("model") for job in request.jobs()] == ["a", "b~1f"]
    assert request.without("model").for_hydra() == ["cases=['007','1.10']"]
