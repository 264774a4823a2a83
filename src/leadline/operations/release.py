"""Adds a data release to a readiness study."""

from pathlib import Path

from leadline.core.held_out import revealing
from leadline.core.storage.project import Project
from leadline.operations.config.editing import edited
from leadline.operations.config.request import Request
from leadline.operations.init import release_source, uninterpolated
from leadline.operations.references import readiness_study
from leadline.studies.readiness.new_releases import AddedRelease, admit


def add_release(
    name: str, source: Path | str, *overrides: str, project: Path | str = ".", held_out: bool = False
) -> AddedRelease:
    """List a release after the others, make it the one under test, and say what it moves.

    Args:
        source: A DuckDB file, a folder of tables, or a catalog's path or URL.
        held_out: Also give the values that it moves for held-out questions.

    Raises:
        InputError: The name is taken, or the data or the questions are bad. Nothing is changed.
    """
    found = Project.find(project)
    with revealing(held_out):
        study = readiness_study(found, Request.parse(overrides))
        place = _portable(release_source(name, str(source)), found)
        # The references go first. Otherwise a kill in between would leave the new release to supply them.
        added = admit(study, name, place)
    _list_release(found, study.config.name, name, uninterpolated(place))
    return added


def _portable(source: str, project: Project) -> str:
    """A path inside the project is kept relative, so that a clone finds it."""
    inside = "://" not in source and Path(source).is_relative_to(project.root)
    return Path(source).relative_to(project.root).as_posix() if inside else source


def _list_release(project: Project, study: str, name: str, source: str) -> None:
    """`params.yaml` overlays the study's file, so whichever of the two decides is the one that is edited."""
    conf = project.root / "conf" / "study" / f"{study}.yaml"
    with edited(project.root / "params.yaml") as params, edited(conf) as own:
        studies = params.get("studies") or {}
        if study in studies and not studies[study]:
            studies[study] = {}
        overlay = studies.get(study, own)
        (overlay if "releases" in overlay else own).setdefault("releases", {})[name] = source
        overlay["release"] = name
