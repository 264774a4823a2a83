"""`leadline results`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from leadline.cli import options
from leadline.core.phrases import counted

if TYPE_CHECKING:
    from leadline.core.records import Json
    from leadline.core.storage.project import Project

COLUMNS = (
    *("study", "case", "model", "effort", "condition", "repeat", "status"),
    *("answer", "reference", "correct", "cost_usd", "seconds"),
)


@click.command("results")
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV alone on standard output.")
@options.overrides
def command(as_json: bool, as_csv: bool, overrides: tuple[str, ...]) -> None:
    """List the stored trials that fit the study's current cases and data.

    Overrides narrow the list, as in model=oracle condition=release. The last column is for `leadline show`.
    """
    from leadline.cli.printing import print_json, print_table
    from leadline.core.findings import Table
    from leadline.core.storage.project import Project
    from leadline.report.spreadsheets import csv_text
    from leadline.report.tables import brief

    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    columns, rows = result_rows(Project.find(), overrides)
    if as_json:
        print_json(rows)
    elif as_csv:
        click.echo(csv_text(columns, rows), nl=False)
    elif rows:
        names = [name for name in columns if name in (*COLUMNS[1:], "release")]
        shown = [[*(brief(row[name]) for name in names), str(row["trial"])[:10]] for row in rows]
        print_table(Table(counted(len(rows), "trial"), [*names, "trial"], shown))
    else:
        click.echo("No stored trial fits. `leadline plan` says what is missing, and `leadline run` runs it.")


def result_rows(project: "Project", overrides: Sequence[str]) -> tuple[list[str], list["Json"]]:
    """The columns, and rows that each have them all."""
    from leadline.operations.config.selection import select_all

    selections = select_all(project, overrides, multirun=True)
    several = len(selections) > 1  # As in release=v1,v2, whose rows must say which is theirs.
    rows = [
        {**(each.study.factors() if several else {}), **result.row()}
        for each in selections
        for result in each.stored().results
        if result.records
    ]
    scores = dict.fromkeys(name for row in rows for name in row if name not in (*COLUMNS, "trial"))
    columns = [*COLUMNS, *scores, "trial"]
    return columns, [{name: row.get(name) for name in columns} for row in rows]
