"""Lists the marks that deserve a second look, and records rulings by people and models."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.disk.locks import locked
from leadline.core.errors import InputError
from leadline.core.held_out import revealing
from leadline.core.phrases import counted
from leadline.core.plans import graded, look_up
from leadline.core.results import DOUBTFUL, RULED_BY_MODEL
from leadline.core.storage.project import Project
from leadline.operations.config.overrides import key_of, value_of, with_budget
from leadline.operations.config.selection import Selection, select
from leadline.operations.running import Display, no_display, run_missing, spending, survey
from leadline.studies.readiness.base import QuestionStudy
from leadline.studies.readiness.doubtful_marks import ReviewedAnswer, reviewed_answers
from leadline.studies.readiness.judging import Judging
from leadline.studies.readiness.rulings import Ruling, Rulings
from leadline.studies.readiness.set_aside import save

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Suggestions:
    """What a model made of the doubtful answers, as counts of distinct answers."""

    model: str
    right: int
    wrong: int
    unclear: int
    """Its reply was no clear verdict, so these stay doubtful."""
    missing: int
    """The cap or an error kept these from being judged. Another call buys only them."""
    spent_usd: float
    path: Path | None
    """What there is to commit."""


def review(*overrides: str, project: Path | str = ".", held_out: bool = False) -> list[ReviewedAnswer]:
    """Each distinct answer of the stored trials, the doubtful ones first.

    An offline agent's answers are given only if they are doubtful, or the agent is named.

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
    named = map(by_id.__getitem__, dict.fromkeys(ids))
    return _record(study, [each.ruled(correct=correct, why=why.strip()) for each in named])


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
    found = Project.find(project)
    chosen = select(found, overrides, running=True)
    judges = {cell.contestant.model + cell.contestant.effort: cell.contestant for cell in chosen.cells}
    if not value_of(overrides, "model") or len(judges) != 1:
        raise InputError("Name the one model that is to rule, as in model=sonnet-5-5 max_usd=1.")
    [judge] = judges.values()
    if is_offline(judge.role):
        raise InputError(f"model={judge.model} is an offline {judge.role}, and cannot rule. Name a model.")
    narrowing = [word for word in overrides if key_of(word).partition(".")[0] not in ("model", "effort")]
    study, answers = _answers(found, narrowing)
    judging = Judging(study, [each for each in answers if each.doubtful])
    cell = judging.cell(judge)
    with spending(found, with_budget(overrides, max_usd)) as ledger:
        selection = Selection(judging, chosen.options, [cell])
        if not ledger.max_usd and (paid := sum(job.is_paid for job in survey(selection)[0])):
            raise InputError(f"{counted(paid, 'ruling')} would cost money. Allow that with max_usd=1.")
        run_missing([selection], ledger, display)
    results = graded(judging, look_up(judging, cell), {})
    rulings = list(judging.rulings(results))
    return Suggestions(
        model=judge.model,
        right=sum(each.correct for each in rulings),
        wrong=sum(not each.correct for each in rulings),
        unclear=sum(each.complete for each in results) - len(rulings),
        missing=sum(not each.complete for each in results),
        spent_usd=ledger.spend().usd,
        path=_record(study, rulings) if rulings else None,
    )


def _record(study: QuestionStudy[Any], new: Iterable[Ruling]) -> Path:
    with locked(study.project.state / "reviews.lock"):
        rulings = Rulings.read(study.rulings_path).with_rulings(new)
        return save(study.project, study.rulings_path, rulings, study.all_questions())


def _answers(project: Project, overrides: Sequence[str]) -> tuple[QuestionStudy[Any], list[ReviewedAnswer]]:
    selection = select(project, overrides)
    if not isinstance(study := selection.study, QuestionStudy):
        raise InputError(
            f"study={study.config.name} has no questions. Name a readiness study with study=NAME."
        )
    is_named = any(word.startswith("model=") for word in overrides)
    results = [
        each
        for each in selection.stored().results
        if is_named
        or not is_offline(each.cell.contestant.role)
        or each.value(DOUBTFUL)
        or each.value(RULED_BY_MODEL)
    ]
    return study, reviewed_answers(study, results)
