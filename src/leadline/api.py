"""Leadline from Python. Each function takes the overrides of the command that it stands for."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from leadline import table_diff
from leadline.cli.results import result_rows
from leadline.core.storage.project import Project
from leadline.operations.compare import compare
from leadline.studies.harmonization.schema import load_schema


def load_results(*overrides: str, project: Path | str = ".") -> pd.DataFrame:
    """`leadline results`, with a row for each stored trial."""
    found = Project.find(Path(project))
    with contextlib.chdir(found.root):
        columns, rows = result_rows(found, overrides)
    return pd.DataFrame(rows, columns=columns).astype(
        {"correct": "boolean", "cost_usd": float, "seconds": float}
    )


def compare_runs(before: str, after: str, *overrides: str, project: Path | str = ".") -> dict[str, Any]:
    """`leadline compare --json`."""
    with contextlib.chdir(Project.find(Path(project)).root):
        return compare(before, after, overrides).to_json()


def compare_tables(
    gold: Path | str, candidate: Path | str, *, key: Sequence[str] = (), schema: Path | str | None = None
) -> table_diff.TableComparison:
    """`leadline diff table`. Without a key or a schema, those of the soil study hold."""
    target = load_schema(Path(schema) if schema else None)
    if key:
        target = target.with_key([key] if isinstance(key, str) else list(key))
    return table_diff.compare_tables(Path(gold), Path(candidate), target, every_column=True)
