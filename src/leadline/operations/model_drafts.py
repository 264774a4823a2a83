"""Has a model draft questions: one trial for each set, and one that checks each draft's wording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from leadline.core.cases import Case
from leadline.core.cells import Cell
from leadline.core.errors import InputError
from leadline.core.plans import look_up
from leadline.core.results import CORRECT, Result
from leadline.core.running.budget import Ledger
from leadline.operations.config.request import CASE_SELECTORS, Request
from leadline.operations.config.selection import Selection
from leadline.operations.readiness import one_model
from leadline.operations.running import Display, run_errand, spending
from leadline.report.tables import brief
from leadline.studies.readiness.drafting.by_model import (
    PER_TRIAL,
    Drafting,
    draft_id,
    read_reply,
    set_case,
    wording_case,
)
from leadline.studies.readiness.drafting.checks import problems
from leadline.studies.readiness.drafting.sandboxed import sandboxed_queries
from leadline.studies.readiness.drafts import Draft, DraftsFile
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import as_observed, as_reference, wording
from leadline.studies.readiness.scoring import Reference, mark_answer
from leadline.studies.readiness.shapes import shape_of
from leadline.studies.readiness.study import ReadinessStudy

UNCHECKED = "unchecked: the cap or an error kept its second trial from ending. Draft again to buy only that"


@dataclass(frozen=True)
class ModelWork:
    unread: list[str]
    """What a stored reply holds that is no question, with the trial that shows it."""
    missing: int
    """Trials that the cap or an error cut off. Another call buys only these."""
    spent_usd: float


def draft_with_model(
    study: ReadinessStudy, file: DraftsFile, request: Request, count: int, seed: int, display: Display
) -> tuple[list[Draft], ModelWork]:
    """The drafts to add to the file. Flagged ones stay, or the set would hold only what the model can answer.

    The same count and seed on the same release buy nothing again.
    """
    request = request.without(*CASE_SELECTORS).choosing(condition=request.get("condition") or "release")
    project, study = study.project, study.at_version(study.reference_release)
    chosen = one_model(project, request, "draft")
    if len(chosen.cells) > 1 or study.setting(chosen.cells[0]).data not in ("release", "documented"):
        raise InputError("Drafting needs one condition that mounts the release, such as condition=release.")
    own = chosen.cells[0]
    cell = Cell(
        f"{study.config.name}~drafts", own.contestant, own.condition, own.setting, factors=study.factors()
    )
    tables = list(study.sources.release(study.config.release).tables)
    taken = {*file.offered(), *(each.id for each in file.read())} - _unchecked_ids(file) | {*study.case_ids()}
    sizes = [min(PER_TRIAL, count - start) for start in range(0, count, PER_TRIAL)]
    with spending(project, request) as ledger:
        ask = partial(_ask, study, replace(chosen, cells=[cell]), ledger, display)
        sets = ask([set_case(number, size, seed, tables) for number, size in enumerate(sizes, start=1)])
        read, unread = _questions_in(sets)
        questions = [each for each in read if each.id not in taken]
        with sandboxed_queries(study) as queries:
            results = {each.id: queries.result(str(each.sql), shape_of(each)) for each in questions}
        flags = {each.id: problems(each, results[each.id]) for each in questions}
        sound = [each for each in questions if not flags[each.id]]
        answers = ask(list(map(wording_case, sound)))
    for question, answer in zip(sound, answers, strict=True):
        flags[question.id] = _ambiguity(question, as_reference(question, results[question.id]), answer)
    if checked := _unchecked_ids(file) & flags.keys():
        file.remove(checked)
    drafts = [
        Draft.of(each, each.origin, as_observed(each, results[each.id]), flags[each.id]) for each in questions
    ]
    missing = sum(not each.complete for each in (*sets, *answers))
    return drafts, ModelWork(unread, missing, ledger.spend().usd)


def _ask(
    study: ReadinessStudy, chosen: Selection, ledger: Ledger, display: Display, cases: Sequence[Case]
) -> list[Result]:
    drafting = Drafting(study, cases)
    run_errand(replace(chosen, study=drafting), ledger, display, "trial")
    return look_up(drafting, chosen.cells[0])


def _questions_in(sets: Sequence[Result]) -> tuple[list[Question], list[str]]:
    """The first question with each wording, and what cannot be read."""
    questions, unread = dict[str, Question](), list[str]()
    for result in (each for each in sets if each.complete):
        read, faults = read_reply(result.records[0].outcome.answer, result.cell.contestant.model)
        unread += [f"`leadline show {result.trial.key[:12]}`: {fault}" for fault in faults]
        for question in read:
            questions.setdefault(wording(question), question)
    return list(questions.values()), unread


def _ambiguity(question: Question, reference: Reference, second: Result) -> list[str]:
    if not second.complete:
        return [UNCHECKED]
    grade = mark_answer(second.records[0].outcome.answer, question, reference)
    if grade.scores[CORRECT].value:
        return []
    answer = "no answer" if grade.answer is None else brief(grade.answer)
    return [f"ambiguous: from the wording alone, trial {second.trial.key[:12]} gave {answer}"]


def _unchecked_ids(file: DraftsFile) -> set[str]:
    """The drafts whose second trial is still to come. One that a person has edited is theirs to judge."""
    return {each.id for each in file.read() if each.flags == (UNCHECKED,) and each.id == draft_id(each)}
