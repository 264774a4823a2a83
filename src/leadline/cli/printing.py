"""Output for people and for scripts."""

import json
import re
import sys
from collections import Counter

import click
import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from leadline.core.evaluations import Evaluation
from leadline.core.findings import Table
from leadline.report.tables import cell_text, summary_table, warnings

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def harmless(text: str) -> str:
    """A model's text must not steer the terminal."""
    return _CONTROL_CODES.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def print_table(table: Table) -> None:
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in table.columns:
        drawn.add_column(Text(column), overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text(harmless(cell_text(value))) for value in row))
    click.echo(f"\n{harmless(table.caption)}")
    if table.rows:
        Console(width=None if sys.stdout.isatty() else 500).print(drawn)


def print_summary(evaluation: Evaluation) -> None:
    print_table(summary_table(evaluation))
    for warning in warnings(evaluation):
        click.echo(harmless(warning))
    errors = Counter(
        record.outcome.reason
        for result in evaluation.results
        for record in result.records
        if record.outcome.status == "error"
    )
    for reason, count in errors.most_common(5):
        click.echo(harmless(f"  {count} × error: {reason[:500]}"))
