"""Calls one `dataset_NN.harmonize(ctx)` and writes its tables. It runs in the sandbox, on any Python 3."""

import csv
import importlib
import inspect
import os
import tempfile
from pathlib import Path
from typing import Any


def main(module: str, mapping: str) -> None:
    context_type = importlib.import_module("common").Context
    with tempfile.TemporaryDirectory() as scratch:
        mapping_path = Path(scratch, "mapping.json")
        mapping_path.write_text(mapping, encoding="utf-8")
        arguments = {"mapping_path": mapping_path, "base_dir": Path(os.environ["DATA_DIR"], "raw")}
        if "out_dir" in inspect.signature(context_type.load).parameters:
            arguments["out_dir"] = Path(scratch, "out")
        result = importlib.import_module(module).harmonize(context_type.load(**arguments))
    # The two generations of the interface name the result's parts differently.
    table = result.harmonized_data if hasattr(result, "harmonized_data") else result.harmonized
    write(table, Path("harmonized.csv"))
    locations = getattr(result, "location_data", getattr(result, "locations", None))
    if locations is not None and len(locations):
        write(locations, Path("locations.csv"))


def write(table: Any, path: Path) -> None:
    """A table is a data frame, a list of data frames, or a list of rows as dictionaries."""
    if isinstance(table, list) and table and not isinstance(table[0], dict):
        table = importlib.import_module("pandas").concat(table)
    if not isinstance(table, list):
        table.to_csv(path, index=False)
        return
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(table[0]) if table else [], lineterminator="\n")
        writer.writeheader()
        writer.writerows(table)
