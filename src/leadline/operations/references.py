"""Lists the references that differ between releases, and records why they moved."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.held_out import revealing
from leadline.core.phrases import some
from leadline.core.storage.project import Project
from leadline.operations.config.overrides import value_of
from leadline.operations.config.selection import open_study, require_cases
from leadline.results.explain.explanations import ReferenceMove
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import FirstCell, as_reference
from leadline.studies.readiness.study import ReadinessStudy
from leadline.studies.readiness.timelines import REASONS, Decision, Move, Reason
from leadline.studies.readiness.tracing import traced_moves


def list_references(
    *overrides: str, project: Path | str = ".", held_out: bool = False
) -> list[ReferenceMove]:
    """Each reference that differs between releases, with its causes and its decision or `undecided`.

    With `release=NAME`, only those that this release moves.

    Args:
        held_out: Also give the values, causes and reasons of held-out questions.

    Raises:
        InputError: The study has no releases, or its data or gold are bad.
    """
    with revealing(held_out):
        study = readiness_study(Project.find(project), overrides)
        return traced_moves(study, value_of(overrides, "release"))


def decide_references(
    cases: Sequence[str] | None, *overrides: str, reason: Reason, why: str, project: Path | str = "."
) -> tuple[list[str], Path]:
    """Record why a release moved these references, in place of any earlier decision. It buys nothing.

    Args:
        cases: Their ids, or None for all that are undecided on the release.
        overrides: `release=NAME` names the release, which is otherwise the one under test.
        reason: `corrected` if the earlier data was wrong, `defect` if this release is, `grown` if neither.

    Returns:
        The cases, and the path to commit.

    Raises:
        InputError: The release does not move one of the cases, or the decision would leave no reference.
    """
    if reason not in REASONS or not why.strip():
        raise InputError(f"A decision needs a reason ({', '.join(REASONS)}), and a few words on why.")
    study = readiness_study(Project.find(project), overrides)
    release, file = study.config.release, study.key.as_file()
    entries = dict(file.questions)
    chosen = _chosen(study, [cases] if isinstance(cases, str) else cases)
    for question, move in chosen:
        _require_reference(question, move, reason)
        facts = {"release": release, "before": move.before, "after": move.after, "date": str(date.today())}
        decision = Decision.model_validate({"as": reason, "why": why.strip(), **facts})
        others = [each for each in entries[question.id].decisions if each.release != release]
        decisions = sorted([*others, decision], key=lambda each: file.releases.index(each.release))
        entries[question.id] = entries[question.id].model_copy(update={"decisions": tuple(decisions)})
    path = study.accept(file.model_copy(update={"questions": entries}))
    return [question.id for question, _ in chosen], path


def readiness_study(project: Project, words: Sequence[str]) -> ReadinessStudy:
    study = open_study(project, words)
    if not isinstance(study, ReadinessStudy):
        raise InputError(
            f"study={study.config.name} has no releases. Name a readiness study with study=NAME."
        )
    require_cases(study, study.only)
    return study


def _chosen(study: ReadinessStudy, cases: Sequence[str] | None) -> list[tuple[Question, Move]]:
    require_cases(study, cases)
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
        as_reference(question, FirstCell(move.before if reason == "defect" else move.after))
    except ValueError as problem:
        raise InputError(
            f"{question.id} cannot be decided as {reason} on {move.release}, as it would have no reference: "
            f"{problem}. Give the question `since`, `until`, or `sql` by release."
        ) from None
