"""Puts the readiness report together."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from leadline.core.findings import Block, Bullets, Findings, Section
from leadline.core.phrases import counted, listed, some
from leadline.core.plans import by_cell
from leadline.core.results import RULED_BY_MODEL, Result
from leadline.core.trials import Contestant
from leadline.data.yaml_files import load_yaml
from leadline.report.cells import sample_limitations
from leadline.report.ladder import ladder_findings
from leadline.report.result import cost_text
from leadline.report.tables import contestant_name, percent
from leadline.studies.readiness.config import Notes
from leadline.studies.readiness.report import figures, sentences, tables, validation
from leadline.studies.readiness.report.view import STEPS, Gain, View
from leadline.studies.readiness.rulings import RULED
from leadline.studies.readiness.scoring import UNREADABLE

if TYPE_CHECKING:
    from leadline.studies.readiness.base import QuestionStudy


def findings(study: "QuestionStudy[Any]", results: Sequence[Result]) -> Findings:
    view = View(study, results)
    notes = load_yaml(study.project.path(study.config.notes), Notes) if study.config.notes else Notes()
    gains = [gain for step in STEPS for gain in view.gains(*step)]
    disagreements = validation.disagreements(view)
    verdicts = validation.raw_sql_verdicts(view)
    audits = [tables.audit_counts(cell) for cell in view.cells]
    sentence = sentences.proposal_sentence(view) if view.subjects else "No trial has been scored."
    sections: dict[str, list[Block | None]] = {
        "Summary": [
            Bullets(list(_highlights(view, disagreements, verdicts))),
            figures.headline(view),
            figures.efficiency(view.gains("raw", "release")),
        ],
        "Accuracy": [tables.accuracy(view), tables.gains(gains) if gains else None, tables.reliability(view)],
        "Questions": [figures.heat_map(view), tables.questions(view)],
        "Checking the references": [
            validation.disagreement_table(disagreements, notes.questions) if disagreements else None,
            validation.validation_table(view, verdicts) if verdicts or _has_raw(view) else None,
            _other_notes(view, notes, disagreements),
        ],
        "Answers": [tables.answers(view)],
        "Audit": [tables.audits(view.cells, audits)],
    }
    numbers: dict[str, Any] = {
        "sentence": sentence,
        "turns": [{**cell.labels, "median": _median_turns(cell.marked)} for cell in view.cells],
        "gains": list(map(_gain_json, gains)),
        "disagreements": [{"case": each.question.id, "against": each.against} for each in disagreements],
        "raw_sql": verdicts,
        "model_rulings": _ruling_counts(view),
        "audit": [cell.labels | counts for cell, counts in zip(view.cells, audits, strict=True)],
    }
    found = Findings(
        study.config.title or f"Readiness study: {study.config.name}",
        [Section(title, kept) for title, blocks in sections.items() if (kept := list(filter(None, blocks)))],
        numbers,
        [*_limitations(view), *_unlike_agents(view), *notes.limitations],
        f"{sentence} {cost_text(results)}" if view.subjects else sentence,
    )
    return found.with_part(ladder_findings(view.subjects), 1)


def _gain_json(gain: Gain) -> dict[str, Any]:
    step = {**gain.after.labels, "against": gain.before.condition}
    cuts = {"cost_cut": gain.cost_cut, "time_cut": gain.time_cut}
    return {**step, "accuracy": asdict(gain.accuracy), "verdict": gain.verdict, **cuts}


def _highlights(
    view: View, disagreements: Sequence[validation.Disagreement], verdicts: dict[str, str]
) -> Iterator[str]:
    if release := view.study.factors().get("release"):
        yield f"The release under test is {release}."
    for cell in view.cells:
        if cell.contestant.role == "ceiling" and cell.data == "release" and cell.marked:
            yield (
                f"The references' own code scores {percent(cell.accuracy)} on this release. It is a "
                "ceiling, not a model."
            )
            if outside := [question.id for question, _ in view.shown if not question.has_code]:
                yield f"That ceiling leaves out {some(outside)}, with a published answer and no code."
    yield from _model_rulings(view)
    unanswerable = sum(question.kind == "none" for question, _ in view.asked)
    yield f"Declining every question would score {percent(unanswerable / len(view.asked))}."
    if disagreements:
        named = listed(each.question.id for each in disagreements)
        yield (
            f"On {named}, raw trials agree with each other but not with the release. That may be a defect "
            "in it."
        )
    if differing := [question for question, verdict in verdicts.items() if not verdict.startswith("agrees")]:
        yield f"On {listed(differing)}, the second SQL over the raw files does not confirm the reference."


def _ruling_counts(view: View) -> list[dict[str, Any]]:
    """For each model that ruled: the marks that rest on it, and the answers that people ruled on too."""
    scores = (each.grade.scores.get(RULED_BY_MODEL) for each in view.results)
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
    yield from sample_limitations(view.results, "question")
    if not any(cell.data == "raw" and not cell.summary.offline for cell in view.cells):
        yield (
            "No model worked from raw sources, so a defect shared by the release and the references "
            "could go unseen."
        )
    marked = [result for cell in view.cells for result in cell.marked]
    if limited := sum(result.status == "limit" for result in marked):
        yield f"{counted(limited, 'trial')} did not finish. Such trials are scored as they stood."
    if unreadable := sum(result.value(UNREADABLE) == 1 for result in marked):
        yield f"{counted(unreadable, 'trial')} gave no readable answer, which counts as not right."
    if ruled := [result for result in marked if result.value(RULED)]:
        right = sum(result.value() == 1 for result in ruled)
        yield (
            f"A person ruled on the marks of {counted(len(ruled), 'trial')}: {right} right and "
            f"{len(ruled) - right} wrong."
        )
    if not any(question.has_code for question, _ in view.asked):
        yield "Every reference is a published answer with no code, so there is no oracle's ceiling."
    if imported := sum(result.cell.contestant.imported for result in marked):
        yield (
            f"{counted(imported, 'trial')} ran elsewhere. Their isolation, cost and time are as the "
            "import states."
        )
    for as_of in sorted({network.as_of for result in marked if (network := result.trial.condition.network)}):
        yield f"Live trials read the providers' servers as of {as_of}. No hash pins what those served."


def _unlike_agents(view: View) -> Iterator[str]:
    """A name can stand for other settings under another condition or release."""
    left_out = [cell for cell in view.cells if cell.superseded and cell not in view.subjects]
    if superseded := [f"{cell.agent} ({cell.condition})" for cell in left_out]:
        yield f"The summary leaves out {listed(superseded)}: other settings or a later import took the name."
    contestants = [cell.contestant for cell in view.cells] + _on_other_releases(view)
    for agent in view.agents:
        identities = [each.identity for each in contestants if contestant_name(each) == agent]
        keys = sorted({key for identity in identities for key in identity} - {"imported"})
        if unlike := [
            key for key in keys if any(each.get(key) != identities[0].get(key) for each in identities)
        ]:
            yield (
                f"{agent} did not have the same {listed(unlike)} under every condition and release, "
                "so a change may come from that."
            )


def _on_other_releases(view: View) -> list[Contestant]:
    """The contestants of the report's cells, as they ran on the study's other releases."""
    study, names = view.study, {result.cell.name for result in view.results}
    others = {} if study.pinned_only else study.results_by_release()
    found = (same[0].cell for results in others.values() for same in by_cell(results))
    return [cell.contestant for cell in found if cell.name in names]


def _has_raw(view: View) -> bool:
    return any(cell.data == "raw" for cell in view.subjects)


def _median_turns(results: Sequence[Result]) -> float | None:
    """Over the trials that finished."""
    turns = [result.records[0].outcome.turns for result in results if result.status == "finished"]
    return statistics.median(turns) if turns else None
