"""Trials of four model calls and three shell calls, in Leadline, Inspect AI and a bare loop.

    python -m benchmarks.trials [--no-peers]

A scripted server in this process answers at once, and is charged to nobody.
"""

import shutil
import sqlite3
import statistics
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from benchmarks.meter import Cost, measure
from benchmarks.workload import ANSWER, COMMANDS, Model, question_project
from tests.support.scripted import ScriptedServer

PEERS = Path(__file__).parent / "peers"
CONCURRENCY = 16
STARTS = 5
START_QUESTIONS = 24


def contenders(project: Path) -> dict[str, Sequence[object]]:
    questions = project.parent / "questions.jsonl"
    leadline = ["leadline", "run", "model=haiku-5-5", "condition=release", "repeats=1", "max_usd=100"]
    leadline += ["sandbox=bubblewrap", f"concurrency={CONCURRENCY}"]
    shutil.copy(PEERS / "inspect_task.py", project)  # Inspect takes no absolute path.
    inspect = ["inspect", "eval", "inspect_task.py", "-T", f"path={questions}", "--display", "none"]
    inspect += ["--model", "anthropic/claude-haiku-5-5", "--max-connections", str(CONCURRENCY)]
    return {
        "Leadline": [*leadline, "tracking=off"],
        "Leadline with MLflow": leadline,
        "Inspect AI": inspect,
        "Bare loop": [sys.executable, PEERS / "bare_loop.py", questions, "log.jsonl", CONCURRENCY],
    }


def run(name: str, project: Path, trials: int) -> tuple[Cost, tuple[float, float]]:
    """The cost, and the CPU and wall seconds until the first request."""
    with ScriptedServer(model := Model()) as server:
        cost, _ = measure(contenders(project)[name], project, server.environment)
    if model.answers != [str(ANSWER)] * trials or len(model.arrivals) != trials * (len(COMMANDS) + 1):
        sys.exit(f"{name} did other work: {len(model.arrivals)} calls, answers {set(model.answers)}.")
    return cost, (model.cpu_at_first_request, model.arrivals[0] - cost.started)


def traces(project: Path) -> int:
    """Those with a span for the trial and for each of its steps."""
    whole = "SELECT count(*) FROM (SELECT 1 FROM spans GROUP BY trace_id HAVING count(*) = ?)"
    with closing(sqlite3.connect(project / ".leadline" / "mlflow.db")) as database:
        return database.execute(whole, [2 * len(COMMANDS) + 2]).fetchone()[0]


def throughput(scratch: Path, names: Sequence[str], trials: int) -> None:
    click.echo(f"{trials} trials, each time in a new project")
    costs = {}
    for name in names:
        project = question_project(scratch / name, trials)
        costs[name], _ = run(name, project, trials)
        kept = f", {traces(project)} whole traces" if "MLflow" in name else ""
        click.echo(f"  {name:21}{costs[name]}{kept}")
    if inspect := costs.pop("Inspect AI", None):
        for name, cost in costs.items():
            shares = (
                cost.cpu_seconds / inspect.cpu_seconds,
                cost.getrusage_seconds / inspect.getrusage_seconds,
            )
            click.echo(f"  {name:21}{shares[0]:6.2f} of Inspect's CPU ({shares[1]:.2f} by getrusage)")


def start(scratch: Path, names: Sequence[str]) -> None:
    click.echo(f"Start to first request, with {START_QUESTIONS} questions")
    project = question_project(scratch / "start", START_QUESTIONS)
    waits: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
    for _ in range(1 + STARTS):
        for name in names:
            shutil.rmtree(project / ".leadline" / "store", ignore_errors=True)
            waits[name].append(run(name, project, START_QUESTIONS)[1])
    for name, (first, *later) in waits.items():
        cpu, wall = map(statistics.median, zip(*later, strict=True))
        click.echo(
            f"  {name:21}{cpu:6.2f} CPU s, {wall:.2f} s wall ({first[0]:.2f}, {first[1]:.2f} when new)"
        )
    helps = [measure(["leadline", "--help"], project)[0] for _ in range(STARTS)]
    click.echo(f"  {'leadline --help':21}{sorted(helps, key=lambda cost: cost.wall_seconds)[STARTS // 2]}")


@click.command(help=__doc__)
@click.option("--trials", default=1080, type=click.IntRange(1))
@click.option("--peers/--no-peers", default=True)
@click.option("--only", type=click.Choice(["throughput", "start"]))
def main(trials: int, peers: bool, only: str | None) -> None:
    others = ["Inspect AI", "Bare loop"] if peers else []
    with tempfile.TemporaryDirectory() as scratch:
        if only != "start":
            throughput(Path(scratch), ["Leadline", "Leadline with MLflow", *others], trials)
        if only != "throughput":
            start(Path(scratch), ["Leadline", *others])


if __name__ == "__main__":
    main()
