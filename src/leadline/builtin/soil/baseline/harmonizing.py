"""The baseline's harmonizer: a plan from the bundle and the headers, written out as code and as a mapping."""

import json
import re
from pathlib import Path
from pprint import pformat
from statistics import median
from typing import Any

from leadline.builtin.soil.baseline import runtime
from leadline.builtin.soil.baseline.matching import (
    GRAVIMETRIC,
    MOISTURE_WORDS,
    POTENTIAL,
    VOLUMETRIC,
    Package,
    RawTable,
)
from leadline.builtin.soil.baseline.runtime import Plan, to_number
from leadline.studies.harmonization.bundles import Reading, read_bundle
from leadline.studies.harmonization.memo import json_text

CATEGORIES = {
    VOLUMETRIC: "volumetric_water_content",
    GRAVIMETRIC: "gravimetric_water_content",
    POTENTIAL: "soil_water_potential",
}
LENGTH = re.compile(r"(\d+(?:\.\d+)?) ?(cm|m)(?![a-z])", re.I)
METRES = {"cm": 0.01, "m": 1}


def harmonize(package: Package, bundle_path: Path) -> dict[str, str]:
    bundle = read_bundle(json.loads(bundle_path.read_bytes()), package.identifier)
    files = {field: sorted(names or ()) for field, names in bundle.files.items()}
    tables = {name: package.tables[name] for name in files["data_payload_files"] if name in package.tables}
    offset = re.search(r"(?:UTC|GMT) ?([+-]\d{1,2})\b", package.prose)
    plan = {
        "package": package.identifier,
        "utc_offset": int(offset[1]) if offset else 0,
        "is_timeseries": bool(bundle.is_timeseries),
        "tables": [_table_plan(name, table, package) for name, table in tables.items() if table.moisture],
        "places": _places_plan(package, bundle),
    }
    entry = {
        "index": package.task["index"],
        "dataset_identifier": package.identifier,
        "doi": package.task["doi"],
        "archive_repository": "ESS-DIVE",
        **{field: names or None for field, names in files.items()},
        "harmonization_mappings": _rules(plan) or "EXCLUDED: No column is named as soil moisture.",
    }
    source = Path(runtime.__file__).read_text(encoding="utf-8")
    program = {"harmonize.py": f"{source}\n\nmain(\n{pformat(plan, sort_dicts=False)}\n)\n"}
    return {"mapping.json": json_text(entry), **(program if plan["tables"] else {})}


def _table_plan(name: str, table: RawTable, package: Package) -> Plan:
    columns = {role: table.column(role) for role in ("time", "site", "depth", "replicate")}
    depth_text = f"{columns['depth']} {table.rows[0].get(columns['depth'] or '')}"
    return {
        "file": name,
        **columns,
        "depth_factor": 0.01 if "cm" in depth_text.lower() else 1,
        "values": [_value_plan(column, table, package) for column in table.moisture],
    }


def _value_plan(column: str, table: RawTable, package: Package) -> Plan:
    variable = table.moisture[column]
    numbers = [number for row in table.rows if (number := to_number(row.get(column, ""))) is not None]
    if variable == POTENTIAL:
        factor: float = 1000 if "mpa" in column.lower() else 1
    else:
        factor = 0.01 if numbers and median(numbers) > 1 else 1
    in_name = LENGTH.search(column)
    depth = in_name or LENGTH.search(package.prose)
    replicate = re.search(r"_(\d)$", column)
    prefix = re.split(MOISTURE_WORDS[variable], column, flags=re.I)[0].strip(" _.")
    site_in_name = bool(re.search(r"\d", prefix))
    return {
        "column": column,
        "variable": variable,
        "factor": factor,
        "site": prefix if site_in_name else table.path.stem.split("_")[0],
        "depth_m": float(depth[1]) * METRES[depth[2].lower()] if depth else None,
        "replicate": int(replicate[1]) if replicate else 1,
        "in_name": {"site": site_in_name, "depth": bool(in_name), "replicate": bool(replicate)},
    }


def _places_plan(package: Package, bundle: Reading) -> Plan | None:
    listed = [package.tables.get(name) for name in sorted(bundle.files["location_metadata_files"] or ())]
    table = next((each for each in listed if each and each.has_coordinates), package.registry)
    if table is None:
        return None
    columns = {role: table.column(role) for role in ("site", "latitude", "longitude")}
    flag = "g1" if table is package.registry else None
    return {"file": table.path.relative_to(package.raw).as_posix(), **columns, "flag": flag}


def _rules(plan: Plan) -> dict[str, Any]:
    """They describe the first table, whose columns the others usually share."""
    if not plan["tables"]:
        return {}
    table, files = plan["tables"][0], [each["file"] for each in plan["tables"]]
    first = table["values"][0]

    def rule(
        destination: str, source: str | None, prose: str, kind: str, factor: float = 1
    ) -> dict[str, Any]:
        fields = {
            "source_pattern": source,
            "source_files": files if source else None,
            "destination_variable": destination,
            "transformation": prose,
            "transformation_types": [kind] if factor == 1 else [kind, "scale"],
            "unit_conversion": None if factor == 1 else f"Multiply by {factor}.",
        }
        return {"pattern_1": fields}

    def key_rule(destination: str, role: str, fallback: str, kind: str, factor: float = 1) -> dict[str, Any]:
        if table[role]:
            return rule(destination, table[role], "Take the column as it is.", "copy", factor)
        if first["in_name"][role]:
            return rule(destination, first["column"], "Parse it from the column's name.", "extract", factor)
        return rule(destination, None, fallback, kind)

    stated = ("Fill with the first length in the documentation.", "constant")
    depth_factor = table["depth_factor"] if table["depth"] else 0.01 if "cm" in first["column"].lower() else 1
    timing = (
        (f"Parse as UTC{plan['utc_offset']:+}.", "parse_time") if table["time"] else ("Left null.", "absent")
    )
    rules = {
        "datetime": rule("datetime_UTC", table["time"], *timing),
        "site_id": key_rule("site_id", "site", "Parse it from the file's name.", "extract"),
        "depth": key_rule(
            "depth_m", "depth", *stated if first["depth_m"] else ("Left null.", "absent"), depth_factor
        ),
        "replicate": key_rule("replicate", "replicate", "Fill with 1.", "constant"),
    }
    for axis in ("latitude", "longitude") if plan["places"] else ():
        rules[axis] = rule(axis, None, f"Look up the site's {plan['places'][axis]}.", "lookup")
    shape = (
        ("Reshape from wide to long.", "reshape")
        if len(table["values"]) > 1
        else ("Take it as it is.", "copy")
    )
    for value in reversed(table["values"]):
        rules[CATEGORIES[value["variable"]]] = rule(
            value["variable"], value["column"], *shape, value["factor"]
        )
    return rules
