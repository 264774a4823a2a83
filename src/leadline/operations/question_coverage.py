"""Finding what a study's questions leave untested."""

from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.privacy import revealing
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.readiness import readiness_study
from leadline.studies.readiness.coverage.gaps import Coverage, measure


def question_coverage(
    *overrides: str, slices: int = 5, seed: int = 0, project: Path | str = ".", held_out: bool = False
) -> Coverage:
    """Plant table defects in views of the release under test, and count those that the questions notice.

    Args:
        slices: How many years to sample for each defect and column. A table with no dates gives categories.
        seed: The same release and seed give the same defects, whatever the questions.
        held_out: Also count the held-out questions.

    Raises:
        InputError: The study has no releases, or its data or questions are bad.
    """
    if slices < 0:
        raise InputError(f"--slices must be 0 or more. It is {slices}.")
    with revealing(held_out):
        return measure(readiness_study(Project.find(project), Request.parse(overrides)), seed, slices)
