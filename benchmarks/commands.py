"""What each command costs on a small project and on one ten times as large, in a shell and from Python.

    python -m benchmarks.commands [--size small] [--via shell] [--only why] [--keep FOLDER]

The commands run in a user's order, each once, on the synthetic survey of `lakes.py`. The second release has
a fault, and the agent is `hasty.py`. The shell and Python each get a project of their own. Python first does
the same work on a small project unmeasured, so that its imports are done.

`--keep` leaves a copy of each project as it was before each command. A later `--only` with the same folder
starts from that copy.
"""

import logging
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import click

import leadline
from benchmarks import lakes
from benchmarks.meter import adopt_orphans, clean_environment, measure, measure_call
from leadline.core.disk.files import remove_folder

SIZES = {"small": (24, 10_000), "large": (240, 100_000)}
"""Questions, of which a quarter are drafted, and rows."""
AGENT = "_target_: leadline.agents.function.FunctionAgent\nfunction: hasty.py:solve\n"
CELL = ("model=hasty", "condition=release", "repeats=2")
SIDES = ("release=v1", "release=v2")
QUERY = f"select region, avg(temp_c) from {lakes.SAMPLES} group by region"
AIM = "broken=3"


@dataclass(frozen=True)
class Step:
    """One command, as its words and as the same call from Python. Both start in the project's folder."""

    name: str
    words: Sequence[str]
    call: Callable[[], object]
    prepare: Callable[[], object] = lambda: None
    """What a user does before it, which is not measured."""
    statuses: Sequence[int] = (0,)


def add_agent() -> None:
    shutil.copy(Path(__file__).with_name("hasty.py"), "hasty.py")
    Path("conf/model/hasty.yaml").write_text(AGENT)


def run_second_release() -> None:
    leadline.decide_references(None, "release=v2", reason="defect", why="Exported in Fahrenheit")
    leadline.run(*CELL, "tracking=off")


def steps(inputs: Path, drafts: int) -> list[Step]:
    v1, v2, asked = inputs / "v1", inputs / "v2", inputs / "questions.yml"
    tables, key = (v1 / "samples.csv", v2 / "samples.csv"), ("visit_id", "depth_m")
    return [
        Step(
            "init",
            [".", "--questions", str(asked), "--release", f"v1={v1}"],
            lambda: leadline.init(".", questions=asked, releases={"v1": v1}),
        ),
        Step("sql", [QUERY], lambda: leadline.run_sql(QUERY)),
        Step("questions draft", ["--count", str(drafts)], lambda: leadline.draft_questions(count=drafts)),
        Step("questions accept", [], lambda: leadline.accept_questions()),
        Step("questions", [], lambda: leadline.list_questions()),
        Step("questions coverage", [], lambda: leadline.question_coverage()),
        Step("questions packet", ["sheet.csv"], lambda: leadline.write_question_packet("sheet.csv")),
        Step("run", CELL, lambda: leadline.run(*CELL), add_agent),
        Step("plan", ["--aim", AIM, *CELL], lambda: leadline.plan(*CELL, aim=AIM)),
        Step(
            "release add",
            ["v2", str(v2)],
            lambda: leadline.add_release("v2", v2),
            lambda: leadline.accept_gate(*CELL, "tracking=off"),
        ),
        Step("references", [], lambda: leadline.list_references()),
        Step("results", CELL, lambda: leadline.load_results(*CELL), run_second_release),
        Step("compare", [*SIDES, *CELL], lambda: leadline.compare(*SIDES, *CELL)),
        Step("confirm", [*SIDES, *CELL], lambda: leadline.confirm(*SIDES, *CELL), statuses=(0, 1)),
        Step("why", CELL, lambda: leadline.why(*CELL)),
        Step("review", CELL, lambda: leadline.review(*CELL)),
        Step("history", CELL, lambda: leadline.history(*CELL)),
        Step("gate", ["--no-worse", *CELL], lambda: leadline.run_gate(*CELL, no_worse=True), statuses=(1,)),
        Step("report", CELL, lambda: leadline.write_report(*CELL)),
        Step("upgrade", [], lambda: leadline.upgrade()),
        Step(
            "diff table",
            [*map(str, tables), *(word for each in key for word in ("--key", each))],
            lambda: leadline.compare_tables(*tables, key=key),
            statuses=(1,),
        ),
    ]


