"""Checks a new data release, and finds what it changes."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from leadline.core.errors import InputError
from leadline.core.studies import ReferenceMove
from leadline.studies.readiness.accepted import AcceptedFile
from leadline.studies.readiness.answer_keys import AnswerKey
from leadline.studies.readiness.explain.changes import TableChange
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


def admit(old: ReadinessStudy, name: str, source: str) -> AddedRelease:
    """Note the release in the accepted references. The caller then lists it in the study's configuration."""
    if name in old.config.releases:
        raise InputError(
            f"study={old.config.name} already lists {name}. Give each release a name of its own."
        )
    previous = list(old.config.releases)[-1]
    config = old.config.model_copy(
        update={"releases": {**old.config.releases, name: source}, "release": name}
    )
    study = type(old)(config, old.project, old.sandbox)
    unwritten = AcceptedFile(release=previous, releases=tuple(old.config.releases))
    study.key = AnswerKey(config, old.project, study.file, study.sources, study.sandbox, unwritten)
    _require_new_name(study, name)
    study.sources.database(name)
    accepted, moves = study.key.as_file(), traced_moves(study, name)
    try:
        tables = trace(study.at_version(previous), study, []).tables
    except InputError as error:
        log.warning("Its tables are not compared with those of %s: %s", previous, error)
        tables = []
    study.accept(accepted)
    return AddedRelease(name, previous, tables, moves)


def _require_new_name(study: ReadinessStudy, name: str) -> None:
    entries = study.key.stored.questions.values() if study.key.stored else ()
    if any(decision.release == name for entry in entries for decision in entry.decisions):
        raise InputError(
            f"{study.key.path} holds decisions on an earlier release {name}. Choose another name."
        )
