"""The words by which the baseline tells columns apart."""

import csv
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from leadline.builtin.soil.baseline.runtime import MOISTURE, Row, read_table
from leadline.core.hashing import files_under
from leadline.core.records import Json

VOLUMETRIC, GRAVIMETRIC, POTENTIAL = MOISTURE
# The first that matches a name decides.
MOISTURE_WORDS = {
    POTENTIAL: r"potential|matric",
    GRAVIMETRIC: r"gravimetric|gwc",
    VOLUMETRIC: r"vwc|swc|vol\w*[ _.]water|water[ _.]?content|moisture",
}
COLUMN_WORDS = {
    "time": r"date|time",
    "site": r"site|location|station|plot",
    "depth": r"depth",
    "replicate": r"replicate",
    "sensor": r"sensor|serial",
    "latitude": r"^lat",
    "longitude": r"^lon",
}
TABLE_SUFFIXES = (".csv", ".tsv", ".dat")
PROSE_SUFFIXES = (".md", ".txt", ".json")
ROWS_READ = 500


@dataclass(frozen=True)
class RawTable:
    path: Path

    @cached_property
    def rows(self) -> list[Row]:
        try:
            return list(islice(read_table(self.path), ROWS_READ))
        except csv.Error:
            return []

    @property
    def columns(self) -> list[str]:
        return list(self.rows[0]) if self.rows else []

    def column(self, role: str) -> str | None:
        return next((name for name in self.columns if re.search(COLUMN_WORDS[role], name, re.I)), None)

    @cached_property
    def moisture(self) -> dict[str, str]:
        """Column to target variable."""
        found: dict[str, str] = {}
        for name in self.columns:
            for variable, words in MOISTURE_WORDS.items():
                if re.search(words, name, re.I):
                    found.setdefault(name, variable)
        return found

    @property
    def has_coordinates(self) -> bool:
        return bool(self.column("latitude") and self.column("longitude"))


@dataclass(frozen=True)
class Package:
    raw: Path
    task: Json

    @property
    def identifier(self) -> str:
        return str(self.task["identifier"])

    @cached_property
    def tables(self) -> dict[str, RawTable]:
        return _tables(self.raw / self.identifier)

    @cached_property
    def registry(self) -> RawTable | None:
        tables = _tables(self.raw / str(self.task["registry"])) if self.task["registry"] else {}
        return next((table for table in tables.values() if table.has_coordinates), None)

    @cached_property
    def prose(self) -> str:
        paths = [*files_under(self.raw / self.identifier).values(), self.raw / f"{self.identifier}.json"]
        texts = (path for path in paths if path.suffix.lower() in PROSE_SUFFIXES and path.exists())
        return "\n".join(path.read_text(encoding="utf-8", errors="replace") for path in texts)


def _tables(folder: Path) -> dict[str, RawTable]:
    files = files_under(folder)
    return {name: RawTable(path) for name, path in files.items() if path.suffix.lower() in TABLE_SUFFIXES}
