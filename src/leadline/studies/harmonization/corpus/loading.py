"""Loads a corpus, runs its gold code in the sandbox once, and checks its gold before anything is spent."""

import json
import logging
import re
import threading
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from leadline.core.conditions import Condition, Limits, Mount, Python
from leadline.core.disk.cache import built_folder
from leadline.core.disk.files import write_atomically, write_texts
from leadline.core.errors import InputError
from leadline.core.execution import Sandbox
from leadline.core.hashing import hash_json
from leadline.core.storage.project import Project
from leadline.data.text import read_json, read_text
from leadline.studies.harmonization.bundles import read_bundle
from leadline.studies.harmonization.config import CorpusConfig
from leadline.studies.harmonization.corpus.datasets import (
    Dataset,
    Facts,
    Gold,
    GoldTable,
    derive_bundle,
    module_name,
    read_facts,
)
from leadline.studies.harmonization.corpus.finished import first_rows, plain_copy
from leadline.studies.harmonization.corpus.packages import (
    AbsentPackage,
    RawPackage,
    find_package,
    normal_doi,
    raw_mount,
)
from leadline.studies.harmonization.corpus.sources import (
    CorpusSources,
    Grouping,
    entry_problems,
    read_grouping,
    rows_of_dataset,
    without_repeats,
)
from leadline.studies.harmonization.curation import Curation
from leadline.studies.harmonization.mappings.entries import Entry, is_excluded, is_unmapped, read_entry
from leadline.studies.harmonization.memo import json_text, memoized
from leadline.studies.harmonization.programs import (
    BUNDLE,
    LOCATIONS,
    MAPPING,
    RAN,
    SCRIPT,
    TABLE,
    Interpreter,
    Program,
    verdict,
)
from leadline.studies.harmonization.schema import Schema

log = logging.getLogger(__name__)


COMMON = "common.py"
DATASET_MODULE = re.compile(r"dataset_\d+\.py")
GOLD_LIMITS = Limits(seconds=3600, memory_mb=16_384)


def read_modules(folder: Path) -> Program:
    modules = {path.name: read_text(path) for path in sorted(folder.glob("*.py")) if path.stat().st_size}
    if COMMON not in modules:
        raise InputError(f"{folder} has no {COMMON}. Point corpus.code at the folder with dataset_NN.py.")
    return {name: source.replace("\r\n", "\n") for name, source in modules.items()}


def gold_program(
    modules: Program, entries: Sequence[Entry], index: int, registry: int | None
) -> Program | None:
    own = f"{module_name(index)}.py"
    if own not in modules:
        return None
    # Gold code finds entries by position, so every place is kept. Others' rules would only make it stale.
    mapping = [
        entry
        if place in (index, registry)
        else {"index": place, "dataset_identifier": entry["dataset_identifier"]}
        for place, entry in enumerate(entries)
    ]
    driver = Path(__file__).with_name("driver.py").read_text(encoding="utf-8")
    helpers = {name: source for name, source in modules.items() if not DATASET_MODULE.fullmatch(name)}
    call = f"main({module_name(index)!r}, {json.dumps(mapping)!r})"
    return {**helpers, own: modules[own], SCRIPT: f"{driver}\n\n{call}\n"}


def run_gold(
    name: str,
    program: Program,
    raw: Mount,
    interpreter: Interpreter,
    sandbox: Sandbox,
    python: Python | None = None,
) -> Path:
    """The folder that holds what the program wrote."""

    def fill(folder: Path) -> None:
        write_texts(folder, program)
        condition = Condition(mounts=(raw,), limits=GOLD_LIMITS, python=python)
        command = interpreter.command(trusted=True)
        completed = sandbox.run(command, folder, condition, GOLD_LIMITS.seconds, threading.Event())
        if (ending := verdict(completed)) != RAN:
            raise InputError(
                f"The gold code {name}.py failed. {ending}\nMend it, name the interpreter that it was "
                "written for as corpus.python or the study's `python`, or give its finished table under "
                "corpus.tables."
            )

    libraries = interpreter.digest or (python and python.packages) or [version("pandas"), version("numpy")]
    return built_folder(raw.cache, ["gold", program, raw.digest, libraries], fill)


