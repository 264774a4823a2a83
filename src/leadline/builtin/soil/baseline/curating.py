"""The baseline's curator."""

import json
import re
from collections.abc import Iterable
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from leadline.builtin.soil.baseline.matching import Package, RawTable
from leadline.builtin.soil.baseline.runtime import to_time
from leadline.studies.harmonization.similarity import header_words, similarity

MANIPULATIONS = re.compile(r"warm|irrigat|fertiliz|drought|rain exclusion", re.I)
FEWEST_TIMES_OF_A_SERIES = 10


def curate(package: Package, exemplars: Path | None) -> dict[str, Any]:
    tables = package.tables
    payload = {name: table for name, table in tables.items() if table.moisture}
    places = [name for name, table in tables.items() if table.has_coordinates]
    sensors = [name for name, table in tables.items() if table.column("sensor") and name not in payload]
    interval = next(filter(None, map(_interval, payload.values())), None)
    manipulation = MANIPULATIONS.search(package.prose)
    dated = any(table.column("time") for table in payload.values())

    def listed(names: Iterable[str]) -> list[dict[str, object]]:
        return [{"filename": name, "columns": tables[name].columns} for name in names]

    return {
        "package_id": package.identifier,
        "doi": package.task["doi"],
        "curator_decision": "EXCLUDE" if not dated else "FLAG_FOR_REVIEW" if manipulation else "INCLUDE",
        "exclusion_reason": None if dated else "No table has both a moisture column and a time column.",
        "data_payload_files": listed(payload),
        "location_metadata_files": listed(places),
        "sensor_metadata_files": listed(sensors),
        "location_resolution": _location(places, payload, package),
        "time_series_inference": {
            "is_timeseries": interval is not None,
            "interval_min": interval,
            "reasoning": f"A series has {FEWEST_TIMES_OF_A_SERIES} or more different times.",
        },
        "experimental_context": {
            "manipulation_detected": bool(manipulation),
            "manipulation_type": manipulation[0] if manipulation else None,
            "recommendation": "flag_for_review" if manipulation else "include_all",
        },
        "similar_dataset_reference": _most_similar(package, exemplars) if exemplars else None,
    }


def _interval(table: RawTable) -> float | None:
    column = table.column("time") or ""
    times = {time.replace(tzinfo=None) for row in table.rows if (time := to_time(row.get(column, "")))}
    if len(times) < FEWEST_TIMES_OF_A_SERIES:
        return None
    return median((later - earlier) / timedelta(minutes=1) for earlier, later in pairwise(sorted(times)))


def _location(places: list[str], payload: dict[str, RawTable], package: Package) -> dict[str, str]:
    if places:
        return {"source": "data_payload" if payload.keys() & places else "location_metadata_file"}
    if package.registry:
        return {"source": "varadharajan_lookup", "qc_flag_recommendation": "g1"}
    return {"source": "unresolvable", "qc_flag_recommendation": "g2"}


def _most_similar(package: Package, exemplars: Path) -> dict[str, object] | None:
    own = header_words({name: table.columns for name, table in package.tables.items()})
    others = json.loads((exemplars / "columns.json").read_bytes())
    best = max(others, key=lambda index: similarity(own, header_words(others[index])), default=None)
    return None if best is None else {"index": int(best), "reason": "Its headers share the most words."}
