"""Finds and reads the files of a gold corpus: its mapping, its fold file and its location tables."""

import csv
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from leadline.core.disk.cache import built_folder
from leadline.core.errors import InputError
from leadline.core.hashing import hash_file
from leadline.core.storage.origins import Place
from leadline.core.storage.project import Project
from leadline.data.tables.loading import read_numbered_rows
from leadline.data.text import read_json
from leadline.data.yaml_files import load_yaml
from leadline.studies.harmonization.config import CorpusConfig
from leadline.studies.harmonization.corpus.datasets import module_name
from leadline.studies.harmonization.mappings.entries import (
    RULES,
    Entry,
    as_entry,
    is_excluded,
    is_unmapped,
    rules_of,
)
from leadline.studies.harmonization.programs import LOCATIONS
from leadline.table_diff.schema import TableSchema

# Two names are buckets, not clusters.
INDEPENDENT = "independent"
BARRED = "global_exclude"


class ListedCluster(BaseModel):
    name: str = ""
    datasets: list[int]


class ListedFold(BaseModel):
    fold_id: str
    held_out_datasets: list[int] | int
    exemplar_pool: list[int]

    @property
    def targets(self) -> list[int]:
        held_out = self.held_out_datasets
        return held_out if isinstance(held_out, list) else [held_out]


class FoldFile(BaseModel):
    clusters: dict[str, ListedCluster]
    folds: list[ListedFold] = []


@dataclass(frozen=True)
class Grouping:
    path: Path | None = None
    clusters: dict[int, str | None] = field(default_factory=dict)
    """None for a dataset that is a cluster by itself."""
    barred: frozenset[int] = frozenset()
    """Never harmonized, and never an exemplar."""
    folds: dict[int, ListedFold] = field(default_factory=dict)


def read_grouping(path: Path) -> Grouping:
    file = load_yaml(path, FoldFile)
    clusters: dict[int, str | None] = {}
    barred = set()
    for key, cluster in file.clusters.items():
        name = cluster.name or key
        bucket = {key.casefold(), name.casefold()} & {INDEPENDENT, BARRED}
        for index in dict.fromkeys(cluster.datasets):
            if index in clusters:
                raise InputError(f"{path} puts dataset {index} in two clusters. Keep one, or merge the two.")
            clusters[index] = None if bucket else name
        if BARRED in bucket:
            barred.update(cluster.datasets)
    folds: dict[int, ListedFold] = {}
    for fold in file.folds:
        for index in fold.targets:
            if folds.setdefault(index, fold) is not fold:
                raise InputError(f"{path} holds out dataset {index} in two folds. Keep one.")
    return Grouping(path, clusters, frozenset(barred), folds)


PARTS = ("mapping", "raw", "code", "tables", "locations", "bundles", "folds")


@dataclass(frozen=True)
class CorpusSources:
    config: CorpusConfig
    places: list[Place]

    @classmethod
    def find(cls, config: CorpusConfig, project: Project, study: str) -> "CorpusSources":
        origins = {part: getattr(config, part) for part in PARTS}
        places = [
            Place.find(part, origin, project, study) for part, origin in origins.items() if origin is not None
        ]
        for place in places:
            if not place.path.exists() and not (place.part == "raw" and config.api):
                raise InputError(
                    f"corpus.{place.part} is {place.path}, which does not exist. Mend it, or run `dvc pull`."
                )
        return cls(config, places)

    @cached_property
    def paths(self) -> dict[str, Path]:
        return {place.part: place.path for place in self.places}

    @cached_property
    def entries(self) -> list[Entry]:
        if "mapping" in self.paths:
            return read_mapping(self.paths["mapping"])
        return [
            {"index": index, "dataset_identifier": name, RULES: self.config.excluded.get(name)}
            for index, name in enumerate(self.config.packages)
        ]

    def file_of(self, part: str, entry: Entry, *, locations: bool = False) -> Path | None:
        """The file whose name starts with the dataset's identifier, or with dataset_NN."""
        if part not in self.paths:
            return None
        if not self.paths[part].is_dir():
            raise InputError(f"corpus.{part} is {self.paths[part]}, which is not a folder.")
        found = [
            path
            for path in sorted(self.paths[part].iterdir())
            if self._describe(path.name) == (entry["index"], locations)
        ]
        if len(found) > 1:
            names = " and ".join(path.name for path in found)
            raise InputError(f"{self.paths[part]} has {names} for dataset {entry['index']}. Keep one.")
        return found[0] if found else None

    @cached_property
    def _indexes(self) -> dict[str, int]:
        by_module = {module_name(entry["index"]): entry["index"] for entry in self.entries}
        return by_module | {entry["dataset_identifier"]: entry["index"] for entry in self.entries}

    def _describe(self, file: str) -> tuple[int, bool] | None:
        """Whose file it is, and whether it holds locations. Of the names that fit, the longest counts."""
        fitting = [name for name in self._indexes if file.startswith((f"{name}.", f"{name}_"))]
        if not fitting:
            return None
        name = max(fitting, key=len)
        return self._indexes[name], "location" in file.removeprefix(name).casefold()


