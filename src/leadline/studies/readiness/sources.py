"""A readiness study's data: its releases and raw files, as mounts and as DVC's pinned copy."""

import logging
import shlex
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from leadline.core.conditions import Mount
from leadline.core.disk.cache import hold
from leadline.core.disk.files import remove_folder, write_atomically, write_json
from leadline.core.errors import InputError
from leadline.core.hashing import hash_folder, hash_json
from leadline.core.privacy import shown_files
from leadline.core.storage.origins import note_origin, was_pinned_from
from leadline.core.storage.project import Project
from leadline.core.targets import locate
from leadline.data.catalogs.buckets import IN_LAYOUT, is_catalog
from leadline.data.croissant import RECORD, write_record
from leadline.data.releases.contents import source_files
from leadline.data.releases.extracts import WHOLE, Extract
from leadline.data.releases.objects import LostObjectError, Objects
from leadline.data.releases.opening import Release, open_release, source_hashes
from leadline.data.releases.snapshots import KeptRelease, Snapshot, take_snapshot
from leadline.data.text import read_start, read_text
from leadline.studies.readiness.config import REPLACED, Generated, ReadinessConfig, Source
from leadline.studies.readiness.prompts import DATABASE, OTHER_FILES, README
from leadline.studies.readiness.references import query_results
from leadline.studies.readiness.tried import Trials, stored_trials

DICTIONARY_VERSION = 1
"""In paid keys: raise it only when the dictionary's text changes."""
RECORD_VERSION = 1
"""The same for the Croissant record that is written of a release."""
ANSWERS = ("gold", "data/scores", "data/transcripts", "data/imported", "reports")
"""Where a project keeps references and earlier answers."""
TABLE_OF_GOLD = """
    SELECT min(table_name) FROM (
        SELECT table_name, list(lower(column_name)) AS names
        FROM information_schema.columns GROUP BY table_schema, table_name)
    WHERE names @> ['id', 'kind', 'tier'] AND names && ['sql', 'reference']
        OR names @> ['id', 'kind', 'text'] AND names && ['sql', 'answer', 'python']"""
T = TypeVar("T")

log = logging.getLogger(__name__)


