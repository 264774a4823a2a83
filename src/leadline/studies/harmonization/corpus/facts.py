"""What one reading of a gold table tells: its faults, its sites, and how it samples time."""

from pathlib import Path

import duckdb

from leadline.core.records import Frozen
from leadline.data.sql import identifier
from leadline.data.tables.headers import match_columns
from leadline.data.tables.loading import load_table
from leadline.studies.harmonization.schema import Schema
from leadline.table_diff import gold_problems, profile_table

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
