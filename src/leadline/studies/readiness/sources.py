"""A readiness study's data: its releases and raw files, as mounts and as DVC's pinned copy."""

import logging
import shutil
from functools import cached_property
from pathlib import Path

from leadline.core.conditions import Mount
from leadline.core.disk.files import remove_folder, write_atomically, write_json
from leadline.core.errors import InputError
from leadline.core.hashing import hash_folder, hash_json
from leadline.core.privacy import shown_files
from leadline.core.storage.origins import note_origin, was_pinned_from
from leadline.core.storage.project import Project
from leadline.core.targets import locate
from leadline.data.catalogs.buckets import IN_LAYOUT, is_catalog
from leadline.data.croissant import RECORD, write_record
from leadline.data.releases.opening import Release, open_release
from leadline.data.text import read_start, read_text
from leadline.studies.readiness.config import Generated, ReadinessConfig, Source
from leadline.studies.readiness.prompts import DATABASE, OTHER_FILES, README
from leadline.studies.readiness.references import query_results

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

log = logging.getLogger(__name__)


class Sources:
    def __init__(self, config: ReadinessConfig, project: Project) -> None:
        self._config = config
        self._project = project
        self._releases: dict[str, Release] = {}

    def release(self, name: str) -> Release:
        if name not in self._releases:
            source = self.located(name)
            self._releases[name] = open_release(name, source, self._project.cache)
            if self._releases[name].readings:  # A published release is not downloaded until it is needed.
                self._refuse_table_of_gold(name)
        return self._releases[name]

    def located(self, name: str) -> str:
        """The release's URL, or its path on this machine."""
        return self._located(self._config.releases[name], f"releases/{name}")

    def release_mount(self, name: str) -> Mount:
        release = self.release(name)
        others = OTHER_FILES if release.others else ""
        readme = "\n".join(filter(None, [README, others, self._text(self._config.readme)]))

        def fill(folder: Path) -> None:
            release.copy_others(folder)
            release.build(folder / DATABASE)
            own = folder / "README.md"
            text = f"{readme}\n{read_start(own)}" if own.exists() else readme
            own.write_text(text, encoding="utf-8")

        return Mount("release", hash_json([release.digest, readme]), self._project.cache, fill)

    def database(self, name: str) -> Path:
        return self.release_mount(name).folder() / DATABASE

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

    def pin(self, folder: Path, names: set[str]) -> None:
        for name in names:
            if isinstance(self._config.releases[name], Generated):
                # Any clone can make it again, and two builds of one DuckDB file differ in their bytes.
                remove_folder(folder / "releases" / name)
                write_atomically(folder / "releases" / name / "digest", self.release(name).digest)
            else:
                self.release(name).pin(folder / "releases" / name)
            note_origin(folder, f"releases/{name}", _origin(self._config.releases[name]))
        for other in (folder / "releases").iterdir():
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
            # A published version never changes, and may be retired. `latest` has to be looked up.
            is_fixed = (found := IN_LAYOUT.fullmatch(source)) and found["version"] not in (None, "latest")
            has_copy = was_pinned_from(folder, pinned_as, source) and any(
                (folder / pinned_as).glob("*.parquet")
            )
            return str(folder / pinned_as) if is_fixed and has_copy else source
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


def _origin(source: Source | None) -> str | None:
    return source if isinstance(source, str) else None


def refuse_copy_of_questions(files: dict[str, Path], questions: Path) -> None:
    gold = questions.read_bytes()
    for path in files.values():
        if path.stat().st_size == len(gold) and path.read_bytes() == gold:
            raise InputError(
                f"{path} is the questions file, and agents would read its SQL. Move it elsewhere."
            )
