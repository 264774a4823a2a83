"""Adds a data release to a readiness study."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.core.held_out import revealing
from leadline.core.storage.project import Project
from leadline.operations.config.editing import edited
from leadline.operations.init import release_source, uninterpolated
from leadline.operations.references import readiness_study
from leadline.results.explain.changes import TableChange
from leadline.results.explain.explanations import ReferenceMove
from leadline.studies.readiness.accepted import AcceptedFile
from leadline.studies.readiness.answer_keys import AnswerKey
from leadline.studies.readiness.study import ReadinessStudy
from leadline.studies.readiness.tracing import trace, traced_moves

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AddedRelease:
    release: str
    previous: str
    tables: Sequence[TableChange]
    """How it differs from the previous release."""
    references: Sequence[ReferenceMove]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def add_release(
    name: str, source: Path | str, *overrides: str, project: Path | str = ".", held_out: bool = False
) -> AddedRelease:
    """List a release after the others, make it the one under test, and say what it moves.

    Args:
        source: A DuckDB file, a folder of tables, or a catalog's path or URL.
        held_out: Also give the values that it moves for held-out questions.

    Raises:
        InputError: The name is taken, or the data or the questions are bad. Nothing is changed.
    """
    with revealing(held_out):
        return _add(Project.find(project), name, source, overrides)


def _add(found: Project, name: str, source: Path | str, overrides: Sequence[str]) -> AddedRelease:
    old = readiness_study(found, overrides)
    if name in old.config.releases:
        raise InputError(
            f"study={old.config.name} already lists {name}. Give each release a name of its own."
        )
    source, previous = _portable(release_source(name, str(source)), found), list(old.config.releases)[-1]
    config = old.config.model_copy(
        update={"releases": {**old.config.releases, name: source}, "release": name}
    )
    study = type(old)(config, found, old.sandbox)
    unwritten = AcceptedFile(release=previous, releases=tuple(old.config.releases))
    study.key = AnswerKey(config, found, study.file, study.sources, study.sandbox, unwritten)
    _require_new_name(study, name)
    study.sources.database(name)
    accepted, moves = study.key.as_file(), traced_moves(study, name)
    try:
        tables = trace(study.on_release(previous), study, []).tables
    except InputError as error:
        log.warning("Its tables are not compared with those of %s: %s", previous, error)
        tables = []
    # The references go first. Otherwise a kill in between would leave the new release to supply them.
    study.accept(accepted)
    _list_release(found, config.name, name, uninterpolated(source))
    return AddedRelease(name, previous, tables, moves)


def _require_new_name(study: ReadinessStudy, name: str) -> None:
    entries = study.key.stored.questions.values() if study.key.stored else ()
    if any(decision.release == name for entry in entries for decision in entry.decisions):
        raise InputError(
            f"{study.key.path} holds decisions on an earlier release {name}. Choose another name."
        )


def _portable(source: str, project: Project) -> str:
    """A path inside the project is kept relative, so that a clone finds it."""
    inside = "://" not in source and Path(source).is_relative_to(project.root)
    return Path(source).relative_to(project.root).as_posix() if inside else source


def _list_release(project: Project, study: str, name: str, source: str) -> None:
    """`params.yaml` overlays the study's file, so whichever of the two decides is the one that is edited."""
    conf = project.root / "conf" / "study" / f"{study}.yaml"
    with edited(project.root / "params.yaml") as params, edited(conf) as own:
        studies = params.get("studies") or {}
        if study in studies and not studies[study]:
            studies[study] = {}
        overlay = studies.get(study, own)
        (overlay if "releases" in overlay else own).setdefault("releases", {})[name] = source
        overlay["release"] = name
