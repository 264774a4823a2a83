"""What a trial opens to show: its prompt, each call with its output, its answer and its scores."""

import json
from collections.abc import Iterator

from leadline.core.cases import Case
from leadline.core.findings import Detail
from leadline.core.records import Json, Step
from leadline.core.results import Result, Score, Stage
from leadline.core.running.workspace import cut
from leadline.report.tables import exact
from leadline.sandbox.actions import NO_TRANSCRIPT

PART_CHARACTERS = 4000
TRIAL_CHARACTERS = 40_000
"""Of a transcript. `leadline show` prints all of it."""
REFERENCE_CODE = {"sql": "The reference's SQL", "python": "The reference's Python"}


def trial_detail(result: Result, label: str, notes: str = "") -> Detail:
    """`notes` are the study's own, and come first."""
    parts = [part for stage in result.stages for part in _stage_parts(stage)]
    scores = result.grade.scores.items()
    parts.append(("Reference", exact(result.case.reference)))
    parts += _reference_code(result.case)
    parts.append(
        ("Scores", "\n".join(f"{name}: {score_text(each)}. {each.reason}".strip() for name, each in scores))
    )
    return Detail(label, notes, [(title, cut(text, PART_CHARACTERS)) for title, text in parts if text])


def _reference_code(case: Case) -> Iterator[tuple[str, str]]:
    if isinstance(case.solution, dict) and not case.held_out:
        for key, title in REFERENCE_CODE.items():
            if isinstance(code := case.solution.get(key), str):
                yield title, code.strip()


def score_text(score: Score | None) -> str:
    if score and score.error:
        return "scorer error"
    return "n/a" if score is None or score.value is None else f"{score.value:.6g}"


def _stage_parts(stage: Stage) -> Iterator[tuple[str, str]]:
    trial = stage.trial
    yield f"Trial: {trial.stage}" if trial.stage else "Trial", f"leadline show {trial.key[:12]}"
    if stage.record:
        yield "Replayed from", ", ".join(stage.record.outcome.replayed_from)
    if not trial.contestant.imported:  # An import's own prompt is not known.
        yield "System prompt", trial.briefed().system
    yield "Prompt", trial.case.input.prompt
    if not stage.record:
        return
    outcome, room = stage.record.outcome, TRIAL_CHARACTERS
    steps = [step for step in outcome.transcript if (step.kind, step.text) != ("model", outcome.answer)]
    if trial.contestant.imported and not outcome.transcript:
        yield "Transcript", NO_TRANSCRIPT
    for place, step in enumerate(steps):
        if room < 0:
            yield (
                "Transcript",
                f"The last {len(steps) - place} steps are left out here. `leadline show` has them.",
            )
            break
        for title, text in _step_parts(step):
            room -= min(len(text), PART_CHARACTERS)
            yield title, text
    yield "Answer", outcome.answer
    yield "Limit" if outcome.status == "limit" else "Error", outcome.reason


def arguments_text(arguments: Json) -> str:
    """A lone query or command reads as it was written, with no escapes."""
    values = list(arguments.values())
    is_code = len(values) == 1 and isinstance(values[0], str)
    return str(values[0]) if is_code else json.dumps(arguments, ensure_ascii=False)


def _step_parts(step: Step) -> Iterator[tuple[str, str]]:
    if step.kind != "tool":
        yield "The model said" if step.kind == "model" else "Note", step.text
        return
    yield f"Call: {step.tool}", arguments_text(step.arguments)
    yield "Output (failed)" if step.failed else "Output", step.text or "(none)"
