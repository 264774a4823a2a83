"""`leadline results`."""

import click

from leadline.cli import options
from leadline.cli.printing import print_json, print_table


@click.command("results")
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV alone on standard output.")
@options.held_out
@options.overrides
def command(as_json: bool, as_csv: bool, held_out: bool, overrides: tuple[str, ...]) -> None:
    """List the stored trials that fit the study's current cases and data.

    Overrides narrow the list, as in model=oracle condition=release. The last column is for `leadline show`.
    """
    from leadline.core.findings import Table
    from leadline.core.held_out import revealing
    from leadline.core.phrases import counted
    from leadline.core.storage.project import Project
    from leadline.operations.results import COLUMNS, result_rows
    from leadline.report.spreadsheets import csv_text
    from leadline.report.tables import brief

    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    with revealing(held_out):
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
