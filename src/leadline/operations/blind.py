"""Phase B of a harmonization study: seals the agent's work, and briefs a person."""

from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection, select
from leadline.studies.harmonization import blind, seals
from leadline.studies.harmonization.study import HarmonizationStudy


def seal_outputs(*overrides: str, project: Path | str = ".") -> tuple[int, Path]:
    """Record the hash of each stored output. Return how many were new, and the file of seals.

    Raises:
        InputError: The study is not in phase B.
    """
    selection = select(Project.find(project), Request.parse(overrides))
    study = _phase_b(selection)
    return blind.seal(study, selection.stored().results), seals.seals_path(study)


def write_packet(folder: Path | str, *overrides: str, project: Path | str = ".") -> tuple[list[str], Path]:
    """Write what a person needs to harmonize the new packages. Return them, and where that work belongs.

    Raises:
        InputError: The study is not in phase B, or the folder is not empty.
    """
    study = _phase_b(select(Project.find(project), Request.parse(overrides)))
    return blind.write_packet(study, Path(folder)), study.references


def _phase_b(selection: Selection) -> HarmonizationStudy:
    study = selection.study
    if not isinstance(study, HarmonizationStudy) or study.config.phase != "B":
        raise InputError(f"study={study.config.name} is not a harmonization study with `phase: B`. Name one.")
    return study
