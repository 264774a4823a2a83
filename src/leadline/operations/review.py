"""Lists the marks that deserve a second look, and records a person's rulings."""

import logging
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.disk.locks import locked
from leadline.core.errors import InputError
from leadline.core.held_out import revealing
from leadline.core.phrases import counted
from leadline.core.storage.project import Project
from leadline.operations.config.selection import select
from leadline.studies.readiness.base import QuestionStudy
from leadline.studies.readiness.doubtful_marks import ReviewedAnswer, reviewed_answers
from leadline.studies.readiness.rulings import Ruling, Rulings
from leadline.studies.readiness.set_aside import save

log = logging.getLogger(__name__)


def review(*overrides: str, project: Path | str = ".", held_out: bool = False) -> list[ReviewedAnswer]:
    """Each distinct answer of the stored trials, the doubtful ones first. Offline agents count only if named.

    Args:
        held_out: Also give the answers to held-out questions.

    Raises:
        InputError: The study is not one of questions, or its data or gold are bad.
    """
    with revealing(held_out):
        study, answers = _answers(Project.find(project), overrides)
    shown = [each for each in answers if held_out or not study.answer_key[each.case][0].held_out]
    if hidden := len(answers) - len(shown):
        log.info("Left out: %s to held-out questions, which --held-out lists.", counted(hidden, "answer"))
    return shown


def rule(ids: Sequence[str], *overrides: str, correct: bool, why: str, project: Path | str = ".") -> Path:
    """Rule these answers right or wrong, in place of any earlier ruling, and return the path to commit.

    Args:
        ids: Those that `review` gives. A ruling holds for every trial with that answer and that reference.

    Raises:
        InputError: No stored answer has one of the ids, or `why` is empty.
    """
    study, answers = _answers(Project.find(project), overrides)
    by_id = {each.id: each for each in answers}
    if unknown := [each for each in ids if each not in by_id]:
        raise InputError(f"No stored answer has the id {unknown[0]}. `leadline review --all` lists them.")
    if not (ids and why.strip()):
        raise InputError("A ruling needs an answer's id, and a few words on why.")
    with locked(study.project.state / "reviews.lock"):
        rulings = Rulings.read(study.rulings_path)
        for each in map(by_id.__getitem__, ids):
            marked = {"case": each.case, "answer": each.answer, "reference": each.reference}
            ruled = {"correct": correct, "why": why.strip(), "date": str(date.today())}
            rulings = rulings.with_ruling(Ruling.model_validate(marked | ruled))
        return save(study.project, study.rulings_path, rulings, study.all_questions())


def _answers(project: Project, overrides: Sequence[str]) -> tuple[QuestionStudy[Any], list[ReviewedAnswer]]:
    selection = select(project, overrides)
    if not isinstance(study := selection.study, QuestionStudy):
        raise InputError(
            f"study={study.config.name} has no questions. Name a readiness study with study=NAME."
        )
    is_named = any(word.startswith("model=") for word in overrides)
    results = [
        each for each in selection.stored().results if is_named or not is_offline(each.cell.contestant.role)
    ]
    return study, reviewed_answers(study, results)
