"""What each synthetic package is like, and the sites, times and readings that the seed draws for it."""

import csv
import io
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import product
from typing import Literal, NamedTuple

REGISTRY = 0
"""The index of the package that lists the sites."""
ISO = "%Y-%m-%d %H:%M:%S"
US = "%m/%d/%y %H:%M"
DAY = "%Y-%m-%d"
US_DAY = "%m/%d/%Y"


class Unit(NamedTuple):
    name: str
    category: str
    destination: str
    argument: str
    """Its name in the gold code's `observation`."""
    factor: float
    span: tuple[float, float]
    """Of plausible values, in the target's unit."""


FRACTION = Unit("m3/m3", "volumetric_water_content", "volumetric_water_content_m3_m3", "vwc", 1, (0.06, 0.45))
PERCENT = FRACTION._replace(name="%", factor=0.01)
MASS = Unit("g/g", "gravimetric_water_content", "gravimetric_water_content_gH2O_gs", "gwc", 1, (0.05, 0.9))
KPA = Unit("kPa", "soil_water_potential", "water_potential_kPa", "kpa", 1, (-1500, -10))
MPA = KPA._replace(name="MPa", factor=1000)


@dataclass(frozen=True)
class Design:
    layout: Literal["logger", "wide_depths", "long", "wide_sites", "survey", "cores", "sensors"]
    coordinates: Literal["payload", "file", "readme", "registry", "none"]
    value: str
    """The moisture column's name, or its stem."""
    unit: Unit = FRACTION
    time: str = "DateTime"
    time_format: str = ISO
    utc_offset: int = -7
    clock: str = "UTC-7"
    """How the README names the time zone."""
    site: str = "Site"
    missing: str = "-9999"
    delimiter: str = ","
    minutes: int | None = 60
    """None for discrete samples."""
    cluster: str | None = None
    warming: Literal["none", "half", "all"] = "none"
    confidence: float = 0.95
    flaw: Literal["no moisture", "few", "undated", "warmed", "older"] | None = None
    """Why it is excluded."""


MST, MDT = "Mountain Standard Time all year", "Mountain Daylight Time"

RIDGE = Design("logger", "file", "VWC", time="TIMESTAMP", missing="NAN", minutes=30, cluster="ridge_stations")
CAMPAIGN = Design(
    "survey", "payload", "TDR_SM(VWC%)", PERCENT, "Collection Date", DAY, -6, "UTC-6", "SampleSiteCode"
)
CAMPAIGN = replace(CAMPAIGN, minutes=None, cluster="summer_campaigns")
MEADOW = Design("sensors", "file", "SWC", time="Date Time", clock=MST, site="Plot", cluster="meadow_plots")
CORES = Design(
    "cores",
    "payload",
    "Soil Water Content (g H2O per g soil)",
    MASS,
    "Date_Collected",
    US_DAY,
    -6,
    MDT,
    "Plot",
)
CORES = replace(CORES, missing="NA", minutes=None)
WELLS = Design(
    "wide_sites", "registry", "vol_water_content", FRACTION, "Date", DAY, -6, "UTC-6", minutes=1440
)
PIT = Design("long", "file", "Volumetric Water Content", time="date.time", time_format=US, site="Location")
TREES = Design("wide_depths", "file", "MatricPotential", KPA, "Timestamp", missing="-99999", delimiter=";")

INCLUDED = (
    RIDGE,
    replace(RIDGE, unit=PERCENT, minutes=15),
    replace(RIDGE, value="WaterPotential", unit=KPA, coordinates="registry"),
    replace(RIDGE, layout="wide_depths", minutes=60, missing="-9999"),
    CAMPAIGN,
    replace(CAMPAIGN, value="VWC", coordinates="file"),
    replace(CORES, cluster=CAMPAIGN.cluster, site=CAMPAIGN.site, clock="UTC-6"),
    MEADOW,
    replace(MEADOW, warming="half", confidence=0.6),
    replace(WELLS, cluster="hillslope_wells"),
    replace(WELLS, cluster="hillslope_wells", value="moisture", unit=PERCENT, coordinates="readme"),
    PIT,
    replace(PIT, value="Soil moisture (%)", unit=PERCENT, utc_offset=0, clock="UTC", coordinates="payload"),
    replace(
        PIT, value="theta", time="obs_time", time_format=ISO, clock=MST, coordinates="none", confidence=0.7
    ),
    TREES,
    replace(TREES, value="MP", unit=MPA, site="Tree", minutes=1440, coordinates="readme"),
    replace(TREES, value="MC", unit=FRACTION, delimiter=",", time="DateTime", clock=MST, missing=""),
    CORES,
    replace(RIDGE, value="SoilMoisture", cluster=None, minutes=120, utc_offset=0, clock="UTC"),
)
EXCLUDED = (
    replace(PIT, value="Nitrate (mg/L)", flaw="no moisture"),
    replace(CAMPAIGN, cluster=None, flaw="few"),
    replace(CORES, value="NMR water content", unit=FRACTION, flaw="undated"),
    replace(MEADOW, cluster=None, warming="all", flaw="warmed"),
    replace(PIT, flaw="older"),
)
SUPERSEDING = PIT
"""The included design of which the `older` package is an earlier version."""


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
