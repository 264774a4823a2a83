"""Output for people and for scripts. Heavy imports wait until a table is printed, so that --help is quick."""

import json
import re
import sys
from collections import Counter
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from leadline.core.evaluations import Evaluation
    from leadline.core.findings import Table

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def json_text(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False)


def print_json(value: object) -> None:
    click.echo(json_text(value))


def harmless(text: str) -> str:
    """The text without control codes, by which a model could steer the terminal."""
    return _CONTROL_CODES.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def print_text(text: str) -> None:
    click.echo(harmless(text))


def print_table(table: "Table") -> None:
    import rich.box
    import rich.table
    from rich.console import Console
    from rich.text import Text

    from leadline.report.tables import cell_text

    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in table.columns:
        drawn.add_column(Text(column), overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text(harmless(cell_text(value))) for value in row))
    print_text(f"\n{table.caption}")
    if table.rows:
        Console(width=None if sys.stdout.isatty() else 500).print(drawn)


def print_summary(evaluation: "Evaluation") -> None:
    from leadline.report.summary import summary_table, warnings

    print_table(summary_table(evaluation))
    for warning in warnings(evaluation):
        print_text(warning)
    errors = Counter(
        "in a held-out case; `leadline show --held-out TRIAL` says which"
        if result.case.held_out
        else record.outcome.reason
        for result in evaluation.results
        for record in result.records
        if record.outcome.status == "error"
    )
    for reason, count in errors.most_common(5):
        print_text(f"  {count} × error: {reason[:500]}")
