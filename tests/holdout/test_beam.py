import numpy as np
import pytest

from leadline.builtin.beam.task import CELLS, HALF_CELL_METRES, BeamTask
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.studies.holdout.freezing import changed_share
from leadline.studies.holdout.points import from_unit, uniform
from tests.support import needs


@pytest.fixture(scope="module")
def reference():
    table = np.loadtxt(needs.shared_data("beam/xsuite_reference_1000.csv"), delimiter=",", skiprows=1)
    assert len(table) == 1000
    return table[:, :6], table[:, 6]


def random_points(size):
    return from_unit(uniform(size, 6, 0, 0), *BeamTask().bounds())


def test_the_tracker_gives_xsuites_label_on_every_reference_point(reference):
    points, survived = reference
    assert BeamTask().simulate(points).tolist() == survived.tolist()


def test_the_quadrupoles_give_the_tunes_that_were_asked_for():
    points = random_points(20)
    magnets = BeamTask(qx_error=0.1).magnets(points)
    drift = np.array([[1, HALF_CELL_METRES], [0, 1]])
    for point, focusing, defocusing in zip(points, magnets.focusing, magnets.defocusing, strict=True):
        for tune, sign in ((point[0] + 0.1, 1), (point[1], -1)):
            cell = drift @ [[1, 0], [sign * defocusing, 1]] @ drift @ [[1, 0], [-sign * focusing, 1]]
            assert CELLS * np.arccos(np.trace(cell) / 2) / (2 * np.pi) == pytest.approx(tune)


def test_a_label_does_not_depend_on_the_other_points_of_its_call():
    task, points = BeamTask(), random_points(12)
    assert [task.simulate(point[None])[0] for point in points] == task.simulate(points).tolist()


def test_no_holdout_label_hangs_on_the_last_digits_of_a_cosine(lab, monkeypatch):
    """The cosine is the tracker's one function whose rounding differs between machines."""
    study, cosine, noise = (
        select(lab.project, Request.parse(["study=beam"])).study,
        np.cos,
        np.random.default_rng(0),
    )
    points, labels = study.freeze.sets["holdout"]
    monkeypatch.setattr(np, "cos", lambda angle: cosine(angle) * noise.normal(1, 1e-12, angle.shape))
    assert study.task.simulate(np.tile(points, (10, 1))).tolist() == labels.tolist() * 10


def test_the_shipped_shifts_and_boundary_bite(lab):
    study = select(lab.project, Request.parse(["study=beam-difficulty"])).study
    sets = study.freeze.sets
    nearest = [study._nearest.scores(256, seed, 1) for seed in range(1, 5)]
    means = {name: np.mean([scores[name] for scores in nearest]) for name in sets}
    assert sets["boundary"].labels.sum() == 256
    assert means["boundary"] < means["holdout"] - 0.15
    for name in study.spec.shifts:
        assert changed_share(sets["holdout"], sets[f"shift_{name}"]) > 0.15
        assert means[f"shift_{name}"] < means["holdout"] - 0.04


@pytest.mark.opt_in
def test_xsuite_agrees_with_the_reference_and_under_shifts(reference):
    """Needs `pip install 'leadline[xsuite]'`."""
    needs.module("xtrack")
    points, survived = reference
    assert BeamTask(tracker="xsuite").simulate(points).tolist() == survived.tolist()
    for shift in ({"aperture_mm": 100}, {"sextupole_scale": 5}, {"qx_error": -0.3, "qy_error": -0.3}):
        ours, theirs = (
            BeamTask(tracker=name, **shift).simulate(points[:300]) for name in ("numpy", "xsuite")
        )
        assert ours.tolist() == theirs.tolist()
