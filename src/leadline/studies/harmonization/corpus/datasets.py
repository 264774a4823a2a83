"""A dataset and its gold."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from leadline.core.conditions import Mount
from leadline.core.hashing import hash_file, hash_json
from leadline.core.records import Json
from leadline.studies.harmonization.bundles import Reading, read_bundle
from leadline.studies.harmonization.corpus.facts import Facts
from leadline.studies.harmonization.corpus.packages import RawPackage
from leadline.studies.harmonization.curation import Curation
from leadline.studies.harmonization.mappings.entries import Entry, is_excluded
from leadline.studies.harmonization.programs import Program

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
