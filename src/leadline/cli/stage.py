"""`leadline stage`."""

from typing import TYPE_CHECKING, Any

import click

from leadline.cli import exit_unless
from leadline.cli.printing import print_summary, print_table

if TYPE_CHECKING:
    from leadline.core.storage.project import Project
    from leadline.operations.config.selection import Selection

STUDY_STAGES = ("pin", "plan", "run", "score", "report")


@click.command("stage")
@click.argument("stage", type=click.Choice(["code", *STUDY_STAGES, "export", "summary"]))
@click.argument("study", required=False)
def stage_command(stage: str, study: str | None) -> None:
    """Run one stage of dvc.yaml. `dvc repro` calls this."""
    from leadline.core.disk.files import write_atomically
    from leadline.core.evaluations import code_hash
    from leadline.core.storage.project import Project

    project = Project.find()
    if stage == "code":
        write_atomically(project.root / "data" / "code.sha256", code_hash() + "\n")
        return
    from leadline.operations import pipeline
    from leadline.operations.config.selection import select

    action = _PRINTING_STAGES.get(stage) or getattr(pipeline, stage)
    if stage not in STUDY_STAGES:
        action(project)
    elif not study:
        raise click.UsageError(f"The {stage} stage needs a study's name.")
    else:
        exit_unless(action(select(project, [f"study={study}"])) is not False)


def run(selection: "Selection") -> bool:
    """The run stage fails while a trial is missing, so that DVC runs it again."""
    from leadline.cli.progress import progress_display
    from leadline.operations.pipeline import run_and_pack

    if not (complete := run_and_pack(selection, progress_display)):
        print_summary(selection.planned())
    return complete


def report(selection: "Selection") -> None:
    from leadline.operations.pipeline import write_pinned_report

    print_summary(write_pinned_report(selection))
    click.echo(f"Report: reports/{selection.study.config.name}/index.html")


def summary(project: "Project") -> None:
    """Print every study's metrics. `make repro` ends so, as DVC prints nothing for the stages it skips."""
    from leadline.operations.pipeline import metric_tables

    for table in metric_tables(project):
        print_table(table)


_PRINTING_STAGES: dict[str, Any] = {"run": run, "report": report, "summary": summary}
