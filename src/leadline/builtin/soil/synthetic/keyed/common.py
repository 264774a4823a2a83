"""What the gold modules share. Model-written, for synthetic packages."""

import csv
import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Places = dict[str, tuple[float, float]]

SERIES = ("site_id", "depth_m", "replicate")
MISSING = ("", "NAN", "NA", "-9999", "-99999")


@dataclass
class Context:
    map_json: list[Any]
    base_dir: Path
    ref_idx: int = 0

    @classmethod
    def load(cls, mapping_path: Path, base_dir: Path) -> "Context":
        return cls(json.loads(Path(mapping_path).read_text(encoding="utf-8")), Path(base_dir))

    def dsid(self, index: int) -> str:
        return str(self.map_json[index]["dataset_identifier"])

    def rows(self, index: int, name: str, above: int = 0, below: int = 0, delimiter: str = ",") -> list[Row]:
        """`above` and `below` count the lines around the header that are not data."""
        lines = (self.base_dir / self.dsid(index) / name).read_text(encoding="utf-8").splitlines()
        return list(csv.DictReader(lines[above:], delimiter=delimiter))[below:]


@dataclass
class Result:
    dataset_id: str
    harmonized_data: list[Row]
    location_data: list[Row]


def utc(text: str, time_format: str, utc_offset: int) -> datetime:
    return datetime.strptime(text, time_format) - timedelta(hours=utc_offset)


def number(text: str, factor: float = 1) -> float | None:
    return None if text in MISSING else round(float(text) * factor, 9)


def places(rows: list[Row], site: str, latitude: str, longitude: str) -> Places:
    return {row[site]: (float(row[latitude]), float(row[longitude])) for row in rows}


def observation(time: datetime, site: str, depth_m: float, replicate: int, **moisture: float | None) -> Row:
    return {
        "datetime_UTC": time,
        "site_id": site,
        "depth_m": depth_m,
        "replicate": replicate,
        "is_timeseries": False,
        "interval_min": None,
        "volumetric_water_content_m3_m3": moisture.get("vwc"),
        "gravimetric_water_content_gH2O_gs": moisture.get("gwc"),
        "water_potential_kPa": moisture.get("kpa"),
    }


def result(dataset_id: str, rows: list[Row], where: Places, is_timeseries: bool, flag: str | None) -> Result:
    """Drops rows with no moisture value, and fills in the minutes since each series' previous row."""
    rows = [row for row in rows if any(row[name] is not None for name in row if "water" in name)]
    rows.sort(key=lambda row: [row[name] for name in (*SERIES, "datetime_UTC")])
    for previous, row in zip([None, *rows], rows, strict=False):
        row["is_timeseries"] = is_timeseries
        if is_timeseries and previous and all(previous[name] == row[name] for name in SERIES):
            row["interval_min"] = (row["datetime_UTC"] - previous["datetime_UTC"]) / timedelta(minutes=1)
    locations = []
    for site in dict.fromkeys(row["site_id"] for row in rows):
        latitude, longitude = where.get(site, (None, None))
        position = {"site_id": site, "latitude": latitude, "longitude": longitude}
        locations.append({**position, "source_dataset_id": dataset_id, "qc_flag": flag})
    table = [{**row, "datetime_UTC": f"{row['datetime_UTC'].isoformat()}Z"} for row in rows]
    return Result(dataset_id, table, locations)
