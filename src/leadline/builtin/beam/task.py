"""The built-in task: does a particle survive in a ring of thin-lens FODO cells with one sextupole?"""

import threading
from functools import cache
from importlib.util import find_spec
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from leadline.core.errors import InputError
from leadline.core.records import Json
from leadline.studies.holdout.tasks import Array, Task, Variable

# In every paid key, in place of this file's source. Raise it if any label would change.
PHYSICS_VERSION = 1
CELLS = 4
HALF_CELL_METRES = 5.0
AMPLITUDE_COLUMNS = [3, 4]
AMPLITUDE_NUDGE = 0.15
MOMENTUM_EV = 7e12

_one_ring = threading.Lock()


class Magnets(NamedTuple):
    """Integrated strengths, one for each particle's own ring."""

    focusing: Array
    defocusing: Array
    sextupole: Array


class BeamTask(Task):
    frozen_name: ClassVar[str] = "leadline.studies.holdout.beam.BeamTask"
    """Never imported, only hashed: every freeze of this task holds it, so it must not change."""
    description = (
        "A particle circulates in a storage ring with quadrupoles, a sextupole and a round aperture. "
        "It starts with no transverse momentum. The label is 1 if it survives, and 0 if it is lost."
    )
    inputs = (
        Variable("qx", 1.05, 1.45, "horizontal tune"),
        Variable("qy", 1.05, 1.45, "vertical tune"),
        Variable("k2l", 0.2, 2.0, "integrated sextupole strength, in 1/m^2"),
        Variable("x0", 0.0, 0.025, "starting horizontal offset, in m"),
        Variable("y0", 0.0, 0.025, "starting vertical offset, in m"),
        Variable("delta", -0.01, 0.01, "relative momentum error"),
    )
    kind = "classification"

    tracker: Literal["numpy", "xsuite"] = "numpy"
    turns: int = Field(default=256, gt=0)
    aperture_mm: float = Field(default=50, gt=0, allow_inf_nan=False)
    sextupole_scale: float = Field(default=1, allow_inf_nan=False)
    qx_error: float = Field(default=0, ge=-0.5, le=0.5, description="Added to the horizontal tune")
    qy_error: float = Field(default=0, ge=-0.5, le=0.5, description="Added to the vertical tune")

    def identity(self) -> Json:
        ring = {"beam": PHYSICS_VERSION, **self.model_dump(mode="json", exclude_defaults=True)}
        return ring if type(self) is BeamTask else ring | super().identity()

    def simulate(self, points: Array) -> Array:
        return track_with_xsuite(self, points) if self.tracker == "xsuite" else self._track(points)

    def neighbours(self, points: Array) -> tuple[Array, Array]:
        nearer, farther = points.copy(), points.copy()
        nearer[:, AMPLITUDE_COLUMNS] *= 1 - AMPLITUDE_NUDGE
        farther[:, AMPLITUDE_COLUMNS] *= 1 + AMPLITUDE_NUDGE
        return nearer, farther

    def magnets(self, points: Array) -> Magnets:
        """A cell's phase advances obey cos μ = 1 ∓ L(f − d) − L²fd/2, which is solved for f and d."""
        tunes = points[:, :2] + (self.qx_error, self.qy_error)
        cos_x, cos_y = np.cos(2 * np.pi * tunes / CELLS).T
        difference = (cos_y - cos_x) / (2 * HALF_CELL_METRES)
        product = (2 - cos_x - cos_y) / HALF_CELL_METRES**2
        total = np.sqrt(difference**2 + 4 * product)
        return Magnets(
            (total + difference) / 2, (total - difference) / 2, points[:, 2] * self.sextupole_scale
        )

    def _track(self, points: Array) -> Array:
        focusing, defocusing, sextupole = self.magnets(points)
        planes = np.array([[1.0], [-1.0]])  # A quadrupole that focuses x defocuses y.
        half_cells = (-focusing * planes, defocusing * planes) * CELLS
        drift = HALF_CELL_METRES / (1 + points[:, 5])
        position = points[:, AMPLITUDE_COLUMNS].T.copy()
        momentum = np.zeros_like(position)
        x, y = position
        alive = np.ones(len(points), dtype=bool)
        for _ in range(self.turns):
            momentum[0] -= sextupole * (x * x - y * y) / 2
            momentum[1] += sextupole * x * y
            for kick in half_cells:
                momentum += kick * position
                position += drift * momentum
            alive &= x * x + y * y <= (self.aperture_mm / 1000) ** 2
            # A lost particle is parked on the axis, where its coordinates cannot overflow.
            position *= alive
            momentum *= alive
        return alive.astype(float)


def track_with_xsuite(task: BeamTask, points: Array) -> Array:
    """Label the points with Xsuite. Each has its own magnets, so the ring is set anew for each."""
    if not find_spec("xtrack"):
        raise InputError("tracker: xsuite needs Xsuite. Run: pip install 'leadline[xsuite]'")
    import xtrack

    magnets = task.magnets(points)
    survived = []
    with _one_ring:
        ring = _ring(task.aperture_mm / 1000)
        for (*_, x, y, delta), focusing, defocusing, sextupole in zip(points, *magnets, strict=True):
            ring.element_dict["focusing"].knl[1] = focusing
            ring.element_dict["defocusing"].knl[1] = -defocusing
            ring.element_dict["sextupole"].knl[2] = sextupole
            particle = xtrack.Particles(p0c=MOMENTUM_EV, x=x, y=y, delta=delta)
            ring.track(particle, num_turns=task.turns)
            survived.append(particle.state[0] > 0)
    return np.array(survived, dtype=float)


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
