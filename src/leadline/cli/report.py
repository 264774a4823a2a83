"""`leadline report`."""

from pathlib import Path

import click

from leadline.cli import BAD_RESULT, options


@click.command("report")
@options.as_json
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: reports/stored/STUDY]"
)
@options.overrides
def command(as_json: bool, out: Path | None, overrides: tuple[str, ...]) -> None:
    """Write the study's report on its stored trials, as HTML, Markdown and JSON."""
    from leadline.cli.printing import print_json, print_summary
    from leadline.core.errors import LeadlineError
    from leadline.core.storage.project import Project
    from leadline.operations.config.selection import select
    from leadline.report.writing import write_report

    project = Project.find()
    evaluation = select(project, overrides).stored()
    if not evaluation.results:
        raise LeadlineError("No stored trial fits, so there is nothing to report. Start with `leadline run`.")
    folder = out or project.root / "reports" / "stored" / evaluation.study.config.name
    numbers = write_report(evaluation, folder)
    if as_json:
        print_json(numbers)
    else:
        print_summary(evaluation)
    click.echo(f"Report: {folder / 'index.html'}", err=as_json)
    if not (evaluation.complete and evaluation.valid):
        raise click.exceptions.Exit(BAD_RESULT)
