"""Lists the references that differ between releases, and records why they moved."""

from collections.abc import Sequence
from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.held_out import revealing
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import open_study
from leadline.results.explain.explanations import ReferenceMove
from leadline.studies.readiness.decisions import decide
from leadline.studies.readiness.study import ReadinessStudy
from leadline.studies.readiness.timelines import Reason
from leadline.studies.readiness.tracing import traced_moves


def list_references(
    *overrides: str, project: Path | str = ".", held_out: bool = False
) -> list[ReferenceMove]:
    """Each reference that differs between releases, with its causes and its decision or `undecided`.

    With `release=NAME`, only those that this release moves.

    Args:
        held_out: Also give the values, causes and reasons of held-out questions.

    Raises:
        InputError: The study has no releases, or its data or gold are bad.
    """
    request = Request.parse(overrides)
    with revealing(held_out):
        study = readiness_study(Project.find(project), request)
        return traced_moves(study, request.get("release"))


def decide_references(
    cases: Sequence[str] | None, *overrides: str, reason: Reason, why: str, project: Path | str = "."
) -> tuple[list[str], Path]:
    """Record why a release moved these references, in place of any earlier decision. It buys nothing.

    Args:
        cases: Their ids, or None for all that are undecided on the release.
        overrides: `release=NAME` names the release, which is otherwise the one under test.
        reason: `corrected` if the earlier data was wrong, `defect` if this release is, `grown` if neither.

    Returns:
        The cases, and the path to commit.

    Raises:
        InputError: The release does not move one of the cases, or the decision would leave no reference.
    """
    study = readiness_study(Project.find(project), Request.parse(overrides))
    return decide(study, [cases] if isinstance(cases, str) else cases, reason, why)


def readiness_study(project: Project, request: Request) -> ReadinessStudy:
    study = open_study(project, request)
    if not isinstance(study, ReadinessStudy):
        raise InputError(
            f"study={study.config.name} has no releases. Name a readiness study with study=NAME."
        )
    study.require_cases(study.only)
    return study