class Corpus:
    def __init__(
        self,
        config: CorpusConfig,
        study: str,
        schema: Schema,
        project: Project,
        sandbox: Sandbox,
        python: Python | None = None,
        only: Collection[str] | None = None,
    ) -> None:
        """With `only`, the packages of other cases may be missing from the disk."""
        self._python, self._only = python, only
        self.config = config
        self.sources = CorpusSources.find(config, project, study)
        paths = self.sources.paths
        self.entries = self.sources.entries
        self.modules = read_modules(paths["code"]) if "code" in paths else {}
        self.grouping = read_grouping(paths["folds"]) if "folds" in paths else Grouping()
        self.interpreter = Interpreter.named(project.path(config.python)) if config.python else Interpreter()
        self.schema, self._cache, self._sandbox = schema, project.cache, sandbox
        self._listing = paths.get("mapping", "corpus.packages")
        for index in (*(config.datasets or ()), config.registry or 0):
            if not 0 <= index < len(self.entries):
                raise InputError(f"The study names dataset {index}, which {self._listing} does not have.")

    @cached_property
    def registry(self) -> RawPackage | None:
        index = self.config.registry
        return None if index is None else self._package(self.entries[index]["dataset_identifier"])

    @cached_property
    def datasets(self) -> list[Dataset]:
        datasets = [self._dataset(entry) for entry in self.entries if self._takes_part(entry)]
        if not any(dataset.included for dataset in datasets):
            raise InputError(f"No dataset of {self._listing} is included. Name at least one.")
        require_sound_gold(datasets)
        return datasets

    @cached_property
    def digest(self) -> str:
        return hash_json(
            [{each.id: each.gold.reference for each in self.datasets if each.gold}, self.modules]
        )

    @cached_property
    def has_mappings(self) -> bool:
        return any(not (is_excluded(entry) or is_unmapped(entry)) for entry in self.entries)

    def plain_tables(self, gold: Gold) -> dict[str, Path]:
        """What a harmonizer that is right would write, by file name."""
        tables = {TABLE: (gold.table, self.schema), LOCATIONS: (gold.locations, self.schema.locations)}
        return {
            name: plain_copy(table, schema, self._cache)
            for name, (table, schema) in tables.items()
            if table and schema
        }

    def exemplar_rows(self, pool: Sequence[Dataset], hidden: Sequence[Dataset]) -> dict[str, str]:
        """By file name, some harmonized rows of each exemplar that has no change-mapping to show."""

        def tables(datasets: Iterable[Dataset]) -> dict[str, Path]:
            return {
                f"{module_name(each.index)}.csv": plain_copy(each.gold.table, self.schema, self._cache)
                for each in datasets
                if each.gold and each.gold.table
            }

        shown = tables(each for each in pool if is_unmapped(self.entries[each.index]))
        return first_rows(shown, list(tables(hidden).values()), self._cache) if shown else {}

    def pin(self, folder: Path, further: Sequence[Dataset]) -> None:
        """Of the raw folder, which may hold a whole archive, only the packages in use are copied."""
        packages = filter(None, [self.registry, *(each.package for each in (*self.datasets, *further))])
        raw = {path for each in packages for path in (*each.shown.values(), each.pin_path) if path.is_file()}
        for place in self.sources.places:
            place.pin(folder, raw if place.part == "raw" else None)

    def new_dataset(self, name: str, references: Path) -> Dataset:
        """A package of phase B, with its reference if that has arrived."""
        package = self._package(name)
        folder, columns = references / package.identifier, package.columns
        gold = None
        if folder.is_dir() and any(folder.iterdir()):
            entry = {**read_entry(folder / MAPPING), "dataset_identifier": package.identifier}
            if problems := entry_problems(entry):
                raise InputError.listing(f"{folder / MAPPING} is not a gold mapping", problems)
            table = None if is_excluded(entry) else folder / TABLE
            gold = self._gold(
                entry, columns, table, _existing(folder / LOCATIONS), _existing(folder / BUNDLE)
            )
        doi = package.pin.doi if package.pin else None
        return Dataset(package.identifier, len(self.entries), doi, package, self._raw(package), gold)

    def _takes_part(self, entry: Entry) -> bool:
        index, chosen = entry["index"], self.config.datasets
        if index == self.config.registry or (chosen is not None and index not in chosen):
            return False
        if not is_excluded(entry):
            return index not in self.grouping.barred
        if self._is_obtainable(entry):
            return True
        log.warning("Excluded dataset %s has no raw files here, so it does not test the curator.", index)
        return False

    def _is_obtainable(self, entry: Entry) -> bool:
        """Its package is on the disk, or can be fetched."""
        return bool(self.config.api) or (self.sources.paths["raw"] / entry["dataset_identifier"]).is_dir()

    def _package(self, name: str) -> RawPackage:
        return find_package(name, self.sources.paths["raw"], self.config.api)

    def _raw(self, package: RawPackage) -> Mount:
        return raw_mount([package, self.registry] if self.registry else [package], self._cache)

    def _dataset(self, entry: Entry) -> Dataset:
        index, identifier, raw_folder = entry["index"], entry["dataset_identifier"], self.sources.paths["raw"]
        case, doi = f"d{index:02}", normal_doi(entry.get("doi"))
        headers = self._cache / "harmonization" / f"headers-{hash_json([str(raw_folder), identifier])}.json"
        # Where exemplars show rows, a fold needs other datasets' tables, and gold code needs their packages.
        needs_table = not is_excluded(entry) and any(map(is_unmapped, self.entries))
        finished = self.sources.file_of("tables", entry) if needs_table else None
        is_spared = finished or not needs_table
        if self._only and case not in self._only and is_spared and not self._is_obtainable(entry):
            absent = AbsentPackage(raw_folder, identifier, read_json(headers) if headers.is_file() else None)
            gold = self._gold(entry, absent.columns, finished, None, self.sources.file_of("bundles", entry))
            return Dataset(case, index, doi, absent, self._raw(absent), gold)
        package = self._package(identifier)
        columns, raw = package.columns, self._raw(package)
        if not headers.is_file() or read_json(headers) != columns:
            write_atomically(headers, json_text(columns))
        table = locations = program = None
        if not is_excluded(entry):
            _warn_of_absent_files(entry, package, self.schema)
            program = gold_program(self.modules, self.entries, index, self.config.registry)
            table, locations = self._tables(entry, program, raw)
        gold = self._gold(entry, columns, table, locations, self.sources.file_of("bundles", entry), program)
        return Dataset(case, index, doi, package, raw, gold)

    def _tables(self, entry: Entry, program: Program | None, raw: Mount) -> tuple[Path, Path | None]:
        if finished := self.sources.file_of("tables", entry):
            own = self.sources.file_of("tables", entry, locations=True)
            merged = self.sources.paths.get("locations")
            if own or not merged:
                return finished, own
            return finished, rows_of_dataset(merged, entry["dataset_identifier"], self._cache)
        name = module_name(entry["index"])
        if program is None:
            raise InputError(
                f"Dataset {entry['index']} is included, but has no gold. Put {name}.py in corpus.code or "
                f"{name}.csv in corpus.tables, or leave it out with corpus.datasets."
            )
        folder = run_gold(name, program, raw, self.interpreter, self._sandbox, self._python)
        return folder / TABLE, _existing(folder / LOCATIONS)

    def _gold(
        self,
        entry: Entry,
        columns: dict[str, list[str]],
        table: Path | None,
        locations: Path | None,
        bundle: Path | None,
        program: Program | None = None,
    ) -> Gold:
        if table and not table.is_file():
            raise InputError(f"{table} is missing. An included dataset needs its finished table.")
        if locations and self.schema.locations:
            locations = without_repeats(locations, self.schema.locations, self._cache)
        main, places = (GoldTable.at(path) if path else None for path in (table, locations))
        facts = None
        if main:
            inputs = [main.digest, places and places.digest, self.schema.digest]
            facts = memoized(
                self._cache, Facts, inputs, lambda: read_facts(main.path, locations, self.schema)
            )
        curation = self.schema.curation
        content = (
            _read_gold_bundle(bundle, entry, curation)
            if bundle
            else derive_bundle(entry, columns, facts, curation)
        )
        return Gold(entry, content, bundle is None, main, places, facts, program, curation)


