"""Lets Inspect drive a study. Trials still go through the store and the budget, so none is paid for twice."""

from collections.abc import Sequence
from dataclasses import replace

import anyio.to_thread
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import transcript
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver

from leadline.core.errors import InputError, TrialError
from leadline.core.plans import graded, look_up
from leadline.core.results import Result
from leadline.core.running.attempts import RunContext
from leadline.core.running.budget import Ledger
from leadline.core.running.runner import Job, Runner
from leadline.core.storage.project import Project
from leadline.core.storage.store import remember
from leadline.operations.config.building import build_scorers
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection, select
from leadline.operations.running import require_ready
from leadline.results.scoresheets import ScoreSheet
from leadline.tracking.inspect.export import (
    Transcript,
    as_text,
    failure,
    inspect_score,
    log_metadata,
    sample_metadata,
)


def task_for(words: Sequence[str]) -> Task:
    request = Request.parse(words)
    selection = select(Project.find(), request)
    study = selection.study
    if study.config.kind != "defects" or len(selection.cells) != 1:
        raise InputError(
            "The task takes one agent and condition of a seeded-defect study. Name them with "
            "-T agent=NAME and -T overrides=condition=NAME. Other studies: `leadline export inspect`."
        )
    ledger = Ledger.open(study.project.store, request.budget)
    require_ready([selection], ledger)
    planned = selection.planned()
    cases = {result.case.id: result.case for result in planned.results}.values()
    return Task(
        dataset=[
            Sample(id=case.id, input=case.input.prompt, target=as_text(case.reference)) for case in cases
        ],
        solver=_solver(selection, RunContext(study.project.store, study.sandbox, ledger)),
        scorer=[_scorer(name) for name in (*study.headline, *study.aliases, *study.config.scorers)],
        epochs=study.config.repeats,
        fail_on_error=False,
        metadata=log_metadata(ScoreSheet.from_evaluation(planned), planned.results[0]),
    )


def _solver(selection: Selection, context: RunContext) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        result = await anyio.to_thread.run_sync(
            _result, selection, context, str(state.sample_id), state.epoch
        )
        state.metadata.update(sample_metadata(result))
        if not result.complete:
            raise TrialError(str(context.stopped_by or failure(result)))
        model, outcome = result.cell.contestant.model, result.records[0].outcome
        state.messages = Transcript(model, result.stages).messages
        state.output = ModelOutput.from_content(model, outcome.answer)
        for step in outcome.transcript:
            transcript().info(step.model_dump(mode="json", exclude_defaults=True), source="leadline")
        for name in result.grade.scores:
            state.store.set(name, inspect_score(result, name).model_dump_json())
        return state

    @solver(name="conductor")
    def conductor() -> Solver:
        return solve

    return conductor()


def _result(selection: Selection, context: RunContext, case: str, repeat: int) -> Result:
    study, cell = selection.study, replace(selection.cells[0], repeats=repeat)
    remember(context.store, cell)
    cell = replace(cell, cases=(case,))
    labels = {**cell.factors, **cell.labels, "case": case}
    Runner(context, concurrency=1).run([Job(look_up(study, cell)[-1].trial, labels)])
    return graded(study, look_up(study, cell)[-1:], build_scorers(study))[0]


def _scorer(name: str) -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score.model_validate_json(state.store.get(name))

    @scorer(metrics=[mean()], name=name)
    def stored() -> Scorer:
        return score

    return stored()