class Sources:
    def __init__(self, config: ReadinessConfig, project: Project) -> None:
        self._config = config
        self._project = project
        self._releases: dict[str, Release] = {}
        self._changed: set[str] = set()
        self.added: dict[str, Extract] = {}
        """What to read from the source of each release that is being added."""
        self.objects = Objects(
            project.shared("releases"), project.pinned(config.name) / "kept", project.cache
        )

    def release(self, name: str) -> Release:
        """Its snapshot, or its source until it has one."""
        if name not in self._releases:
            snapshot = self.snapshot(name)
            self.use(self._kept(name, snapshot) if snapshot else self.read(name))
        return self._releases[name]

    def manifest(self, name: str) -> Path:
        return self._project.root / "data" / "releases" / self._config.name / f"{name}.json"

    def snapshot(self, name: str) -> Snapshot | None:
        is_kept = not isinstance(self._config.releases[name], Generated) and self.manifest(name).exists()
        return Snapshot.read(self.manifest(name)) if is_kept else None

    def is_unkept(self, name: str) -> bool:
        """Generated data is never kept, as any clone can make it again."""
        return isinstance(self._config.releases[name], str) and not isinstance(
            self.release(name), KeptRelease
        )

    def keep(self, name: str) -> None:
        """Take a snapshot of what is read from a source."""
        if self.is_unkept(name):
            self._require_as_tried(name)
            snapshot = take_snapshot(self.release(name), self.objects)
            write_json(self.manifest(name), snapshot.model_dump(mode="json"))
            del self._releases[name]
            snapshot.extract.drop_checkout(self._project.cache)

    def require_unchanged(self) -> None:
        """Trials of a snapshot would pass for a test of what the source now holds."""
        self.release(name := self._config.release)
        if name in self._changed:
            raise InputError(f"{self._change(name)}, so nothing was run. {self._cures(name)}")
        self._require_as_tried(name)

    @cached_property
    def trials(self) -> Trials:
        return stored_trials(self._project, self._config.name)

    def mount_digests(self, name: str) -> list[str]:
        return [self.release_mount(name).digest, self.documentation_mount(name).digest]

    def is_lost(self, name: str) -> bool:
        """Whether it has no snapshot, and none of the trials under its name saw what its source now gives."""
        source = self._config.releases[name]
        if not isinstance(source, str) or is_fixed(source) or self.snapshot(name):
            return False
        tried = {digest for release, digest in self.trials if release == name}
        return bool(tried) and tried.isdisjoint(self.mount_digests(name))

    def other_than_tried(self, name: str) -> str:
        source = str(self._config.releases[name])
        return (
            f"The stored trials of {name} were run on other data than {source} now gives, or with another "
            "`readme`. Put that back, or fetch it with `dvc pull`, and run `leadline upgrade`. To go on "
            f"without those trials, use `leadline release add {name} {shlex.quote(source)} --replace`."
        )

    def _require_as_tried(self, name: str) -> None:
        if name not in self.added and self.is_lost(name):
            raise InputError(self.other_than_tried(name))

    def use(self, release: Release) -> None:
        """Let it stand for the release of its name, whatever snapshot that has."""
        self._releases[release.name] = release
        # A published release is not downloaded until it is needed, and a kept one has been looked at.
        if release.readings and not isinstance(release, KeptRelease):
            self._refuse_table_of_gold(release.name)

    def read(self, name: str) -> Release:
        """From its source, as that is now."""
        extract = self.extract(name)
        place = self._project.path(str(self._config.releases[name])) if extract.commit else self.located(name)
        return open_release(name, str(place), self._project.cache, extract)

    def extract(self, name: str) -> Extract:
        if name in self.added:
            return self.added[name]
        return snapshot.extract if (snapshot := self.snapshot(name)) else WHOLE

    def last_excluded(self) -> tuple[str, ...]:
        """The patterns of the latest release that was read from files."""
        snapshots = map(self.snapshot, reversed(self._config.releases))
        return next((each.extract.exclude for each in snapshots if each and each.files), ())

    def _kept(self, name: str, snapshot: Snapshot) -> Release:
        source = self._project.path(str(self._config.releases[name]))
        kept = self._mending(name, lambda: KeptRelease(name, source, snapshot, self.objects))
        if snapshot.extract.commit:  # A commit never changes, whatever its checkout now holds.
            return kept
        if name == self._config.release or any(reading.doubts for reading in kept.readings):
            if reread := self._reread(name, snapshot):
                return reread
            if name not in self._changed and self._owns_source(name) and source.exists():
                # To be searched for gold that was written since.
                kept.files = source_files(source, snapshot.extract.exclude)
        return kept

    def _reread(self, name: str, snapshot: Snapshot) -> Release | None:
        """Note if the source has changed. Returns it if only its files have, as by a declared reading."""
        source = str(self._config.releases[name])
        is_here = "://" in source or self._project.path(source).exists()
        if not is_here and name == self._config.release:
            log.info("%s is not on this machine, so the snapshot of release %s is used.", source, name)
        if not (self._owns_source(name) and is_here) or is_fixed(source):
            return None
        try:
            place, exclude = self.located(name), snapshot.extract.exclude
            if snapshot.files and source_hashes(place, self._project.cache, exclude) == snapshot.files:
                return None
            if (release := self.read(name)).digest == snapshot.digest:
                return release if snapshot.files else None
        except InputError:
            if "://" in source:  # Out of reach, which is no change.
                return None
        self._changed.add(name)
        if name == self._config.release:
            log.warning("%s, so its snapshot is used. %s", self._change(name), self._cures(name))
        return None

    def _owns_source(self, name: str) -> bool:
        """False once it is replaced, or a later release is listed from the same place."""
        places = {
            each: source if "://" in source else self._project.path(source).resolve()
            for each, source in self._config.releases.items()
            if isinstance(source, str)
        }
        last = [each for each, place in places.items() if place == places[name]][-1]
        return name == last and not REPLACED.search(name)

    def _change(self, name: str) -> str:
        return f"{self._config.releases[name]} has changed since it was kept as release {name}"

    def _cures(self, name: str) -> str:
        source = shlex.quote(str(self._config.releases[name]))
        return (
            f"List what it now holds with `leadline release add NEW_NAME {source}`, "
            f"or with `leadline release add {name} {source} --replace`."
        )

    def _mending(self, name: str, use: Callable[[], T]) -> T:
        """Objects that are missing or damaged are made again, if the source still holds the release."""
        try:
            return use()
        except LostObjectError as lost:
            with suppress(InputError):
                release, snapshot = self.read(name), self.snapshot(name)
                if snapshot and release.digest == snapshot.digest:
                    take_snapshot(release, self.objects)
                    return use()
            raise InputError(f"Release {name}: {lost}, or put back its source as it was.") from None

    def located(self, name: str) -> str:
        """The release's URL, or its path on this machine."""
        source, folder, part = (
            self._config.releases[name],
            self._project.pinned(self._config.name),
            f"releases/{name}",
        )
        if (
            isinstance(source, str)
            and was_pinned_from(folder, part, source)
            and (folder / part).is_dir()
            and not self._owns_source(name)
        ):
            return str(folder / part)  # It has no snapshot yet, and its source was overwritten.
        return self._located(source, part)

    def release_mount(self, name: str) -> Mount:
        release = self.release(name)
        others = OTHER_FILES if release.others else ""
        readme = "\n".join(filter(None, [README, others, self._text(self._config.readme)]))

        def fill(folder: Path) -> None:
            self._mending(name, lambda: release.copy_others(folder))
            self._mending(name, lambda: release.build(folder / DATABASE))
            own = folder / "README.md"
            text = f"{readme}\n{read_start(own)}" if own.exists() else readme
            own.write_text(text, encoding="utf-8")

        return Mount(
            "release", hash_json([release.digest, readme]), self._project.cache, fill, evictable=True
        )

    def database(self, name: str) -> Path:
        folder = (mount := self.release_mount(name)).folder()
        # The cache spares a folder while a mount of it lives. One with no `fill` is freed with this object.
        self._last_opened = replace(mount, fill=lambda _: None)
        hold(folder, self._last_opened)
        return folder / DATABASE

    def documentation_mount(self, name: str) -> Mount:
        traps, release = self._text(self._config.traps), self.release(name)
        described = descriptions(release)

        def fill(folder: Path) -> None:
            from leadline.studies.readiness.dictionary import data_dictionary

            dictionary = data_dictionary(self.database(name), described, list(release.others))
            (folder / "DICTIONARY.md").write_text(dictionary, encoding="utf-8")
            if traps:
                (folder / "NOTES.md").write_text(traps, encoding="utf-8")

        digest = hash_json([release.digest, DICTIONARY_VERSION, traps, *filter(None, [described])])
        return Mount("docs", digest, self._project.cache, fill)

    def croissant_mount(self, name: str) -> Mount:
        release, cache = self.release(name), self._project.cache
        if release.record:
            return Mount.of_files("metadata", {RECORD: release.record}, cache)

        def fill(folder: Path) -> None:
            from leadline.data.releases.databases import described_tables

            tables = described_tables(self.database(name), release.readings)
            write_json(folder / RECORD, write_record("under test", tables, release.others))

        return Mount(
            "metadata",
            hash_json([RECORD, RECORD_VERSION, release.digest, descriptions(release)]),
            cache,
            fill,
        )

    @cached_property
    def raw_mount(self) -> Mount | None:
        if not self._config.raw:
            return None
        folder = Path(self._located(self._config.raw, "raw")).resolve()
        project, questions = self._project, self._project.path(self._config.questions)
        answers = [project.root / each for each in ANSWERS] + [project.store.root]
        for private in (questions, *answers):
            if private.resolve().is_relative_to(folder):
                raise InputError(
                    f"The raw folder {folder} holds {private}, which agents must not see. Move one."
                )
        files = self._without_releases(shown_files(folder), folder)
        if not files:
            raise InputError(f"The raw folder {folder} is empty, but for hidden files and releases.")
        refuse_copy_of_questions(files, questions)
        linked = {
            path: real for path in files.values() if not (real := path.resolve()).is_relative_to(folder)
        }
        for private in map(Path.resolve, answers):
            if link := next((path for path, real in linked.items() if real.is_relative_to(private)), None):
                raise InputError(f"{link} links into {private}, which agents must not see. Remove the link.")
        return Mount.of_files("raw", files, project.cache)

    def _without_releases(self, files: dict[str, Path], folder: Path) -> dict[str, Path]:
        """A raw trial that could read a release would measure the release."""
        raw = self._config.raw
        # A pinned copy stands for the folder that it was made from, and so holds what that held.
        origin = self._project.path(raw).resolve() if isinstance(raw, str) else folder
        releases = set()
        for source in self._config.releases.values():
            if isinstance(source, str) and "://" not in source:
                path = self._project.path(source).resolve()
                releases |= {path, Path(f"{path}.wal"), Path(f"{path}-wal")}
                releases |= {path.parent} if path.suffix == ".json" and is_catalog(str(path)) else set()
        releases -= {origin, *origin.parents}  # The user has named these files as raw.

        def is_released(name: str) -> bool:
            real = (origin / name).resolve()
            return not releases.isdisjoint([real, *real.parents])

        return {name: path for name, path in files.items() if not is_released(name)}

    def pin(self, folder: Path, needed: set[str]) -> None:
        """Pin every snapshot, and the digest of each generated release that is `needed`."""
        objects = set[str]()
        for name, source in self._config.releases.items():
            old_copy = folder / "releases" / name
            if isinstance(source, Generated):
                if name in needed:  # Any clone can make it again.
                    remove_folder(old_copy)
                    write_atomically(old_copy / "digest", self.release(name).digest)
                continue
            if snapshot := self.snapshot(name):
                self._mending(name, partial(self.objects.pin, snapshot.stored.names()))
                objects |= snapshot.stored.names()
                if not self._project.path(source).resolve().is_relative_to(old_copy.resolve()):
                    remove_folder(old_copy)
                note_origin(folder, f"releases/{name}", None)
        self.objects.unpin_all_but(objects)
        for other in folder.glob("releases/*"):
            if other.name not in self._config.releases:
                remove_folder(other)
        copy = folder / "raw"
        note_origin(folder, "raw", _origin(self._config.raw))
        if not (self.raw_mount and copy.is_dir() and hash_folder(copy) == self.raw_mount.digest):
            mounted = self.raw_mount and self.raw_mount.folder()  # First, as the copy may be its only source.
            remove_folder(copy)
            if mounted:
                shutil.copytree(mounted, copy)

    def _refuse_table_of_gold(self, name: str) -> None:
        """A spreadsheet of questions that lies among the tables would become one of them."""
        digest, cache = self._releases[name].digest, self._project.cache
        (found,) = query_results([TABLE_OF_GOLD], digest, lambda: self.database(name), cache)
        if found.text:
            del self._releases[name]
            raise InputError(
                f"Release {name} has a table of questions or references, '{found.text}', which agents "
                "would read. Move it out of the release."
            )

    def _text(self, path: str | None) -> str:
        return read_text(self._project.path(path)) if path else ""

    def _located(self, source: Source, pinned_as: str) -> str:
        if isinstance(source, Generated):
            return str(locate(source.function)(self._project.cache))
        folder = self._project.pinned(self._config.name)
        if "://" in source:
            has_copy = was_pinned_from(folder, pinned_as, source) and any(
                (folder / pinned_as).glob("*.parquet")
            )
            return str(folder / pinned_as) if is_fixed(source) and has_copy else source
        if (path := self._project.path(source)).exists():
            return str(path)
        if (pinned := folder / pinned_as).is_dir() and was_pinned_from(folder, pinned_as, source):
            log.info("%s is not on this machine, so DVC's pinned copy of it is used.", source)
            return str(pinned)
        raise InputError(
            f"{path} does not exist. Correct it in conf/study/{self._config.name}.yaml, "
            "or fetch the pinned copy with `dvc pull`."
        )


