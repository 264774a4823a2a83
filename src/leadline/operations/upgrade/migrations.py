"""Brings a project's stored files up to date, by a list of small migrations.

A migration looks at the files, changes what is old, and yields each change. It keeps no record of having run,
and replaces each file in one step, so it can be interrupted and run again.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from leadline.core.disk.files import locked, write_atomically
from leadline.core.errors import InputError, validated
from leadline.core.storage.project import Project
from leadline.operations.config.composition import composed
from leadline.operations.config.files import choices
from leadline.operations.config.old_files import FINDERS, Edit
from leadline.operations.config.request import Request
from leadline.operations.upgrade.first_snapshots import take_first_snapshots
from leadline.operations.upgrade.holdouts import earlier_defaults
from leadline.operations.upgrade.stages import merged_stages
from leadline.studies.readiness.config import ReadinessConfig
from leadline.studies.readiness.set_aside import set_aside_held_out

Changes = Iterator[tuple[Path, str]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileChange:
    file: str
    """From the project's folder."""
    change: str


@dataclass(frozen=True)
class Upgrade:
    changes: tuple[FileChange, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def upgrade(*, project: Path | str = ".") -> Upgrade:
    """Migrate the files that an earlier Leadline wrote, and say what changed. No trial is run.

    Raises:
        InputError: A file cannot be migrated. Mend it, and call this again to go on.
    """
    found, changes = Project.find(project), []
    with locked(found.state / "upgrade.lock"):
        try:
            for migrate in MIGRATIONS:
                for path, change in migrate(found):
                    shown = path.relative_to(found.root) if path.is_relative_to(found.root) else path
                    changes.append(FileChange(shown.as_posix(), change))
        except BaseException:
            for each in changes:  # The next call will not name these again.
                log.info("%s: %s", each.file, each.change)
            raise
    return Upgrade(tuple(changes))


def _write(find: Callable[[Project], Iterator[Edit]], project: Project) -> Changes:
    for path, text, change in find(project):
        write_atomically(path.resolve(), text.encode("utf-8", "surrogateescape"))
        yield path, change


def _keep_releases(project: Project) -> Changes:
    for config in _readiness_studies(project):
        yield from take_first_snapshots(project, config)


def _move_held_out_gold(project: Project) -> Changes:
    for config in _readiness_studies(project):
        if (questions := project.path(config.questions)).exists():
            try:
                for path in set_aside_held_out(project, config.name, questions):
                    yield path, "moved what is held out from git to DVC"
            except InputError as error:  # The first command that can read the questions moves them.
                log.warning("The questions of study=%s are left as they are: %s", config.name, error)


def _holdout_defaults(project: Project) -> Iterator[Edit]:
    for name in choices(project, "study"):
        with _unless_unfinished(name):
            values = composed(project, Request().choosing(study=name))["study"]
            if values.get("kind") == "holdout" and "spec" in values:
                yield from earlier_defaults(project, name, project.path(values["spec"]))


def _readiness_studies(project: Project) -> Iterator[ReadinessConfig]:
    for name in choices(project, "study"):
        with _unless_unfinished(name):
            values = composed(project, Request().choosing(study=name))["study"]
            if values.get("kind") == "readiness" and "releases" in values:
                known = {key: value for key, value in values.items() if key in ReadinessConfig.model_fields}
                yield validated(ReadinessConfig, known | {"name": name}, f"conf/study/{name}.yaml")


@contextmanager
def _unless_unfinished(study: str) -> Iterator[None]:
    """One unfinished study must not lock the project."""
    try:
        yield
    except InputError as error:
        log.warning("Run `leadline upgrade` again once study=%s is mended: %s", study, error)


MIGRATIONS: list[Callable[[Project], Changes]] = [
    *(partial(_write, find) for find in FINDERS),
    partial(_write, _holdout_defaults),
    _move_held_out_gold,
    _keep_releases,
    # Last, as the old stages are what stops other commands until all the rest is done.
    partial(_write, merged_stages),
]
