"""Keeps in use the trials that were run on a release as `reader: 1` read it.

That reader took only the tables at the top of a folder, one sheet of each workbook, and no types or
descriptions from a package. Today's reading of the same folder can have another digest, and so other keys.
"""

import json
import logging
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from leadline.core.disk.files import copy_files, replacing
from leadline.core.disk.scratch import scratch_prefix
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.storage.packs import restore_packs
from leadline.core.storage.project import Project
from leadline.data.catalogs.buckets import is_catalog
from leadline.data.releases.contents import DOCUMENT, TABLE_FILE, source_files
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.sql import identifier
from leadline.data.tables.datapackages import PACKAGE
from leadline.operations.config.editing import edited
from leadline.studies.readiness.config import ReadinessConfig
from leadline.studies.readiness.sources import Sources
from leadline.tracking.dvc_paths import ignore
from leadline.tracking.revisions import restore_pushed

KEPT = Path("data", "kept")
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
        with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as scratch:
            if not _build_as_first_read(source, database := Path(scratch, kept.name), project.cache):
                continue
            old = config.model_copy(update={"releases": {name: str(database)}})
            pairs = zip(_mounts(project, old, name), _mounts(project, config, name), strict=True)
            differing = [pair for pair in pairs if pair[0] != pair[1]]
            then, now = (
                max((trials.get(pair[side], NO_TRIALS) for pair in differing), default=NO_TRIALS)
                for side in (0, 1)
            )
            if then <= now:
                continue
            _require_outside_raw(project, config, source)
            ignore(project.root / KEPT)
            with replacing(project.root / kept) as copy:
                shutil.copyfile(database, copy)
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
        for digest in record.keyed.get("condition", {}).get("mounts", {}).values():
            found[digest] = max(kind, found.get(digest, NO_TRIALS))
    return found


def _mounts(project: Project, config: ReadinessConfig, name: str) -> tuple[str, str]:
    """The digests under which a release enters keys. One that cannot be read has none."""
    try:
        sources = Sources(config, project)
        return sources.release_mount(name).digest, sources.documentation_mount(name).digest
    except InputError:
        return "", ""


def _may_be_read_otherwise(source: Path) -> bool:
    names = list(source_files(source))
    has_stray_database = len(names) > 1 and any(name.endswith(".duckdb") for name in names)
    return has_stray_database or any("/" in name or not name.lower().endswith(READ_ALIKE) for name in names)


def _build_as_first_read(source: Path, database: Path, cache: Path) -> bool:
    """False if that reader would have found no tables."""
    import duckdb

    top = {name: path for name, path in source_files(source).items() if "/" not in name}
    tables = [name for name in top if TABLE_FILE.fullmatch(name) and not DOCUMENT.fullmatch(name)]
    names = tables or [name for name in top if name.endswith((".duckdb", ".duckdb.wal"))]
    if not names:
        return False
    copy_files({name: top[name] for name in names}, folder := database.with_name("files"))
    if tables and PACKAGE in top:
        (folder / PACKAGE).write_text(_without_types(top[PACKAGE]), encoding="utf-8")
    try:
        (release := LocalRelease(source.name, folder, cache, quiet=True)).build(database)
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
