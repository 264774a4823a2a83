"""Holds the references to the providers' own data. A disagreement may be a defect in the release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leadline.core.agents import is_offline
from leadline.core.findings import Detail, Table
from leadline.core.grouping import grouped
from leadline.core.results import Result
from leadline.report.tables import brief, contestant_name, exact
from leadline.report.trials import trial_detail
from leadline.studies.readiness.answers import DECLINED
from leadline.studies.readiness.faults import agree, answer_value, majority
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.report.view import View, data_of
from leadline.studies.readiness.scoring import UNREADABLE, Reference
from leadline.studies.readiness.second_checks import compared

FEWEST_WITNESSES = 2


@dataclass(frozen=True)
class Disagreement:
    question: Question
    reference: Reference
    raw: list[Result]
    """The raw trials that agree with each other."""
    raw_trials: int
    release: list[Result]
    """The release trials that agree with each other, if most do."""
    against: list[str]


def disagreements(view: View) -> list[Disagreement]:
    found = []
    trials = [_trials_by_question(view, data) for data in ("raw", "release")]
    for question, reference in view.shown:
        raw_trials, release_trials = (_answered(each.get(question.id, [])) for each in trials)
        raw, release = majority(raw_trials, question), majority(release_trials, question)
        if len(raw) < FEWEST_WITNESSES:
            continue
        against = ["the reference"] if not raw[0].value() else []
        if release and not agree(
            answer_value(raw[0], question), answer_value(release[0], question), question
        ):
            against.append("the release trials")
        if against:
            found.append(Disagreement(question, reference, raw, len(raw_trials), release, against))
    return found


def disagreement_table(found: Sequence[Disagreement], notes: Mapping[str, str]) -> Table:
    rows = [
        [
            *(each.question.id, exact(each.reference)),
            _witnesses(each.raw, f"{brief(each.raw[0].grade.answer)} ({len(each.raw)} of {each.raw_trials})"),
            _witnesses(each.release, brief(each.release[0].grade.answer)) if each.release else None,
            *(" and ".join(each.against), notes.get(each.question.id, "")),
        ]
        for each in found
    ]
    caption = (
        "Questions on which most raw trials that answered agree with each other. Open an answer for the code."
    )
    return Table(
        caption, ["id", "reference", "raw trials", "release trials", "they differ from", "note"], rows
    )


def raw_sql_verdicts(view: View) -> dict[str, str]:
    cells = view.study.raw_values()
    found = {each.id: compared(each, cells[each.id], own) for each, own in view.shown if each.id in cells}
    return {
        case: f"agrees: {brief(value)}" if agrees else f"DIFFERS: {value}"
        for case, (agrees, value) in found.items()
    }


def _trials_by_question(view: View, data: str) -> dict[str, list[Result]]:
    # A baseline always agrees with its own repeats, which says nothing of the data.
    cells = [cell for cell in view.subjects if data_of(cell) == data and not is_offline(cell.first.role)]
    return grouped((result for cell in cells for result in cell.results), lambda result: result.case.id)


def _answered(results: Sequence[Result]) -> list[Result]:
    # Declining is an opinion on the data only where the question may have no answer.
    silent = (None,) if any(each.case.reference == DECLINED for each in results) else (None, DECLINED)
    return [each for each in results if each.grade.answer not in silent and not each.value(UNREADABLE)]


def _witnesses(results: Sequence[Result], label: str) -> Detail:
    parts = [
        (f"{contestant_name(each.cell.contestant)}, repeat {each.trial.repeat}: {title}", text)
        for each in results
        for title, text in trial_detail(each, label).parts
        if title.startswith(("Trial", "Call", "Answer"))
    ]
    return Detail(label, "", parts)
