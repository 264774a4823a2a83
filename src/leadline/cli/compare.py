"""`leadline compare`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import print_json, print_table, print_text

if TYPE_CHECKING:
    from leadline.results.comparisons import Comparison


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
    from leadline.core.findings import Section
    from leadline.report.markdown import markdown
    from leadline.results.tables import comparison_tables

    comparison = compare(before, after, overrides)
    if as_json:
        print_json(comparison.to_json())
    elif as_markdown:
        section = Section(comparison.after.study, list(comparison_tables(comparison)))
        click.echo(markdown(f"{before} → {after}", comparison.warnings, [section]), nl=False)
    else:
        for table in comparison_tables(comparison):
            print_table(table)
        print_text("".join(f"\n{warning}" for warning in comparison.warnings))
    exit_unless(comparison.sound)


def compare(before: str, after: str, shared: Sequence[str]) -> "Comparison":
    return leadline.compare(before, after, *shared)
