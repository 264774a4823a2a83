"""The shapes that raw files take. Each function writes a sample in one, and says how to read it back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from leadline.builtin.soil.synthetic.sampling import Sample


class Source(NamedTuple):
    """Where one target variable comes from: as code, and as a rule of the mapping."""

    code: str
    pattern: str | None
    prose: str
    types: tuple[str, ...]
    conversion: str | None = None


FROM_CENTIMETRES = "Divide by 100, from cm to m."
ONE_REPLICATE = Source("1", None, "The source has no replicates, so each is 1.", ("constant",))


@dataclass(frozen=True)
class RawLayout:
    payload: dict[str, str]
    headers: Sequence[str]
    loops: Sequence[str]
    """Lines of gold code, each inside the one before."""
    site: Source
    depth: Source
    value: Source
    replicate: Source = ONE_REPLICATE
    sensors: dict[str, str] = field(default_factory=dict)
    remark: str = ""
    """What only the README tells."""


def _column(name: str) -> Source:
    return Source(f"row[{name!r}]", name, f"Take {name} as it is.", ("copy",))


def _columns(code: str, pattern: str) -> Source:
    return Source(
        f"row[f{code!r}]", pattern, f"Reshape the columns {pattern} from wide to long.", ("reshape",)
    )


def _depth_in_name(pattern: str) -> Source:
    return Source("cm / 100", pattern, f"Parse i from {pattern}.", ("extract", "scale"), FROM_CENTIMETRES)


def _stated_depth(sample: Sample) -> Source:
    return Source(
        f"{sample.depths[0] / 100}", None, "Fill with the depth that the README gives.", ("constant",)
    )


def each_row(sample: Sample, name: str, below: int = 0) -> str:
    options = f", below={below}" if below else ""
    options += f", delimiter={sample.design.delimiter!r}" if sample.design.delimiter != "," else ""
    return f"ctx.rows(INDEX, {name!r}{options})"


def _tidy(sample: Sample, header: list[str], rows: list[list[object]]) -> tuple[list[str], str]:
    """A table whose rows start with time and site, with what the design adds or takes away."""
    design = sample.design
    header = [design.time, design.site, *header]
    if design.coordinates == "payload":
        header += ["Latitude", "Longitude"]
        rows = [[*row, *sample.sites[str(row[1])]] for row in rows]
    first = 1 if design.flaw == "undated" else 0
    return header[first:], sample.table(row[first:] for row in [list[object](header), *rows])


def logger(sample: Sample) -> RawLayout:
    design, pattern = sample.design, f"{sample.design.value}_icm"
    header = [design.time, "RECORD", "BattV_Min", *(f"{design.value}_{cm}cm" for cm in sample.depths)]
    payload = {
        f"loggers/{site}_Soil.dat": sample.table(
            [
                ["TOA5", site, "CR1000", "CPU:soil.CR1", "Soil"],
                header,
                ["TS", "RN", "Volts", *(design.unit.name for _ in sample.depths)],
                ["", "", "Min", *("Avg" for _ in sample.depths)],
                *(
                    [
                        sample.stamp(time),
                        record,
                        12.7,
                        *(sample.cells[time, site, cm, 1] for cm in sample.depths),
                    ]
                    for record, time in enumerate(sample.times)
                ),
            ]
        )
        for site in sample.sites
    }
    loops = [
        f"for site in {list(sample.sites)}:",
        "for row in ctx.rows(INDEX, f'loggers/{site}_Soil.dat', above=1, below=2):",
        f"for cm in {sample.depths}:",
    ]
    site = Source("site", None, "Parse the site from the file's name.", ("extract",))
    return RawLayout(
        payload, header, loops, site, _depth_in_name(pattern), _columns(f"{design.value}_{{cm}}cm", pattern)
    )


def wide_depths(sample: Sample) -> RawLayout:
    design, name, pattern = sample.design, "profile_data.csv", f"{sample.design.value}_icm"
    rows: list[list[object]] = [
        [sample.stamp(time), site, *(sample.cells[time, site, cm, 1] for cm in sample.depths)]
        for site, time in product(sample.sites, sample.times)
    ]
    header, text = _tidy(sample, [f"{design.value}_{cm}cm" for cm in sample.depths], rows)
    loops = [f"for row in {each_row(sample, name)}:", f"for cm in {sample.depths}:"]
    value = _columns(f"{design.value}_{{cm}}cm", pattern)
    return RawLayout({name: text}, header, loops, _column(design.site), _depth_in_name(pattern), value)


def long(sample: Sample) -> RawLayout:
    design, name = sample.design, "merged_readings.csv"
    rows: list[list[object]] = [
        [sample.stamp(time), site, cm, cell] for (time, site, cm, _), cell in sample.cells.items()
    ]
    header, text = _tidy(sample, ["Depth (cm)", design.value], rows)
    code = "float(row['Depth (cm)']) / 100"
    depth = Source(code, "Depth (cm)", "Take Depth (cm).", ("copy", "scale"), FROM_CENTIMETRES)
    loops = [f"for row in {each_row(sample, name)}:"]
    return RawLayout({name: text}, header, loops, _column(design.site), depth, _column(design.value))


def wide_sites(sample: Sample) -> RawLayout:
    design, name, pattern = sample.design, "Figure_4.csv", f"i_{sample.design.value}"
    header = [design.time, *(f"{site}_{design.value}" for site in sample.sites)]
    rows = [
        [sample.stamp(time), *(sample.cells[time, site, sample.depths[0], 1] for site in sample.sites)]
        for time in sample.times
    ]
    return RawLayout(
        {name: sample.table([header, ["YYYY-MM-DD", *(design.unit.name for _ in sample.sites)], *rows])},
        header,
        [f"for row in {each_row(sample, name, below=1)}:", f"for site in {list(sample.sites)}:"],
        Source("site", pattern, f"Parse i from {pattern}.", ("extract",)),
        _stated_depth(sample),
        _columns(f"{{site}}_{design.value}", pattern),
        remark=f"Every probe is at a depth of {sample.depths[0]} cm.",
    )


def survey(sample: Sample) -> RawLayout:
    design, name, pattern = sample.design, "TDR_survey.csv", f"{sample.design.value}_i"
    rows: list[list[object]] = [
        [
            sample.stamp(time),
            site,
            *(sample.cells[time, site, sample.depths[0], n] for n in sample.replicates),
        ]
        for site, time in product(sample.sites, sample.times)
    ]
    header, text = _tidy(sample, [f"{design.value}_{n}" for n in sample.replicates], rows)
    return RawLayout(
        {name: text},
        header,
        [f"for row in {each_row(sample, name)}:", f"for replicate in {sample.replicates}:"],
        _column(design.site),
        _stated_depth(sample),
        _columns(f"{design.value}_{{replicate}}", pattern),
        Source("replicate", pattern, f"Parse i from {pattern}.", ("extract",)),
        remark=f"A hand-held probe was read three times at each point, at a depth of {sample.depths[0]} cm.",
    )


def cores(sample: Sample) -> RawLayout:
    design, name = sample.design, "Soil_cores.csv"
    increments = dict(zip(sample.depths, ("0-5 cm", "5-15 cm", "15-30 cm"), strict=True))
    rows: list[list[object]] = [
        [sample.stamp(time), site, increments[cm], replicate, cell]
        for (time, site, cm, replicate), cell in sample.cells.items()
    ]
    header, text = _tidy(sample, ["Depth_Increment", "Replicate", design.value], rows)
    code = "sum(map(float, row['Depth_Increment'].removesuffix(' cm').split('-'))) / 2 / 100"
    return RawLayout(
        {name: text},
        header,
        [f"for row in {each_row(sample, name)}:"],
        _column(design.site),
        Source(code, "Depth_Increment", "Take the range's midpoint.", ("combine", "scale"), FROM_CENTIMETRES),
        _column(design.value),
        _column("Replicate")._replace(code="int(row['Replicate'])"),
    )


def sensors(sample: Sample) -> RawLayout:
    design, name, listing = sample.design, "soil_readings.csv", "sensor_metadata.csv"
    serials = {pair: 9_000_100 + 7 * n for n, pair in enumerate(product(sample.sites, sample.depths))}
    header = [design.time, "Sensor.SN", design.value]
    rows = [
        [sample.stamp(time), serials[site, cm], cell] for (time, site, cm, _), cell in sample.cells.items()
    ]
    installed = [
        [serial, site, cm, "heated" if site in sample.warmed else "ambient"]
        for (site, cm), serial in serials.items()
    ]
    loops = [
        f"for sensor in {each_row(sample, listing)}:",
        f"for row in {each_row(sample, name)}:",
        "if row['Sensor.SN'] == sensor['Sensor.SN'] and sensor['Treatment'] == 'ambient':",
    ]
    found, value = f"Look up Sensor.SN in {listing}.", _column(design.value)
    if sample.warmed:
        value = value._replace(prose=f"{value.prose} Drop the heated plots.", types=("copy", "filter"))
    return RawLayout(
        {name: sample.table([header, *rows])},
        header,
        loops,
        Source(f"sensor[{design.site!r}]", "Sensor.SN", found, ("lookup",)),
        Source("float(sensor['Depth.cm']) / 100", "Sensor.SN", found, ("lookup", "scale"), FROM_CENTIMETRES),
        value,
        sensors={listing: sample.table([["Sensor.SN", design.site, "Depth.cm", "Treatment"], *installed])},
        remark=f"Infrared lamps warm the plots {', '.join(sample.warmed)}." if sample.warmed else "",
    )


LAYOUTS: dict[str, Callable[[Sample], RawLayout]] = {
    shape.__name__: shape for shape in (logger, wide_depths, long, wide_sites, survey, cores, sensors)
}
