"""The SQL tool, `plan` on many questions, and memory over long transcripts.

python -m benchmarks.scaling [--only plans]
"""

import dataclasses
import json
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.meter import measure
from benchmarks.workload import Model, question_project
from leadline.core.plans import first_trials
from leadline.core.records import Step
from leadline.core.storage.project import Project
from leadline.core.storage.store import remember, remembered
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from tests.support.scripted import ScriptedServer

CELL = ("model=haiku-5-5", "condition=release")


def filled_project(folder: Path, questions: int, transcript_bytes: int = 0) -> tuple[Path, dict[str, str]]:
    """One repeat of each question is stored, as copies of one real trial. The variables hold its endpoint."""
    project = question_project(folder, questions)
    with ScriptedServer(Model()) as server:
        measure(
            ["leadline", "run", *CELL, "cases=[Q0]", "max_usd=1", "tracking=off"], project, server.environment
        )
    study = select(Project(project, project), Request()).study
    store = study.project.store
    [cell] = remembered(store, study.config.name)
    remember(store, whole := dataclasses.replace(cell, cases=None))
    first, *others = first_trials(study, whole)
    real = store.result(first.key)
    outputs = [Step(kind="tool", tool="bash", text="0123456789" * 1000)] * (transcript_bytes // 10_000)
    outcome = real.outcome.model_copy(update={"transcript": (*outputs, *real.outcome.transcript)})
    for trial in others:
        names = {"key": trial.key, "keyed": trial.keyed, "labels": real.labels | {"case": trial.case.id}}
        store.save(real.model_copy(update={**names, "outcome": outcome}))
    return project, server.environment


def oracle(scratch: Path) -> None:
    project = question_project(scratch / "oracle", 250)
    words = ["run", "model=oracle", "condition=release", "tracking=off", "--json"]
    cost, output = measure(["leadline", *words], project)
    if '"accuracy": 1.0' not in output:
        sys.exit("The oracle did not answer every question.")
    click.echo(f"  {'oracle, 250 questions':34}{cost}")


def plans(scratch: Path) -> None:
    for questions in (250, 2500):
        project, variables = filled_project(scratch / f"plan-{questions}", questions)
        cost, output = measure(["leadline", "plan", *CELL, "repeats=5", "--json"], project, variables)
        if (run := json.loads(output)["run"]) != 4 * questions:
            sys.exit(f"The plan has {run} trials to run, not {4 * questions}.")
        click.echo(f"  {f'plan, {questions} questions':34}{cost}")


def memory(scratch: Path) -> None:
    for questions in (50, 500):
        project, variables = filled_project(scratch / f"long-{questions}", questions, 500_000)
        for command in ("plan", "results"):
            cost, _ = measure(["leadline", command, *CELL], project, variables)
            click.echo(f"  {f'{command}, {questions} transcripts of 0.5 MB':34}{cost}")


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["oracle", "plans", "memory"]))
def main(only: str | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for part in (oracle, plans, memory):
            if only in (None, part.__name__):
                part(Path(scratch))


if __name__ == "__main__":
    main()
