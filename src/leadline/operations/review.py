"""Lists the marks that deserve a second look, and records rulings by people and models."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.errors import InputError
from leadline.core.held_out import revealing
from leadline.core.phrases import counted
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection, select
from leadline.operations.running import Display, no_display, run_missing, spending, survey
from leadline.studies.readiness.base import QuestionStudy
from leadline.studies.readiness.doubtful_marks import (
    ReviewedAnswer,
    is_worth_reviewing,
    reviewed_answers,
    rule_on,
)
from leadline.studies.readiness.judging import Judging, Suggestions

log = logging.getLogger(__name__)


def review(*overrides: str, project: Path | str = ".", held_out: bool = False) -> list[ReviewedAnswer]:
    """Each distinct answer of the stored trials, the doubtful ones first.

    An offline agent's answers are given only if they are doubtful, or the agent is named.

    Args:
        held_out: Also give the answers to held-out questions.

    Raises:
        InputError: The study is not one of questions, or its data or gold are bad.
    """
    with revealing(held_out):
        study, answers = _answers(Project.find(project), Request.parse(overrides))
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
    study, answers = _answers(Project.find(project), Request.parse(overrides))
    return rule_on(study, answers, ids, correct, why)


def suggest_rulings(
    *overrides: str, project: Path | str = ".", max_usd: float | None = None, display: Display = no_display
) -> Suggestions:
    """Have the model that `model=` names rule on the doubtful marks of every agent.

    Each ruling is a trial that is paid for once. It counts until a person rules on that answer.

    Args:
        max_usd: The same as the override `max_usd=`. Without it or LEADLINE_MAX_USD, nothing is spent.
        display: Shows the progress.

    Raises:
        InputError: The overrides do not name one model, or a ruling would cost money unasked.
    """
    found, request = Project.find(project), Request.parse(overrides, max_usd)
    chosen = select(found, request, running=True)
    judges = {cell.contestant.model + cell.contestant.effort: cell.contestant for cell in chosen.cells}
    if not request.get("model") or len(judges) != 1:
        raise InputError("Name the one model that is to rule, as in model=sonnet-5-5 max_usd=1.")
    [judge] = judges.values()
    if is_offline(judge.role):
        raise InputError(f"model={judge.model} is an offline {judge.role}, and cannot rule. Name a model.")
    study, answers = _answers(found, request.without_groups("model", "effort"))
    judging = Judging(study, [each for each in answers if each.doubtful])
    cell = judging.cell(judge)
    with spending(found, request) as ledger:
        selection = Selection(judging, chosen.options, [cell])
        if not ledger.max_usd and (paid := sum(job.is_paid for job in survey(selection)[0])):
            raise InputError(f"{counted(paid, 'ruling')} would cost money. Allow that with max_usd=1.")
        run_missing([selection], ledger, display)
    return judging.record_rulings(cell, ledger.spend().usd)


def _answers(project: Project, request: Request) -> tuple[QuestionStudy[Any], list[ReviewedAnswer]]:
    selection = select(project, request)
    if not isinstance(study := selection.study, QuestionStudy):
        raise InputError(
            f"study={study.config.name} has no questions. Name a readiness study with study=NAME."
        )
    results = [
        each for each in selection.stored().results if request.get("model") or is_worth_reviewing(each)
    ]
    return study, reviewed_answers(study, results)
