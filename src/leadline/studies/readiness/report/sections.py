"""Declares the readiness report."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.findings import Block, Bullets, Findings, Section
from leadline.core.grouping import grouped
from leadline.core.phrases import counted, listed, some
from leadline.core.results import CORRECT, RULED_BY_MODEL, Result
from leadline.data.yaml_files import load_yaml
from leadline.report.audits import audit_counts, audit_table
from leadline.report.build import build_findings
from leadline.report.contrasts import ladder_json
from leadline.report.declaration import Declaration, agent_of, cell_labels
from leadline.report.sentences import cost_text, is_superseded
from leadline.report.tables import percent, with_doubts
from leadline.results.causes import causes_of
from leadline.results.contrasts import Contrast
from leadline.results.table import ResultsTable
from leadline.studies.readiness.answers import DECLINED
from leadline.studies.readiness.base import QuestionStudy
from leadline.studies.readiness.config import Notes
from leadline.studies.readiness.questions import AUTHOR
from leadline.studies.readiness.report import sentences, tables, validation
from leadline.studies.readiness.report.view import View, data_of, marked
from leadline.studies.readiness.rulings import RULED
from leadline.studies.readiness.scoring import UNREADABLE


def findings(study: QuestionStudy[Any], results: Sequence[Result]) -> Findings:
    view = View(study, results)
    notes = load_yaml(study.project.path(study.config.notes), Notes) if study.config.notes else Notes()
    cells, gains = view.table.cells, [gain for each in view.gains.values() for gain in each]
    disagreements = validation.disagreements(view)
    verdicts = validation.raw_sql_verdicts(view)
    audits = [audit_counts(marked(cell).results) for cell in cells]
    checks: list[Block | None] = [
        validation.disagreement_table(disagreements, notes.questions) if disagreements else None,
        _other_notes(view, notes, disagreements),
    ]
    numbers = {
        "turns": [cell_labels(cell) | {"median": _median_turns(cell)} for cell in cells],
        "gains": [_gain_json(gain.found) for gain in gains],
        "disagreements": [{"case": each.question.id, "against": each.against} for each in disagreements],
        "raw_sql": verdicts,
        "second_references": {"checked": _checked_twice(view), "questions": len(view.asked)},
        **({"origins": _origin_counts(view)} if study.origins else {}),
        "model_rulings": _ruling_counts(view),
        "audit": [cell_labels(cell) | counts for cell, counts in zip(cells, audits, strict=True)],
    }
    report = Declaration(
        title=study.config.title or f"Readiness study: {study.config.name}",
        table=view.table,
        scores={CORRECT: "accuracy"},
        noun="question",
        breakdowns=["tier", "origin"] if study.origins else ["tier"],
        contrasts=list(dict.fromkeys([*view.ladder, *gains])),
        mapped=[CORRECT],
        conditions=view.conditions,
        trial_row=tables.trial_row,
        trial_filters=["mark"],
        summary=[Bullets(list(_highlights(view, disagreements, verdicts)))],
        sections=[
            Section("Questions", [tables.questions(view, verdicts)]),
            Section("Checking the references", list(filter(None, checks))),
            Section("Marks and audit", [tables.marks(view), audit_table(cells, audits)]),
        ],
        numbers=numbers | ladder_json(view.ladder),
        limitations=[*_limitations(view), *_unlike_agents(view), *notes.limitations],
        result=f"{sentences.proposal_sentence(view)} {cost_text(results)}" if view.subjects else "",
    )
    return build_findings(report, causes_of(view.evaluation))


def _gain_json(found: Contrast) -> dict[str, Any]:
    before, after = found.sides
    step = cell_labels(after) | {"against": before.first.condition}
    verdicts = {"verdict": found.verdict, "verdict_new_cases": found.verdict_new_cases}
    return step | {"accuracy": asdict(found.difference)} | verdicts | sentences.cuts(found)


def _highlights(
    view: View, disagreements: Sequence[validation.Disagreement], verdicts: dict[str, str]
) -> Iterator[str]:
    if release := view.study.factors().get("release"):
        yield f"The release under test is {release}."
    for cell in view.table.where(role="ceiling").cells:
        if data_of(cell) == "release" and (mean := cell.mean()):
            accuracy = with_doubts(percent(mean.value), *cell.doubts())
            ran, coded = len(cell.case_means()), sum(question.has_code for question, _ in view.asked)
            part = f"ran on only {ran} of the {len(view.asked)} questions, and there " if ran < coded else ""
            yield (
                f"The references' own code {part}scores {accuracy} on this release. It is a ceiling, not a "
                "model."
            )
            if outside := [question.id for question, _ in view.shown if not question.has_code]:
                yield f"That ceiling leaves out {some(outside)}, with a published answer and no code."
    if checked := _checked_twice(view):
        yield f"A second reference confirms {checked} of the {counted(len(view.asked), 'question')}."
    if view.study.origins:
        shares = (f"{count} {_written_by(origin)}" for origin, count in _origin_counts(view).items())
        yield f"Of the {counted(len(view.asked), 'question')}, {listed(shares)}."
    yield from _model_rulings(view)
    unanswerable = sum(reference == DECLINED for _, reference in view.asked)
    yield f"Declining every question would score {percent(unanswerable / len(view.asked))}."
    if disagreements:
        named = listed(each.question.id for each in disagreements)
        yield (
            f"On {named}, raw trials agree with each other but not with the release. That may be a defect "
            "in it."
        )
    if differing := [question for question, verdict in verdicts.items() if not verdict.startswith("agrees")]:
        yield f"On {listed(differing)}, the second SQL over the raw files does not confirm the reference."


def _checked_twice(view: View) -> int:
    """A second reference that differed would have been refused."""
    return sum(question.id in view.study.second_checks for question, _ in view.asked)


def _origin_counts(view: View) -> dict[str, int]:
    return dict(Counter(question.origin for question, _ in view.asked))


def _written_by(origin: str) -> str:
    kind, _, model = origin.partition(":")
    if kind == "model":
        return f"came from the model {model}" if model else "came from a model"
    return "came from the study's authors" if kind == AUTHOR else "came from Leadline's templates"


def _ruling_counts(view: View) -> list[dict[str, Any]]:
    """For each model that ruled: the marks that rest on it, and the answers that people ruled on too."""
    scores = (each.grade.scores.get(RULED_BY_MODEL) for each in view.table.results)
    marks = Counter(score.reason for score in scores if score)
    both = Counter(view.study.rulings.agreements)
    return [
        {
            "model": model,
            "marks": marks[model],
            "both_ruled": both[model, True] + both[model, False],
            "agreed": both[model, True],
        }
        for model in sorted({*marks, *(model for model, _ in both)})
    ]


def _model_rulings(view: View) -> Iterator[str]:
    for each in _ruling_counts(view):
        yield f"The rulings of the model {each['model']} decide {counted(each['marks'], 'mark')}. " + (
            f"It agreed with people on {each['agreed']} of {counted(each['both_ruled'], 'answer')} that both "
            "ruled on."
            if each["both_ruled"]
            else "No person has checked any of them."
        )


def _other_notes(
    view: View, notes: Notes, disagreements: Sequence[validation.Disagreement]
) -> Bullets | None:
    told = {each.question.id for each in disagreements}
    ids = [question.id for question, _ in view.shown if question.id in notes.questions.keys() - told]
    return Bullets([f"{each}: {notes.questions[each]}" for each in ids]) if ids else None


def _limitations(view: View) -> Iterator[str]:
    if not any(data_of(cell) == "raw" and not is_offline(cell.first.role) for cell in view.table.cells):
        yield (
            "No model worked from raw sources, so a defect shared by the release and the references "
            "could go unseen."
        )
    if not _checked_twice(view):
        yield "No question has a second author's reference, so a slip in its code or wording could go unseen."
    results = marked(view.table).results
    if limited := sum(result.status == "limit" for result in results):
        yield f"{counted(limited, 'trial')} did not finish. Such trials are scored as they stood."
    if unreadable := sum(result.value(UNREADABLE) == 1 for result in results):
        yield f"{counted(unreadable, 'trial')} gave no readable answer, which counts as not right."
    if ruled := [result for result in results if result.value(RULED)]:
        right = sum(result.value() == 1 for result in ruled)
        yield (
            f"A person ruled on the marks of {counted(len(ruled), 'trial')}: {right} right and "
            f"{len(ruled) - right} wrong."
        )
    if not any(question.has_code for question, _ in view.asked):
        yield "Every reference is a published answer with no code, so there is no oracle's ceiling."
    if imported := sum(result.cell.contestant.imported for result in results):
        yield (
            f"{counted(imported, 'trial')} ran elsewhere. Their isolation, cost and time are as the "
            "import states."
        )
    for as_of in sorted({network.as_of for result in results if (network := result.trial.condition.network)}):
        yield f"Live trials read the providers' servers as of {as_of}. No hash pins what those served."


def _unlike_agents(view: View) -> Iterator[str]:
    """A name can stand for other settings under another condition. The history tells of other releases."""
    covered = {cell.first.cell for cell in view.subjects}
    left_out = [cell for cell in view.table.cells if is_superseded(cell) and cell.first.cell not in covered]
    if superseded := [f"{agent_of(cell)} ({cell.first.condition})" for cell in left_out]:
        yield f"The summary leaves out {listed(superseded)}: other settings or a later import took the name."
    for agent, cells in grouped(view.table.cells, agent_of).items():
        identities = [cell.header.agents[cell.first.cell] for cell in cells]
        keys = sorted({key for identity in identities for key in identity} - {"imported"})
        if unlike := [
            key for key in keys if any(each.get(key) != identities[0].get(key) for each in identities)
        ]:
            yield (
                f"{agent} did not have the same {listed(unlike)} under every condition, so a change may "
                "come from that."
            )


def _median_turns(cell: ResultsTable) -> float | None:
    """Over the marked trials that finished."""
    turns = [result.records[0].outcome.turns for result in marked(cell).where(status="finished").results]
    return statistics.median(turns) if turns else None