def _warn_of_absent_files(entry: Entry, package: RawPackage, schema: Schema) -> None:
    named = {name for field in schema.file_fields for name in entry.get(field) or ()}
    if absent := sorted(named - package.files.keys()):
        log.warning(
            "The gold mapping of dataset %s names %s, which is not in %s, so it is not scored.",
            *(entry["index"], ", ".join(absent), package.folder),
        )


def _existing(path: Path) -> Path | None:
    return path if path.is_file() else None


def _read_gold_bundle(path: Path, entry: Entry, curation: Curation | None) -> dict[str, object]:
    content = read_json(path)
    labels = read_bundle(content, entry["dataset_identifier"], curation)
    if labels.faults:
        raise InputError.listing(f"{path} is not a valid gold bundle", labels.faults)
    if labels.decision == ("INCLUDE" if is_excluded(entry) else "EXCLUDE"):
        raise InputError(f"{path} says {labels.decision}, and the gold mapping says the opposite. Mend one.")
    return dict(content)


def require_sound_gold(datasets: list[Dataset]) -> None:
    facts = {each.id: each.gold.facts for each in datasets if each.gold and each.gold.facts}
    if faults := [f"{case}: {fault}" for case, found in facts.items() for fault in found.faults]:
        raise InputError.listing("Some gold tables cannot be scored against. Mend or leave out each", faults)
    for case, found in facts.items():
        for warning in found.warnings:
            log.warning("In the gold of %s, %s.", case, warning)
