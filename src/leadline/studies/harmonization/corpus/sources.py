"""Finds and reads the files of a gold corpus."""

import csv
import logging
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.core.files import remove_folder
from leadline.core.hashing import files_under, hash_file
from leadline.core.project import Project
from leadline.data.text import read_json
from leadline.studies.harmonization.config import CorpusConfig
from leadline.studies.harmonization.corpus.datasets import module_name
from leadline.studies.harmonization.mappings.entries import (
    FILE_FIELDS,
    RULES,
    Entry,
    as_entry,
    is_excluded,
    rules_of,
)
from leadline.studies.harmonization.memo import built_folder
from leadline.studies.harmonization.programs import LOCATIONS

PARTS = ("mapping", "raw", "code", "tables", "locations", "bundles", "folds")
OWNER_COLUMN = "source_dataset_id"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sources:
    """Each configured part's place: where the study says, or else DVC's pinned copy."""

    paths: dict[str, Path]

    @classmethod
    def find(cls, config: CorpusConfig, project: Project, study: str) -> "Sources":
        paths = {}
        for part in PARTS:
            if (configured := getattr(config, part)) is None:
                continue
            path = project.path(configured)
            paths[part] = located(path, project.pinned(study) / part / path.name)
            if not paths[part].exists() and not (part == "raw" and config.api):
                raise InputError(
                    f"corpus.{part} is {path}, which does not exist. Mend it, or run `dvc pull`."
                )
        return cls(paths)

    def file_of(self, part: str, entry: Entry, *, locations: bool = False) -> Path | None:
        """The file whose name starts with the dataset's identifier, or with dataset_NN."""
        if part not in self.paths:
            return None
        if not self.paths[part].is_dir():
            raise InputError(f"corpus.{part} is {self.paths[part]}, which is not a folder.")
        start = re.compile(rf"({re.escape(entry['dataset_identifier'])}|{module_name(entry['index'])})[._]")
        found = [
            path
            for path in sorted(self.paths[part].iterdir())
            if (named := start.match(path.name)) and ("location" in path.name[named.end() :]) == locations
        ]
        if len(found) > 1:
            names = " and ".join(path.name for path in found)
            raise InputError(f"{self.paths[part]} has {names} for dataset {entry['index']}. Keep one.")
        return found[0] if found else None

    def locations_of(self, entry: Entry, cache: Path) -> Path | None:
        """A dataset's own location table, or its rows of the merged one."""
        own, merged = self.file_of("tables", entry, locations=True), self.paths.get("locations")
        if own or not merged:
            return own
        identifier = entry["dataset_identifier"]
        inputs = ["locations", hash_file(merged), identifier]
        path = built_folder(cache, inputs, lambda folder: _cut(merged, identifier, folder)) / LOCATIONS
        return path if path.exists() else None


def located(path: Path, pinned: Path) -> Path:
    if pinned.exists() and not path.exists():
        log.info("%s is not on this machine, so DVC's pinned copy of it is used.", path)
        return pinned
    return path


def pin_files(source: Path, target: Path, files: Iterable[Path] | None = None) -> None:
    """Make `target` a copy of a file, or of a folder's files, with nothing left of an earlier copy."""
    if source.resolve() == target.resolve():
        return
    if files is None:
        files = files_under(source).values() if source.is_dir() else [source]
    if target.is_dir():
        remove_folder(target)
    for file in files:
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _cut(merged: Path, identifier: str, folder: Path) -> None:
    from leadline.data.tables import read_rows

    rows = read_rows(merged, [OWNER_COLUMN])
    if not rows or OWNER_COLUMN not in rows[0]:
        raise InputError(f"{merged} needs rows with a column {OWNER_COLUMN}, to tell whose each site is.")
    if own := [row for row in rows if row[OWNER_COLUMN] == identifier]:
        with (folder / LOCATIONS).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(own[0]))
            writer.writeheader()
            writer.writerows(own)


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
        f"{field} must be a list of names, or null" for field in FILE_FIELDS if _bad(entry.get(field))
    ]
    if not isinstance(entry.get("dataset_identifier"), str):
        problems.append("it needs a dataset_identifier")
    if not is_excluded(entry) and not rules_of(entry):
        problems.append(f"{RULES} must hold rules, or the reason for exclusion")
    return problems


def _bad(names: Any) -> bool:
    return names is not None and not (isinstance(names, list) and all(isinstance(n, str) for n in names))
