"""`leadline blind`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from leadline.cli import options

if TYPE_CHECKING:
    from leadline.operations.config.selection import Selection
    from leadline.studies.harmonization.study import HarmonizationStudy


@click.group("blind")
def command() -> None:
    """Phase B of a harmonization study: seal the agent's work, and brief a person."""


@command.command()
@options.overrides
def seal(overrides: tuple[str, ...]) -> None:
    """Record the hash of each stored output, before its reference exists."""
    from leadline.studies.harmonization import blind

    selection, study = _phase_b(overrides)
    count = blind.seal(study, selection.stored().results)
    click.echo(f"Sealed {count} new outputs in {blind.seals_path(study)}. Commit and push it, to date them.")


@command.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@options.overrides
def packet(folder: Path, overrides: tuple[str, ...]) -> None:
    """Write what a person needs to harmonize the new packages, and none of the agent's work."""
    from leadline.studies.harmonization import blind

    _, study = _phase_b(overrides)
    packages = blind.write_packet(study, folder)
    click.echo(f"{folder} holds {', '.join(packages)}. Put the folders of its return/ in {study.references}.")


def _phase_b(overrides: tuple[str, ...]) -> tuple["Selection", "HarmonizationStudy"]:
    from leadline.core.errors import InputError
    from leadline.core.storage.project import Project
    from leadline.operations.config.selection import select
    from leadline.studies.harmonization.study import HarmonizationStudy

    selection = select(Project.find(), overrides)
    study = selection.study
    if not isinstance(study, HarmonizationStudy) or study.config.phase != "B":
        raise InputError(f"study={study.config.name} is not a harmonization study with `phase: B`. Name one.")
    return selection, study
