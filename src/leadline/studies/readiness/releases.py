"""Adds a data release, and records why it moved a reference."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.core.phrases import some
from leadline.core.studies import ReferenceMove
from leadline.studies.readiness.accepted import REASONS, AcceptedFile, Decision, Move, Reason
from leadline.studies.readiness.answer_keys import AnswerKey
from leadline.studies.readiness.explain.changes import TableChange
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult, as_reference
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


def decide(
    study: ReadinessStudy, cases: Sequence[str] | None, reason: Reason, why: str
) -> tuple[list[str], Path]:
    """Decide on the release under test. It returns the cases, and the path to commit."""
    if reason not in REASONS or not why.strip():
        raise InputError(f"A decision needs a reason ({', '.join(REASONS)}), and a few words on why.")
    release, file = study.config.release, study.key.as_file()
    entries = dict(file.questions)
    chosen = _chosen(study, cases)
    for question, move in chosen:
        _require_reference(question, move, reason)
        facts = {"release": release, "before": move.before, "after": move.after, "date": str(date.today())}
        decision = Decision.model_validate({"as": reason, "why": why.strip(), **facts})
        others = [each for each in entries[question.id].decisions if each.release != release]
        decisions = sorted([*others, decision], key=lambda each: file.releases.index(each.release))
        entries[question.id] = entries[question.id].model_copy(update={"decisions": tuple(decisions)})
    path = study.accept(file.model_copy(update={"questions": entries}))
    return [question.id for question, _ in chosen], path


def _chosen(study: ReadinessStudy, cases: Sequence[str] | None) -> list[tuple[Question, Move]]:
    study.require_cases(cases)
    release, moves = study.config.release, list(study.key.moves(study.questions))
    here = {question.id: (question, move) for question, move in moves if move.release == release}
    wanted = [case for case, (_, move) in here.items() if not move.decision] if cases is None else cases
    if wanted and all(case in here for case in wanted):
        return [here[case] for case in dict.fromkeys(wanted)]
    elsewhere = [
        move.release for question, move in moves if (question.id in wanted if wanted else not move.decision)
    ]
    cure = f"Try release={some(elsewhere)}." if set(elsewhere) - {release} else "See `leadline references`."
    if wanted:
        unmoved = some(case for case in wanted if case not in here)
        raise InputError(f"Release {release} does not move the reference of {unmoved}. {cure}")
    raise InputError(f"Nothing is left to decide on {release}. To replace a decision, name its cases. {cure}")


def _require_reference(question: Question, move: Move, reason: Reason) -> None:
    try:
        as_reference(question, QueryResult(move.before if reason == "defect" else move.after))
    except ValueError as problem:
        raise InputError(
            f"{question.id} cannot be decided as {reason} on {move.release}, as it would have no reference: "
            f"{problem}. Give the question `since`, `until`, or `sql` by release."
        ) from None
