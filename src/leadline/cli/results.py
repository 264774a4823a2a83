"""`leadline results`."""

import click

from leadline.cli import options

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
    from leadline.cli.selection import select_all
    from leadline.core.findings import Table
    from leadline.core.project import Project
    from leadline.report.spreadsheets import csv_text
    from leadline.report.tables import brief

    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    selections = select_all(Project.find(), overrides, multirun=True)
    rows = [result.row() for each in selections for result in each.stored().results if result.records]
    scores = dict.fromkeys(name for row in rows for name in row if name not in (*COLUMNS, "trial"))
    columns = [*COLUMNS, *scores, "trial"]
    if as_json:
        print_json([{name: row.get(name) for name in columns} for row in rows])
    elif as_csv:
        click.echo(csv_text(columns, rows), nl=False)
    elif rows:
        shown = [[*(brief(row[name]) for name in COLUMNS[1:]), str(row["trial"])[:10]] for row in rows]
        print_table(Table(f"{len(rows)} trials", [*COLUMNS[1:], "trial"], shown))
    else:
        click.echo("No stored trial fits. `leadline plan` says what is missing, and `leadline run` runs it.")
