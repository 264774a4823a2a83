"""The beam task's ring, tracked by Xsuite."""

import threading
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from leadline.builtin.beam.task import CELLS, HALF_CELL_METRES, BeamTask
from leadline.core.errors import InputError
from leadline.studies.holdout.tasks import Array

MOMENTUM_EV = 7e12

_one_ring = threading.Lock()


def track_with_xsuite(task: BeamTask, points: Array) -> Array:
    """Each point has its own magnets, so the ring is set and tracked once for each."""
    if not find_spec("xtrack"):
        raise InputError("tracker: xsuite needs Xsuite. Run: pip install 'leadline[xsuite]'")
    import xtrack

    survived = []
    with _one_ring:
        ring = _ring(task.aperture_mm / 1000)
        for (*_, x, y, delta), *strengths in zip(points, *task.magnets(points), strict=True):
            _set_magnets(ring, *strengths)
            particle = xtrack.Particles(p0c=MOMENTUM_EV, x=x, y=y, delta=delta)
            ring.track(particle, num_turns=task.turns)
            survived.append(particle.state[0] > 0)
    return np.array(survived, dtype=float)


def _set_magnets(ring: Any, focusing: float, defocusing: float, sextupole: float) -> None:
    ring.element_dict["focusing"].knl[1] = focusing
    ring.element_dict["defocusing"].knl[1] = -defocusing
    ring.element_dict["sextupole"].knl[2] = sextupole


@cache
def _ring(aperture_metres: float) -> Any:
    import xtrack

    ring = xtrack.Line(
        elements={
            "sextupole": xtrack.Multipole(knl=[0, 0, 0]),
            "focusing": xtrack.Multipole(knl=[0, 0]),
            "defocusing": xtrack.Multipole(knl=[0, 0]),
            "drift": xtrack.Drift(length=HALF_CELL_METRES),
            "aperture": xtrack.LimitEllipse(a=aperture_metres, b=aperture_metres),
        },
        element_names=["sextupole", *["focusing", "drift", "defocusing", "drift"] * CELLS, "aperture"],
    )
    ring.build_tracker()
    return ring
