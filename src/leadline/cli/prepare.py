"""`leadline prepare`."""

import click

from leadline.cli import BAD_RESULT, options


@click.command("prepare")
@options.as_json
@click.option(
    "--restore", is_flag=True, help="Build the sets again from the seed, and replace any that changed."
)
@options.overrides
def command(as_json: bool, restore: bool, overrides: tuple[str, ...]) -> None:
    """Freeze or verify a holdout study's private sets, and show the record. No reasoner runs."""
    from leadline.cli.printing import print_json, print_table
    from leadline.core.errors import InputError
    from leadline.core.storage.project import Project
    from leadline.operations.config.selection import select
    from leadline.studies.holdout.report.findings import sets_table
    from leadline.studies.holdout.report.numbers import Numbers
    from leadline.studies.holdout.study import HoldoutStudy

    study = select(Project.find(), overrides).study
    if not isinstance(study, HoldoutStudy):
        raise InputError(f"study={study.config.name} has no holdout. Name one that has, such as study=beam.")
    if restore:
        study.freeze = study.vault.open(restore=True)
    freeze, sets = study.freeze, list(Numbers(study, []).sets())
    facts = {
        "study": study.config.name,
        "protocol": study.spec.protocol,
        "spec_hash": study.spec_hash,
        **freeze.record.model_dump(exclude={"format", "sets", "seal"}),
        "record": str(study.vault.record_path),
        "folder": str(study.vault.folder),
        "scorings": study.exposure().scorings,
    }
    if as_json:
        print_json({**facts, "valid": not freeze.problems, "problems": freeze.problems, "sets": sets})
    else:
        click.echo("\n".join(f"{name}: {value}" for name, value in facts.items()))
        print_table(sets_table(sets))
    for problem in freeze.problems:
        click.echo(f"INVALID: {problem}", err=as_json)
    if freeze.problems:
        raise click.exceptions.Exit(BAD_RESULT)
