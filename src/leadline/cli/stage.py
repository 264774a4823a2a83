"""`leadline stage`."""

import click

from leadline.cli import BAD_RESULT

STUDY_STAGES = ("pin", "plan", "run", "score", "report")


@click.command("stage")
@click.argument("stage", type=click.Choice(["code", *STUDY_STAGES, "export", "summary"]))
@click.argument("study", required=False)
def command(stage: str, study: str | None) -> None:
    """Run one stage of dvc.yaml. `dvc repro` calls this."""
    from leadline.core.disk.files import write_atomically
    from leadline.core.evaluations import code_hash
    from leadline.core.storage.project import Project

    project = Project.find()
    if stage == "code":
        write_atomically(project.root / "data" / "code.sha256", code_hash() + "\n")
        return
    from leadline.operations import stage as pipeline
    from leadline.operations.config.selection import select

    if stage not in STUDY_STAGES:
        getattr(pipeline, stage)(project)
    elif not study:
        raise click.UsageError(f"The {stage} stage needs a study's name.")
    elif getattr(pipeline, stage)(select(project, [f"study={study}"])) is False:
        raise click.exceptions.Exit(BAD_RESULT)
