"""Compares a table or a change-mapping with its gold. It needs no project."""

from collections.abc import Sequence
from pathlib import Path

from leadline.data.tables.spellings import MISSING
from leadline.studies.harmonization.mappings import comparison as mappings
from leadline.studies.harmonization.mappings.entries import read_entry
from leadline.studies.harmonization.schema import load_schema
from leadline.table_diff import comparison as tables
from leadline.table_diff.results import TableComparison


def compare_tables(
    gold: Path | str, candidate: Path | str, *, key: Sequence[str] = (), schema: Path | str | None = None
) -> TableComparison:
    """Match two tables' rows by key, score their values, and say why they differ.

    Args:
        key: The columns that identify a row, in place of the schema's.
        schema: A target schema, in place of the one for soil moisture.

    Raises:
        InputError: The schema or the gold is bad. A candidate that cannot be read sets `unreadable`.
    """
    target = load_schema(Path(schema) if schema else None)
    if key:
        target = target.with_key([key] if isinstance(key, str) else list(key))
    if not schema:
        target = target.model_copy(update={"missing": tuple(sorted(MISSING))})
    is_default = not schema or "tolerance" not in target.model_fields_set
    return tables.compare_tables(
        Path(gold), Path(candidate), target, every_column=True, default_tolerance=is_default
    )


def compare_mappings(
    gold: Path | str, candidate: Path | str, *, index: int | None = None, schema: Path | str | None = None
) -> mappings.MappingComparison:
    """Compare one dataset's rules, field by field and by what they do.

    Args:
        index: Which dataset's entry to compare; by default, the candidate's only one.
        schema: A target schema, in place of the one for soil moisture.

    Raises:
        InputError: A file is bad, or lacks that entry.
    """
    entry = read_entry(Path(candidate), index)
    gold_entry = read_entry(Path(gold), entry.get("index") if index is None else index)
    return mappings.compare_mappings(gold_entry, entry, load_schema(Path(schema) if schema else None))
