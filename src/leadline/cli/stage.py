"""`leadline stage`."""

from typing import TYPE_CHECKING

import click

from leadline.cli import exit_unless
from leadline.cli.printing import print_summary, print_table

if TYPE_CHECKING:
    from leadline.operations.config.selection import Selection


@click.command("stage")
@click.argument("stage", metavar="{plan|run|report|check|summary}")
@click.argument("study", required=False)
def stage_command(stage: str, study: str | None) -> None:
    """Run one stage of dvc.yaml. `dvc repro` calls this."""
    from leadline.core.storage.project import Project
    from leadline.operations import pipeline
    from leadline.operations.config.request import Request
    from leadline.operations.config.selection import select

    project = Project.find()
    match stage, study:
        case "plan", None:
            pipeline.plan_all(project)
        case "plan", str():
            pipeline.pin(selection := select(project, Request().choosing(study=study)))
            pipeline.plan(selection)
        case "run", str():
            _run(select(project, Request().choosing(study=study)))
        case "report", str():
            print_summary(pipeline.report(select(project, Request().choosing(study=study))))
            click.echo(f"Report: reports/{study}/index.html")
        case "check", _:
            pipeline.check(project)
        case "summary", _:  # `make repro` ends with it, as DVC prints nothing for the stages that it skips.
            for table in pipeline.metric_tables(project):
                print_table(table)
        case "run" | "report", None:
            raise click.UsageError(f"The {stage} stage needs a study's name.")
        case _:
            raise click.UsageError(
                f"There is no stage '{stage}'. If dvc.yaml names it, run `leadline upgrade`."
            )


def _run(selection: "Selection") -> None:
    """The run stage fails while a trial is missing, so that DVC runs it again."""
    from leadline.cli.progress import progress_display
    from leadline.operations.pipeline import run_and_pack

    if not (complete := run_and_pack(selection, progress_display)):
        print_summary(selection.planned())
    exit_unless(complete)
