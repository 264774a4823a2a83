"""`leadline compare`."""

import click

from leadline.cli import BAD_RESULT, options


@click.command("compare")
@options.as_json
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown, as for a pull request.")
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@options.overrides
def command(as_json: bool, as_markdown: bool, before: str, after: str, overrides: tuple[str, ...]) -> None:
    """Compare two revisions, experiments or selections, case by case.

    \b
    A and B are each a git revision, a DVC experiment, an Inspect log, `workspace`,
    or a selection such as release=v1 or model=sonnet-5-5,effort=low.
    Further overrides, such as study=climate, apply to both. It runs nothing.
    """
    from leadline.cli.printing import harmless, print_json, print_table
    from leadline.comparison.tables import comparison_tables
    from leadline.core.findings import Section
    from leadline.operations.compare import compare
    from leadline.report.markdown import markdown

    comparison = compare(before, after, overrides)
    if as_json:
        print_json(comparison.to_json())
    elif as_markdown:
        section = Section(comparison.after.study, list(comparison_tables(comparison)))
        click.echo(markdown(f"{before} → {after}", comparison.warnings, [section]), nl=False)
    else:
        for table in comparison_tables(comparison):
            print_table(table)
        click.echo(harmless("".join(f"\n{warning}" for warning in comparison.warnings)))
    if not comparison.sound:
        raise click.exceptions.Exit(BAD_RESULT)
