"""Records why a release moved a reference."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.phrases import some
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult, as_reference
from leadline.studies.readiness.study import ReadinessStudy
from leadline.studies.readiness.timelines import REASONS, Decision, Move, Reason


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
