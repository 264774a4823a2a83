"""The command that says why answers were wrong."""

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import print_json, print_table, print_text


@click.command("why")
@options.as_json
@options.overrides
def why_command(as_json: bool, overrides: tuple[str, ...]) -> None:
    """Group the wrong answers by cause, with what a fix would win back and a sentence to try.

    After you edit a skill or the traps file and run again, it says which causes went. It calls no model.
    """
    from leadline.report.why import cause_lines, changes_table

    diagnosis = leadline.why(*overrides)
    evaluation = diagnosis.evaluation
    if as_json:
        print_json(diagnosis.to_json())
    elif not diagnosis.found.table:
        print_text("No scored trial fits. `leadline plan` says what is missing, and `leadline run` runs it.")
    else:
        print_text("\n".join(cause_lines(diagnosis.found)))
        if diagnosis.changes:
            print_table(changes_table(diagnosis.changes, "Since the version before"))
    for name, check in evaluation.checks.items():
        if not check.passed:
            click.echo(f"Warning: These results are INVALID, as {name} failed.", err=True)
    exit_unless(evaluation.valid)
