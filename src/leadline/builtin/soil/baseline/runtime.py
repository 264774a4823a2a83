"""Harmonizes a package by a plan that string matching made. The plan is at the end of the file."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

Plan = dict[str, Any]
Row = dict[str, str]

KEY = ["datetime_UTC", "site_id", "depth_m", "replicate"]
MOISTURE = ["volumetric_water_content_m3_m3", "gravimetric_water_content_gH2O_gs", "water_potential_kPa"]
US_FORMATS = [f"%m/%d/{year}{clock}" for year in ("%y", "%Y") for clock in (" %H:%M", " %H:%M:%S", "")]
SENTINEL = re.compile(r"-9{3,}(\.0*)?")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def read_table(path: Path) -> Iterator[Row]:
    """The header is the first of the widest lines at the top. A units row stays, and has no numbers."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        top = list(islice(file, 10))
        delimiter = max(",;\t", key="".join(top).count)
        widths = [len(cells) for cells in csv.reader(top, delimiter=delimiter)]
        named = [number for number, width in enumerate(widths) if width == max(widths)]
        file.seek(0)
        lines = csv.reader(file, delimiter=delimiter)
        header = [name.strip() for name in next(islice(lines, named[0], None))] if named else []
        yield from (dict(zip(header, map(str.strip, cells), strict=False)) for cells in lines if cells)


def to_number(text: str) -> float | None:
    return float(text) if NUMBER.fullmatch(text) and not SENTINEL.fullmatch(text) else None


def to_time(text: str) -> datetime | None:
    for time_format in (None, *US_FORMATS):
        try:
            return datetime.strptime(text, time_format) if time_format else datetime.fromisoformat(text)
        except ValueError:
            continue
    return None


def observations(
    folder: Path, table: Plan, utc_offset: float
) -> Iterator[tuple[tuple[Any, ...], str, float]]:
    for row in read_table(folder / table["file"]):
        if time := to_time(row.get(table["time"], "")):
            offset = time.utcoffset()
            time = time.replace(tzinfo=None) - (timedelta(hours=utc_offset) if offset is None else offset)
        depths = [float(each) for each in re.findall(r"\d+\.?\d*", row.get(table["depth"], ""))]
        for value in table["values"]:
            number = to_number(row.get(value["column"], ""))
            if number is not None:
                depth = sum(depths) / len(depths) * table["depth_factor"] if depths else value["depth_m"]
                replicate = to_number(row.get(table["replicate"], "")) or value["replicate"]
                key = (time, row.get(table["site"]) or value["site"], depth and round(depth, 6), replicate)
                yield key, value["variable"], round(number * value["factor"], 9)


def harmonized(folder: Path, plan: Plan) -> Iterator[dict[str, Any]]:
    cells: dict[tuple[Any, ...], dict[str, float]] = {}
    seen: Counter[tuple[Any, ...]] = Counter()
    for table in plan["tables"]:
        for key, variable, number in observations(folder, table, plan["utc_offset"]):
            seen[key, variable] += 1  # A repeated key makes a further row.
            cells.setdefault((*key, seen[key, variable]), {})[variable] = number
    previous: dict[tuple[Any, ...], datetime] = {}
    for key in sorted(cells, key=lambda key: key[0] or datetime.min):
        time, series = key[0], key[1:4]
        row = dict(zip(KEY, (time and f"{time.isoformat()}Z", *series), strict=True)) | cells[key]
        if plan["is_timeseries"] and time:
            row["interval_min"] = (
                (time - previous[series]) / timedelta(minutes=1) if series in previous else None
            )
            previous[series] = time
        yield row | {"is_timeseries": plan["is_timeseries"]}


def locations(raw: Path, plan: Plan, sites: Iterable[str]) -> Iterator[dict[str, Any]]:
    source = plan["places"]
    known = {row.get(source["site"]): row for row in read_table(raw / source["file"])} if source else {}
    for site in sorted(sites):
        row: dict[str, Any] = {"site_id": site, "source_dataset_id": plan["package"], "qc_flag": "g2"}
        if site in known:
            row |= {axis: to_number(known[site].get(source[axis], "")) for axis in ("latitude", "longitude")}
            row["qc_flag"] = source["flag"]
        yield row


def save(name: str, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main(plan: Plan) -> None:
    raw = Path(os.environ["DATA_DIR"], "raw")
    rows = list(harmonized(raw / plan["package"], plan))
    save("harmonized.csv", [*KEY, "is_timeseries", "interval_min", *MOISTURE], rows)
    columns = ["site_id", "latitude", "longitude", "source_dataset_id", "qc_flag"]
    save("locations.csv", columns, locations(raw, plan, {row["site_id"] for row in rows}))
