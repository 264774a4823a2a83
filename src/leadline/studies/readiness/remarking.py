"""Holds the answers in an earlier score sheet to today's accepted references. It needs no data."""

from typing import cast

from leadline.core.cases import Case, same_value
from leadline.core.results import RULED_BY_MODEL
from leadline.results.scoresheets import CaseFacts, Known, ScoreRow, ScoreSheet, is_sealed
from leadline.studies.readiness.answers import DECLINED
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult, as_marked, as_observed
from leadline.studies.readiness.rulings import RULED
from leadline.studies.readiness.scoring import Reference, mark_answer


def remarked(study: StudyOnRelease, sheet: ScoreSheet) -> ScoreSheet:
    """A case stays as it was if its wording has changed, or the file or the sheet lacks what is needed."""
    if (release := sheet.factors.get("release", "")) not in study.key.order:
        return sheet
    cases, rows = dict(sheet.cases), []
    questions = {question.id: question for question in study.file.questions}
    today = {
        case: _today(study, sheet, questions[case], release) for case in sheet.observed if case in questions
    }
    for row in sheet.rows:
        if found := today.get(row.case):
            case, facts = found
            was = sheet.facts(row.case)
            was_ruled = RULED in row.scores or RULED_BY_MODEL in row.scores
            is_ruled = row.answer is not None and (was_ruled or study.rulings.covers(row.case))
            is_unchanged = same_value(case.reference, row.reference) and was.marking in ("", facts.marking)
            if is_unchanged and not is_ruled:
                cases[row.case] = facts
            elif row.answer is not None:
                cases[row.case], row = facts, _marked(study, row, questions[row.case], case)
        elif study.key.standing and not sheet.facts(row.case).input:
            cases[row.case] = CaseFacts()  # The questions file has decided every move.
        rows.append(row)
    return sheet.model_copy(update={"cases": cases, "rows": tuple(rows)})


def accepted_values(study: StudyOnRelease) -> Known:
    """Every value that the accepted references hold for each held-out question."""
    entries, known = study.key.stored.questions if study.key.stored else {}, {}
    for question in (each for each in study.all_questions() if each.held_out):
        values = entries[question.id].values if question.id in entries else []
        typed = [as_observed(question, QueryResult(each)) for each in values]
        known[question.id] = (question.prompt, [DECLINED, *typed])
    return known


def with_stored_answers(study: StudyOnRelease, sheet: ScoreSheet) -> ScoreSheet:
    """A sheet in git has no held-out answers, so they are read again from the trials that the store has."""
    store, rows = study.project.store, []
    questions = {each.id: each for each in study.all_questions() if each.held_out}
    for row in sheet.rows:
        if (
            row.case in questions
            and row.answer is None
            and row.trial.isalnum()
            and not is_sealed(row.reference)
        ):
            for record in filter(None, map(store.result, store.keys(row.trial))):
                grade = mark_answer(
                    record.outcome.answer, questions[row.case], cast(Reference, row.reference)
                )
                row = row.model_copy(update={"answer": grade.answer or ""})
        rows.append(row)
    return sheet.model_copy(update={"rows": tuple(rows)})


def _today(
    study: StudyOnRelease, sheet: ScoreSheet, question: Question, release: str
) -> tuple[Case, CaseFacts] | None:
    if question.follows_release or not (timeline := study.key.stored_timeline(question)):
        return None
    observed = None if sheet.observed[question.id] is None else str(sheet.observed[question.id])
    try:
        reference = as_marked(question, timeline.mark(release, observed))
    except ValueError:
        return None
    case = study.case_on(release, question, reference, timeline, observed)
    facts = CaseFacts.of(case, case.marking)
    was = sheet.facts(question.id) if sheet.facts(question.id).input else facts
    # If the SQL has been edited since, the sheet's value cannot show that today's SQL has moved.
    undecided = facts.undecided and was.solution == facts.solution
    return (case, facts.model_copy(update={"undecided": undecided})) if was.input == facts.input else None


def _marked(study: StudyOnRelease, row: ScoreRow, question: Question, case: Case) -> ScoreRow:
    """The user's own scores are dropped, as they may rest on the old reference."""
    reference = cast(Reference, case.reference)
    grade = study.mark(f"FINAL ANSWER: {row.answer}" if row.answer else "", question, reference)
    scores = row.scores if row.value() is None else grade.scores
    return row.model_copy(update={"reference": reference, "scores": scores})
