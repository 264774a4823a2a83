"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta

import click
from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from leadline.core.running.budget import Ledger
from leadline.core.running.runner import Progress

SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress_display(study: str, ledger: Ledger) -> Iterator[Callable[[Progress], None]]:
    console = Console(stderr=True)
    began = last_line = time.monotonic()
    latest = Progress()
    columns = (BarColumn(bar_width=20), TextColumn("{task.description}", markup=False))
    bar = Bar(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("")

    def show(progress: Progress) -> None:
        nonlocal latest, last_line
        latest, now = progress, time.monotonic()
        line = f"{_counts(study, progress, ledger)}, {_time_left(progress, now - began)} left"
        bar.update(task, description=line, total=progress.planned, completed=progress.settled)
        if not console.is_terminal and now - last_line > SECONDS_BETWEEN_LINES:
            last_line = now
            click.echo(line, err=True)

    try:
        with bar if console.is_terminal else nullcontext():
            yield show
    finally:
        click.echo(_counts(study, latest, ledger), err=True)


def _counts(study: str, progress: Progress, ledger: Ledger) -> str:
    return (
        f"{study}: {progress.done} done, {progress.reused} reused, {progress.failed} failed "
        f"of {progress.planned}, ${ledger.spend().usd:.4f} spent"
    )


def _time_left(progress: Progress, elapsed: float) -> str:
    worked = progress.done + progress.failed
    if not worked:
        return "?"
    return str(timedelta(seconds=round(elapsed / worked * (progress.planned - progress.settled))))