def read_mapping(path: Path) -> list[Entry]:
    entries = read_json(path)
    if not isinstance(entries, list) or not entries:
        raise InputError(f"{path} must hold a list with one entry for each dataset.")
    problems, seen = [], set()
    for place, entry in enumerate(map(as_entry, entries)):
        found = entry_problems(entry)
        if type(entry.get("index")) is not int or entry["index"] != place:
            found.append(f"its index must be the number {place}, its place, as gold code finds it by that")
        if str(entry.get("dataset_identifier")) in seen:
            found.append("an earlier entry has the same dataset_identifier")
        seen.add(str(entry.get("dataset_identifier")))
        problems += [f"entry {place}: {problem}" for problem in found]
    if problems:
        raise InputError.listing(f"{path} is not a gold mapping", problems)
    return entries


def entry_problems(entry: Entry) -> list[str]:
    """Only those that would leave a gold entry unusable."""
    problems = [
        f"{field} must be a list of names, or null"
        for field in entry
        if field.endswith("_files") and _bad(entry[field])
    ]
    if not isinstance(entry.get("dataset_identifier"), str):
        problems.append("it needs a dataset_identifier")
    if not (is_excluded(entry) or is_unmapped(entry) or rules_of(entry)):
        problems.append(f"{RULES} must hold rules, the reason for exclusion, or null if there is no mapping")
    return problems


def _bad(names: Any) -> bool:
    return names is not None and not (isinstance(names, list) and all(isinstance(n, str) for n in names))


OWNER_COLUMN = "source_dataset_id"


def rows_of_dataset(merged: Path, identifier: str, cache: Path) -> Path | None:
    def fill(folder: Path) -> None:
        read = read_numbered_rows(merged, [OWNER_COLUMN])
        rows = list(read.by_line.values())
        if not rows or OWNER_COLUMN not in rows[0]:
            raise InputError(f"{merged} needs rows with a column {OWNER_COLUMN}, to tell whose each site is.")
        if own := [row for row in rows if row[OWNER_COLUMN] == identifier]:
            _write(own, folder, read.semicolons)

    path = built_folder(cache, ["locations", hash_file(merged), identifier], fill) / LOCATIONS
    return path if path.exists() else None


def without_repeats(table: Path, schema: TableSchema, cache: Path) -> Path:
    """Gold code may list a site once for each sensor. An agent that lists it once lacks nothing."""

    def fill(folder: Path) -> None:
        read = read_numbered_rows(table, list(schema.columns))
        rows = read.by_line.values()
        distinct = {tuple(map(row.get, schema.columns)): row for row in rows}
        if len(distinct) < len(rows):
            _write(list(distinct.values()), folder, read.semicolons)

    path = built_folder(cache, ["sites", hash_file(table), list(schema.columns)], fill) / LOCATIONS
    return path if path.exists() else table


def _write(rows: list[dict[str, str]], folder: Path, semicolons: bool) -> None:
    with (folder / LOCATIONS).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";" if semicolons else ",")
        writer.writeheader()
        writer.writerows(rows)
