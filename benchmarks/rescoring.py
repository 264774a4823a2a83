"""Rescoring and reporting stored trials, at two sizes.

    python -m benchmarks.rescoring

Each cell runs one real trial of four model calls and three shell calls. The rest of the store is copies of
it under their own keys, of which every third answers a little too high.
"""

import dataclasses
import json
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.meter import Cost, measure
from benchmarks.workload import ANSWER, Model, question_project
from leadline.core.plans import first_trials
from leadline.core.storage.project import Project
from leadline.core.storage.store import remember, remembered
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from tests.support.scripted import ScriptedServer

SWEEP = ("model=haiku-5-5,sonnet-5-5,opus-5-5", "effort=low,high", "condition=release")
CELLS, REPEATS = 6, 3


def fill_store(project: Path) -> None:
    with ScriptedServer(Model()) as server:
        one_each = ["cases=[Q0]", "repeats=1", "max_usd=1", "tracking=off"]
        measure(["leadline", "run", "-m", *SWEEP, *one_each], project, server.environment)
    study = select(Project(project, project), Request()).study
    store = study.project.store
    for cell in list(remembered(store, study.config.name)):
        remember(store, whole := dataclasses.replace(cell, cases=None, repeats=REPEATS))
        trials = list(first_trials(study, whole))
        real = store.result(trials[0].key)
        high = real.outcome.model_copy(update={"answer": f"FINAL ANSWER: {ANSWER + 1}"})
        for place, trial in enumerate(trials):
            outcome = high if place % 3 == 2 else real.outcome
            store.save(real.model_copy(update={"key": trial.key, "keyed": trial.keyed, "outcome": outcome}))


def report(project: Path, trials: int, right: int) -> Cost:
    cost, _ = measure(["leadline", "report"], project)
    cells = json.loads((project / "reports/stored/main/report.json").read_text())["cells"]
    scored = sum(cell["scored"] for cell in cells)
    found = round(sum(cell["scored"] * cell["scores"]["correct"]["value"] for cell in cells))
    if (scored, found) != (trials, right):
        sys.exit(f"The report has {found} right of {scored}, not {right} of {trials}.")
    return cost


def rescore(folder: Path, questions: int) -> Cost:
    """Report, widen every tolerance, and measure the next report."""
    trials = questions * CELLS * REPEATS
    project = question_project(folder, questions)
    fill_store(project)
    report(project, trials, trials * 2 // 3)
    gold = project / "gold/main/questions.yml"
    gold.write_text(gold.read_text().replace('"abs": 0', '"abs": 1'))
    cost = report(project, trials, trials)
    click.echo(f"  {trials:6} trials {cost}")
    return cost


@click.command(help=__doc__)
@click.option("--questions", default=60, type=click.IntRange(1), help="The larger store has ten times these.")
def main(questions: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (rescore(Path(scratch, str(count)), count) for count in (questions, 10 * questions))
    cpu, memory = large.cpu_seconds / small.cpu_seconds, large.peak_mb / small.peak_mb
    click.echo(f"  Ten times the trials take {cpu:.1f} times the CPU and {memory:.1f} times the memory.")


if __name__ == "__main__":
    main()
