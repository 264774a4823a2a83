"""Keeps in use the trials that were run on a release as `reader: 1` read it.

That reader took only the tables at the top of a folder, one sheet of each workbook, and no types or
descriptions from a package. Today's reading of the same folder can have another digest, and so other keys.
"""

import json
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any

from leadline.core.disk.files import copy_files, replacing, scratch_prefix
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.storage.packs import restore_packs
from leadline.core.storage.project import Project
from leadline.data.catalogs.buckets import is_catalog
from leadline.data.releases.contents import DOCUMENT, MAYBE_PROSE, source_files
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.sql import identifier
from leadline.data.tables.datapackages import PACKAGE
from leadline.operations.config.files import edited
from leadline.studies.readiness.config import ReadinessConfig
from leadline.studies.readiness.sources import Sources
from leadline.tracking.dvc_paths import ignore
from leadline.tracking.revisions import restore_pushed

KEPT = Path("data", "kept")
FIRST_TABLE_FILE = re.compile(r".+(\.(csv|tsv|tab|txt|dat)(\.gz)?|\.parquet|\.pq|\.xls[xm])", re.IGNORECASE)
READ_ALIKE = (".csv", ".tsv", ".tab", ".parquet", ".pq", ".duckdb")
NO_TRIALS, FREE_TRIALS, PAID_TRIALS = range(3)

log = logging.getLogger(__name__)


def keep_releases_as_read(project: Project, config: ReadinessConfig) -> Iterator[tuple[Path, str]]:
    """List the old reading in a release's place, if the stored trials were run on that and not on today's."""
    if not (trials := _trials_by_mount(project, config.name)):
        return
    for name in config.releases:
        try:
            located = Sources(config, project).located(name)
        except InputError as error:
            log.warning("Run `leadline upgrade` again once release %s is here: %s", name, error)
            continue
        if "://" in located or is_catalog(located) or not _may_be_read_otherwise(source := Path(located)):
            continue
        kept = KEPT / config.name / f"{name}.duckdb"
        for files in _first_readings(source):
            with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as scratch:
                database = Path(scratch, kept.name)
                if _build(files, database, project.cache) and _has_the_trials(
                    project, config, name, database, trials
                ):
                    _require_outside_raw(project, config, source)
                    ignore(project.root / KEPT)
                    with replacing(project.root / kept) as copy:
                        shutil.copyfile(database, copy)
                    break
        else:
            continue
        yield (
            _list_release(project, config.name, name, kept),
            f"release {name} is now {kept}, which holds just what its stored trials saw of "
            f"{config.releases[name]}. To test all of that, list it anew with `leadline release add`",
        )


def _trials_by_mount(project: Project, study: str) -> dict[str, int]:
    """For the digest of each mount, whether paid trials or only free ones were run on it."""
    restore_pushed(project)
    restore_packs(project, study)
    found: dict[str, int] = {}
    for record in filter(None, map(project.store.latest, project.store.keys())):
        kind = PAID_TRIALS if record.outcome.usage.usd else FREE_TRIALS
        condition: Any = record.keyed.get("condition") or {}
        for digest in condition.get("mounts", {}).values():
            found[digest] = max(kind, found.get(digest, NO_TRIALS))
    return found


def _has_the_trials(
    project: Project, config: ReadinessConfig, name: str, database: Path, trials: dict[str, int]
) -> bool:
    """Whether this database has trials and the listed release has none, or only free ones against paid."""
    old = config.model_copy(update={"releases": {name: str(database)}})
    then, now = _mounts(project, old, name), _mounts(project, config, name)
    on_old = max((trials.get(each, NO_TRIALS) for each in then - now), default=NO_TRIALS)
    return all(trials.get(each, NO_TRIALS) < on_old for each in now - then) and on_old > NO_TRIALS


def _mounts(project: Project, config: ReadinessConfig, name: str) -> set[str]:
    """The digests under which a release enters keys. One that cannot be read has none."""
    try:
        sources = Sources(config, project)
        return {sources.release_mount(name).digest, sources.documentation_mount(name).digest}
    except InputError:
        return set()


def _may_be_read_otherwise(source: Path) -> bool:
    names = list(source_files(source))
    has_stray_database = len(names) > 1 and any(name.endswith(".duckdb") for name in names)
    return has_stray_database or any("/" in name or not name.lower().endswith(READ_ALIKE) for name in names)


def _first_readings(source: Path) -> Iterator[dict[str, Path]]:
    """The files that the first reader may have taken. It found fewer tables in `.txt` and `.dat` files."""
    top = {name: path for name, path in source_files(source).items() if "/" not in name}
    tables = [name for name in top if FIRST_TABLE_FILE.fullmatch(name) and not DOCUMENT.fullmatch(name)]
    for names in dict.fromkeys([tuple(tables), tuple(filterfalse(MAYBE_PROSE.fullmatch, tables))]):
        if names:
            yield {name: top[name] for name in (*names, PACKAGE) if name in top}
        elif databases := {name: top[name] for name in top if name.endswith((".duckdb", ".duckdb.wal"))}:
            yield databases


def _build(files: dict[str, Path], database: Path, cache: Path) -> bool:
    """Read the files as the first reader did. False if they give no table."""
    import duckdb

    copy_files(files, folder := database.with_name("files"))
    if PACKAGE in files:
        (folder / PACKAGE).write_text(_without_types(files[PACKAGE]), encoding="utf-8")
    try:
        (release := LocalRelease(database.stem, folder, cache, quiet=True)).build(database)
    except InputError:
        return False
    workbooks = grouped((each for each in release.readings if each.dialect.sheet), lambda each: each.file)
    with duckdb.connect(database) as connection:
        for sheets in (each for each in workbooks.values() if len(each) > 1):
            # The first sheet with several columns was read, and had the workbook's name.
            first = max(sheets, key=lambda each: len(each.types) > 1)
            for other in (each for each in sheets if each is not first):
                connection.execute(f"DROP TABLE {identifier(other.table)}")
            table = first.table.removesuffix(f"_{first.dialect.sheet}")
            connection.execute(f"ALTER TABLE {identifier(first.table)} RENAME TO {identifier(table)}")
    return True


def _without_types(package: Path) -> str:
    """Of a column, only its codes for missing values were taken. A faulty package was passed over."""
    try:
        content = json.loads(package.read_bytes())
        for resource in content["resources"]:
            resource.pop("hash", None)
            if isinstance(schema := resource.get("schema"), dict):
                schema["fields"] = [
                    {key: field[key] for key in ("name", "missingValues") if key in field}
                    for field in schema.get("fields", ())
                ]
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""
    return json.dumps(content)


def _require_outside_raw(project: Project, config: ReadinessConfig, source: Path) -> None:
    """Only a listed release is hidden from raw trials, and this one is about to be replaced."""
    if isinstance(config.raw, str) and project.path(config.raw).resolve() in source.resolve().parents:
        raise InputError(
            f"{source} lies in the raw folder of study={config.name}, where agents would read it. "
            "Move it out, correct its path in the study's file, and run `leadline upgrade` again."
        )


def _list_release(project: Project, study: str, name: str, source: Path) -> Path:
    """`params.yaml` overlays the study's file, so the one that decides is edited."""
    if (params := project.root / "params.yaml").exists():
        with edited(params) as content:
            overlay = (content.get("studies") or {}).get(study) or {}
            if name in (overlay.get("releases") or {}):
                overlay["releases"][name] = source.as_posix()
                return params
    with edited(own := project.root / "conf" / "study" / f"{study}.yaml") as content:
        content.setdefault("releases", {})[name] = source.as_posix()
    return own
