"""A dataset and its gold: the facts of its table, and a bundle derived from them where none is given."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from leadline.core.conditions import Mount
from leadline.core.hashing import hash_file, hash_json
from leadline.core.records import Frozen, Json
from leadline.data.sql import identifier
from leadline.data.tables.headers import match_columns
from leadline.data.tables.loading import load_table
from leadline.studies.harmonization.bundles import Reading, read_bundle
from leadline.studies.harmonization.corpus.packages import RawPackage
from leadline.studies.harmonization.curation import Curation
from leadline.studies.harmonization.mappings.entries import (
    FILE_FIELDS,
    RULES,
    Entry,
    is_excluded,
    is_unmapped,
)
from leadline.studies.harmonization.programs import Program
from leadline.studies.harmonization.schema import Schema
from leadline.table_diff.checks import gold_problems, profile_table

SERIES_COLUMN = "is_timeseries"
FLAG_COLUMN = "qc_flag"


class Facts(Frozen):
    rows: int = 0
    faults: tuple[str, ...] = ()
    """With any of these, no score against the table would mean anything."""
    warnings: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()
    is_timeseries: bool | None = None
    interval_min: float | None = None
    flags: tuple[str, ...] | None = None
    """The terms in the location table's qc_flag; None if there is no such column."""


def read_facts(table: Path, locations: Path | None, schema: Schema) -> Facts:
    profile = profile_table(table, schema)
    problems = [(each.fatal, each.message) for each in gold_problems(profile)]
    flags = None
    if locations and schema.locations:
        places = profile_table(locations, schema.locations)
        problems += [(each.fatal, f"in its locations, {each.message}") for each in gold_problems(places)]
        flags = tuple(sorted(places.columns[FLAG_COLUMN].terms)) if FLAG_COLUMN in places.columns else None
    facts = Facts(
        rows=profile.rows,
        faults=tuple(message for fatal, message in problems if fatal),
        warnings=tuple(message for fatal, message in problems if not fatal),
        flags=flags,
    )
    return facts if facts.faults else facts.model_copy(update=_sampling(table, schema))


def _sampling(path: Path, schema: Schema) -> dict[str, object]:
    queries = {}
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        load_table(connection, "gold", path, as_text=True)
        found = match_columns(connection.table("gold").columns, schema.columns)
        column = {name: identifier(spelling) for name, spelling in found.items()}
        if schema.locations and (site := column.get(schema.locations.key[0])):
            queries["sites"] = f"SELECT list(DISTINCT {site} ORDER BY {site}) FROM gold WHERE {site} NOTNULL"
        if series := column.get(SERIES_COLUMN):
            queries["is_timeseries"] = f"SELECT avg(try_cast({series} AS BOOLEAN)::INT) > 0.5 FROM gold"
        if time := next((name for name in schema.key if schema.columns[name].type == "timestamp"), None):
            others = ", ".join(column[name] for name in schema.key if name != time) or "1"
            minutes = f"epoch(try_cast({column[time]} AS TIMESTAMPTZ)) / 60"
            gap = f"{minutes} - lag({minutes}) OVER (PARTITION BY {others} ORDER BY {minutes})"
            queries["interval_min"] = f"SELECT median(gap) FROM (SELECT {gap} AS gap FROM gold) WHERE gap > 0"
        answers = {name: connection.sql(query).fetchall()[0][0] for name, query in queries.items()}
    return answers | {"sites": tuple(answers.get("sites") or ())}


SHORT_HASH = 12


@dataclass(frozen=True)
class GoldTable:
    path: Path
    digest: str

    @classmethod
    def at(cls, path: Path) -> "GoldTable":
        return cls(path, hash_file(path))


@dataclass(frozen=True)
class Gold:
    entry: Entry
    bundle: dict[str, Any]
    derived: bool
    """The bundle was read off the mapping and the tables."""
    table: GoldTable | None = None
    locations: GoldTable | None = None
    facts: Facts | None = None
    program: Program | None = None
    curation: Curation | None = None

    @property
    def included(self) -> bool:
        return not is_excluded(self.entry)

    @property
    def payload(self) -> list[str]:
        return self.entry.get("data_payload_files") or []

    @cached_property
    def labels(self) -> Reading:
        return read_bundle(self.bundle, self.entry["dataset_identifier"], self.curation)

    @cached_property
    def reference(self) -> Json:
        """Short enough to read, and different whenever any part of the gold is."""
        tables = {"table": self.table, "locations": self.locations}
        return {
            "decision": self.labels.decision,
            **({"rows": self.facts.rows} if self.facts else {}),
            **{name: table.digest[:SHORT_HASH] for name, table in tables.items() if table},
            "mapping": hash_json(self.entry)[:SHORT_HASH],
            "bundle": hash_json(self.bundle)[:SHORT_HASH],
        }


@dataclass(frozen=True)
class Dataset:
    id: str
    """Its case's id."""
    index: int
    doi: str | None
    package: RawPackage
    raw: Mount
    gold: Gold | None
    """None in phase B, until the reference arrives."""

    @property
    def identifier(self) -> str:
        return self.package.identifier

    @property
    def included(self) -> bool:
        return self.gold is not None and self.gold.included


def module_name(index: int) -> str:
    return f"dataset_{index:02}"


NOTE = "This bundle is derived from the gold mapping and tables. What they do not show is left out."
SOURCE_OF_FLAG = {"g1": "varadharajan_lookup", "g2": "unresolvable"}


def derive_bundle(
    entry: Entry, columns: dict[str, list[str]], facts: Facts | None, curation: Curation | None = None
) -> dict[str, Any]:
    bundle = {
        "package_id": entry["dataset_identifier"],
        "doi": entry.get("doi"),
        "curator_decision": "EXCLUDE" if is_excluded(entry) else "INCLUDE",
        "exclusion_reason": entry[RULES] if is_excluded(entry) else None,
        "open_questions": [NOTE],
    }
    for field in curation.file_fields if curation else FILE_FIELDS:
        if field in entry or not is_unmapped(entry):  # An empty list would say that there are none.
            names = entry.get(field) or []
            bundle[field] = [{"filename": name, "columns": columns.get(name, [])} for name in names]
    if curation:
        return bundle
    if facts and facts.is_timeseries is not None:
        bundle["time_series_inference"] = {
            "is_timeseries": facts.is_timeseries,
            "interval_min": facts.interval_min if facts.is_timeseries else None,
            "reasoning": "The median gap between the readings of a series.",
        }
    if location := _location(entry, facts):
        bundle["location_resolution"] = location
    return bundle


def _location(entry: Entry, facts: Facts | None) -> dict[str, str | None] | None:
    flags = [flag for flag in SOURCE_OF_FLAG if facts and flag in (facts.flags or ())]
    files = set(entry.get("location_metadata_files") or ())
    if is_excluded(entry) or len(flags) + bool(files) != 1:
        return None  # No source is shown, or several are.
    if flags:
        return {"source": SOURCE_OF_FLAG[flags[0]], "qc_flag_recommendation": flags[0]}
    in_payload = files <= set(entry.get("data_payload_files") or ())
    return {
        "source": "data_payload" if in_payload else "location_metadata_file",
        "qc_flag_recommendation": None,
    }
