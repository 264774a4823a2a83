"""What a reader needs to cite a report: its date and commit, who answered, and where the data came from."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path, PurePath

from leadline.core.agents import is_offline
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Bullets, Section
from leadline.core.git import git_revision
from leadline.core.grouping import grouped
from leadline.core.results import Result
from leadline.report.tables import contestant_name, without_empty_columns

KINDS = {
    "model": "a model",
    "agent": "an agent",
    "person": "a person or a group",
    "baseline": "an offline baseline",
    "ceiling": "an offline ceiling",
}
PINNED = (
    "`dvc repro` wrote this report, and every clone must get the same, so it holds no commit or date of its "
    "own. Cite the commit whose dvc.lock pins it, or run `leadline report` for a report that names both."
)


def citation(evaluation: Evaluation, *, pinned: bool) -> Section:
    """A `pinned` report is made before the commit that pins it, and must not change after."""
    study = evaluation.study
    sources = (f"{name}: {portable(at, study.project.root)}" for name, at in study.data_sources().items())
    facts = [
        f"The study {study.config.name}, scored by Leadline {version('leadline')}. Its specification has the "
        f"hash {study.spec_hash[:12]}.",
        PINNED if pinned else f"Written on {datetime.now(UTC):%Y-%m-%d}, {_commit(study.project.root)}.",
        *sources,
    ]
    agents = grouped(evaluation.results, lambda result: contestant_name(result.cell.contestant))
    rows = [{"name": name, **_who(own)} for name, own in agents.items()]
    return Section("How to cite", [Bullets(facts), without_empty_columns("Who answered.", rows)])


def portable(source: str, root: Path) -> str:
    """A URL without its login or query, or a path that says nothing of the machine outside the project."""
    if url := re.fullmatch(
        r"(?!file:)([a-z][\w+.-]*://)(?:[^/?#]*@)?([^?#]*).*", source, re.DOTALL | re.IGNORECASE
    ):
        return url[1] + url[2]
    path = PurePath(source.removeprefix("file://"))
    if path.is_relative_to(root):
        path = path.relative_to(root)
    is_outside = path.is_absolute() or ".." in path.parts or source.startswith("~")
    return f"{path.name}, from outside the project" if is_outside else source.removeprefix(f"{root}/")


def _commit(root: Path) -> str:
    commit, _, dirty = git_revision(root).partition("+")
    if commit == "unknown":
        return "in a project with no git commit"
    return f"at commit {commit}" + (" with changes that were not committed" if dirty else "")


def _who(results: Sequence[Result]) -> dict[str, str]:
    contestant = results[0].cell.contestant
    # An offline agent is run again by each clone, so its dates would differ.
    records = [] if is_offline(contestant.role) else [each for result in results for each in result.records]
    starts = sorted(each.started for each in records if each.started)
    days = (f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d}" for each in starts[:1] + starts[-1:])
    return {
        "what it is": KINDS[contestant.role] + (", imported" if contestant.imported else ""),
        "model asked for": ", ".join(dict.fromkeys(filter(None, map(_asked_for, results)))),
        "model that replied": ", ".join(sorted({each.outcome.answered_by for each in records} - {""})),
        "trials ran (UTC)": " to ".join(dict.fromkeys(days)),
    }


def _asked_for(result: Result) -> str:
    """The model's id, with the coding CLI or service version that ran it."""
    identity = result.cell.contestant.identity
    program = str(identity.get("protocol", "")).rpartition("/")[0]
    release = f"({program} {identity['version']})" if identity.get("version") and program else ""
    return f"{identity.get('id', '')} {release}".strip()