NAMES = [step.name for step in steps(Path(), 0)]


def write_inputs(folder: Path, size: str, seed: int) -> list[Step]:
    questions, rows = SIZES[size]
    if not folder.exists():
        lakes.write_release(folder / "v1", tables := lakes.survey(rows, seed))
        lakes.write_release(folder / "v2", lakes.with_fault(tables))
        lakes.write_questions(folder / "questions.yml", questions - questions // 4, seed)
    return steps(folder, questions // 4)


def in_shell(step: Step) -> tuple[float, float]:
    cost, output = measure(["leadline", *step.name.split(), *step.words], Path.cwd(), statuses=step.statuses)
    if not output:
        sys.exit(f"leadline {step.name} {shlex.join(step.words)} printed nothing.")
    return cost.cpu_seconds, cost.peak_mb


def in_python(step: Step) -> tuple[float, float]:
    return measure_call(step.call)


def check_trials(size: str) -> None:
    """A command on a project with few trials, or with no wrong ones, would have had less to do."""
    marks = leadline.load_results(*CELL).correct
    if marks.count() < 0.9 * 2 * SIZES[size][0] or not 0.4 < marks.mean() < 1:
        sys.exit(f"The project has {marks.count()} marks, with a mean of {marks.mean()}.")


def costs(
    folder: Path, size: str, via: str, seed: int, only: Sequence[str], keep: bool
) -> Iterator[tuple[str, float, float]]:
    """Each chosen command's name, CPU seconds and peak megabytes."""
    every, project = write_inputs(folder / "inputs", size, seed), folder / "project"
    copies = [folder / f"before-{name.replace(' ', '-')}" for name in NAMES]
    done = -1
    for wanted in (number for number, name in enumerate(NAMES) if name in only):
        start = max((n for n in range(done + 1, wanted + 1) if copies[n].exists()), default=done + 1)
        if start > done + 1 or start == 0:
            remove_folder(project)
            if start:
                shutil.copytree(copies[start], project, symlinks=True)
            project.mkdir(exist_ok=True)
        with chdir(project):
            for number in range(start, wanted + 1):
                step = every[number]
                if number > start or number == done + 1:
                    step.prepare()
                if keep and not copies[number].exists():
                    shutil.copytree(project, copies[number], symlinks=True)
                cost = (in_shell if via == "shell" else in_python)(step)
            yield step.name, *cost
            if step.name == "results":
                check_trials(size)
        done = wanted


@click.command(help=__doc__)
@click.option("--size", "sizes", type=click.Choice(list(SIZES)), multiple=True, default=list(SIZES))
@click.option(
    "--via", "ways", type=click.Choice(["shell", "python"]), multiple=True, default=["shell", "python"]
)
@click.option("--only", type=click.Choice(NAMES), multiple=True, default=NAMES)
@click.option("--keep", type=click.Path(path_type=Path), help="A folder in which to leave the projects.")
@click.option("--seed", default=0)
def main(
    sizes: Sequence[str], ways: Sequence[str], only: Sequence[str], keep: Path | None, seed: int
) -> None:
    variables = clean_environment()
    os.environ.clear()
    os.environ.update(variables)
    logging.disable(logging.WARNING)
    adopt_orphans()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(keep or scratch).absolute()
        for via in ways:
            if via == "python":
                list(costs(root / f"warm-up-{seed + 1}", "small", via, seed + 1, only, bool(keep)))
            for size in sizes:
                for name, cpu, peak in costs(
                    root / f"{size}-{via}-{seed}", size, via, seed, only, bool(keep)
                ):
                    click.echo(f"{size:7}{via:8}{name:20}{cpu:7.2f} CPU s {peak:5.0f} MB")


if __name__ == "__main__":
    main()