def descriptions(release: Release) -> dict[str, dict[str, str]]:
    """What the files say of each table, under "", and of its columns."""
    found = {}
    for reading in release.readings:
        dialect = reading.dialect
        about = [dialect.description, f"Key: {', '.join(dialect.key)}." if dialect.key else ""]
        for each in dialect.foreign_keys:
            about.append(
                f"{', '.join(each.columns)} refers to {each.table} "
                f"({', '.join(each.table_columns) or 'its key'})."
            )
        texts = {"": about} | {
            name: [f"Unit: {field.unit}." if field.unit else "", field.description]
            for name, field in dialect.fields.items()
        }
        if said := {name: " ".join(filter(None, parts)) for name, parts in texts.items() if any(parts)}:
            found[reading.table] = said
    return found


def is_fixed(source: str) -> bool:
    """A published version never changes, and may be retired. `latest` has to be looked up."""
    found = IN_LAYOUT.fullmatch(source) if "://" in source else None
    return found is not None and found["version"] not in (None, "latest")


def _origin(source: Source | None) -> str | None:
    return source if isinstance(source, str) else None


def refuse_copy_of_questions(files: dict[str, Path], questions: Path) -> None:
    gold = questions.read_bytes()
    for path in files.values():
        if path.stat().st_size == len(gold) and path.read_bytes() == gold:
            raise InputError(
                f"{path} is the questions file, and agents would read its SQL. Move it elsewhere."
            )
