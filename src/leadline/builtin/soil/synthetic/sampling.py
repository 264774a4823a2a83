"""The truth behind a synthetic package: its sites, times and readings."""

import csv
import io
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import product

from leadline.builtin.soil.synthetic.designs import Design

STEPS = 16
GAP_SHARE = 0.04
FIXED_DEPTHS: dict[str, list[float]] = {"cores": [2.5, 10, 22.5], "survey": [12], "wide_sites": [25]}
Reading = tuple[datetime, str, float, int]
"""Local time, site, depth in centimetres and replicate."""


@dataclass
class Sample:
    design: Design
    index: int
    identifier: str
    doi: str
    sites: dict[str, tuple[float, float]]
    times: list[datetime]
    depths: list[float]
    replicates: list[int]
    cells: dict[Reading, str] = field(default_factory=dict)
    """As the raw file spells them."""

    @property
    def warmed(self) -> list[str]:
        return {"none": [], "half": list(self.sites)[1::2], "all": list(self.sites)}[self.design.warming]

    def stamp(self, time: datetime) -> str:
        return time.strftime(self.design.time_format)

    def table(self, rows: Iterable[Sequence[object]]) -> str:
        text = io.StringIO()
        csv.writer(text, delimiter=self.design.delimiter, lineterminator="\n").writerows(rows)
        return text.getvalue()


def sample(design: Design, index: int, seed: int) -> Sample:
    chance = random.Random(f"{seed}/{index}")
    start = datetime(2016 + int(chance.random() * 7), 6, 1) + timedelta(days=int(chance.random() * 60))
    step = timedelta(minutes=design.minutes or 21 * 1440)
    steps = STEPS if design.minutes else 1 if design.layout == "survey" else 2
    depths = FIXED_DEPTHS.get(design.layout, [5 + 5 * int(chance.random() * 2), 30, 60])
    drawn = Sample(
        design,
        index,
        identifier=f"synthetic-{int(chance.random() * 16**12):012x}",
        doi=f"doi:10.5555/SYNTHETIC.{seed}.{index}",  # A prefix that is set aside for examples.
        sites=_sites(design, index, seed),
        times=[start + step * number for number in range(steps)],
        depths=depths,
        replicates={"survey": [1, 2, 3], "cores": [1, 2]}.get(design.layout, [1]),
    )
    low, high = design.unit.span
    for site, depth, replicate in product(drawn.sites, drawn.depths, drawn.replicates):
        wetness = 0.3 + 0.7 * chance.random()
        for time in drawn.times:
            wetness *= 1 - 0.03 * chance.random()
            value = f"{(low + wetness * (high - low)) / design.unit.factor:.4g}"
            drawn.cells[time, site, depth, replicate] = (
                design.missing if chance.random() < GAP_SHARE else value
            )
    return drawn


def _sites(design: Design, index: int, seed: int) -> dict[str, tuple[float, float]]:
    """The datasets of a cluster share their sites."""
    chance = random.Random(f"{seed}/sites/{design.cluster or index}")
    prefix = "".join(chr(ord("A") + int(chance.random() * 26)) for _ in range(3))
    count = 1 if design.flaw == "few" else {"survey": 12, "cores": 6, "sensors": 4}.get(design.layout, 3)
    return {
        f"{prefix}{number}": (round(38.9 + 0.1 * chance.random(), 6), round(-107 + 0.1 * chance.random(), 6))
        for number in range(1, count + 1)
    }
