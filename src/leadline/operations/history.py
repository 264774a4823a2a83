"""Gathers a study's scores at every version, from the store and from git."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Section
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import open_study, select
from leadline.operations.config.selectors import label_selectors, required_matches
from leadline.operations.evidence import confirmations_among
from leadline.operations.sheets import as_of_today, narrowed, require_named, sheet_path
from leadline.results.history import History, Version, split_versions
from leadline.results.scoresheets import ScoreSheet
from leadline.results.table import ResultsTable
from leadline.tracking.commits import SHALLOW, Commits

Source = tuple[str | None, ScoreSheet]
"""A sheet, after the commit that holds it if one does."""


def history(*overrides: str, project: Path | str = ".") -> History:
    """The headline score at every release or skill version, oldest first. It needs no data, and runs nothing.

    Raises:
        InputError: The overrides or the configuration are bad, or no version has a named case or model.
    """
    found, request, notes = Project.find(project), Request.parse(overrides), []
    study = open_study(found, request.on_all_cases())
    try:
        stored = list(select(found, request).stored_versions())
    except InputError as error:
        stored = []
        notes.append(f"Only committed scores are shown. {error}")
    if (commits := Commits(found.home)).is_shallow:
        notes.append(SHALLOW)
    gathered = history_of(study, stored, request, notes)
    if notes and not gathered.versions and not commits.changes(sheet_path(study.config.name)):
        select(found, request)  # Raises the cause.
    require_named([each.table for each in gathered.versions], request, "No version")
    return gathered


def write_history(history: History, *, project: Path | str = ".", out: Path | str | None = None) -> Path:
    """Write a history's table and figure as a page, and return the figure's PNG file.

    Args:
        out: The folder, by default the project's `reports/stored/STUDY/history`.
    """
    from leadline.report.confirmations import with_confirmations
    from leadline.report.history import history_figure, history_table
    from leadline.report.writing import write_pages

    folder = Path(out or Project.find(project).root / "reports" / "stored" / history.study / "history")
    section = Section("History", [history_figure(history), history_table(history)])
    sections = [section, *with_confirmations(None, history.confirmations).sections]
    return folder / write_pages(history.study, history.warnings, sections, folder)[0]


def history_of(
    study: AnyStudy, evaluations: Iterable[Evaluation], request: Request, notes: Sequence[str] = ()
) -> History:
    """The history of these evaluations, oldest first, with all that git's commits add to them."""
    notes, stored = list(notes), [each.oldest_first() for each in evaluations]
    labels = {}
    if label_selectors(request):
        labels = study.case_labels()
        required_matches(request, labels, f"study={study.config.name}")
    committed = [(commit, narrowed(sheet, request, labels)) for commit, sheet in _committed(study, notes)]
    sources: list[Source] = [
        *committed,
        *((None, ScoreSheet.from_evaluation(each)) for each in stored),
    ]
    names = _names(study, sources)
    found = split_versions(
        [
            Version(name, commit, ResultsTable.from_sheet(sheet))
            for name, (commit, sheet) in zip(names, sources, strict=True)
        ]
    )
    versions = [_fullest(same) for same in grouped(found, lambda each: (each.name, each.cell)).values()]
    order = list(dict.fromkeys(each.name for each in found))
    if listed := study.listed_versions():
        order = _in_listed_order(order, listed)
    versions.sort(key=lambda each: order.index(each.name))
    return History(study.config.name, versions, notes, confirmations_among(stored))


def _committed(study: AnyStudy, notes: list[str]) -> Iterator[tuple[str, ScoreSheet]]:
    """Oldest first."""
    path, commits = sheet_path(study.config.name), Commits(study.project.home)
    for commit, text in commits.texts(reversed(commits.changes(path)), path):
        try:
            yield commit, as_of_today(study, ScoreSheet.parse(text, f"{path} in commit {commit[:7]}"))
        except InputError as error:
            notes.append(f"A commit's scores are left out. {error}")


def _names(study: AnyStudy, sources: Sequence[Source]) -> list[str]:
    """The name of each source's version."""
    sheets, factors = [sheet for _, sheet in sources], study.version_factors
    if not factors:
        return _commit_names(sources)
    varying = [name for name in factors if len({sheet.factors.get(name) for sheet in sheets}) > 1]
    names = [" / ".join(sheet.factors.get(name, "?") for name in varying or factors[-1:]) for sheet in sheets]
    if "release" not in factors:
        return names
    # A release that was edited in place is another version, though it has the same name.
    digests = [sheet.hashes.get("release", "") for sheet in sheets]
    latest = dict(zip(names, digests, strict=True))
    return [
        name if latest[name] == digest else f"{name}@{digest[:6]}"
        for name, digest in zip(names, digests, strict=True)
    ]


def _commit_names(sources: Sequence[Source]) -> list[str]:
    """With no release or skill to go by, a new version begins wherever the inputs or an agent changed."""
    names: list[str] = []
    seen: dict[str, str] = {}
    for commit, sheet in sources:
        cells = {cell: sheet.cell_hash(cell) for cell in {row.cell for row in sheet.rows}}
        state = {"": hash_json([sheet.hashes, sheet.factors]), **cells}
        is_new = not names or any(seen.get(part, digest) != digest for part, digest in state.items())
        names.append((commit[:7] if commit else "workspace") if is_new else names[-1])
        seen |= state
    return names


def _fullest(same: Sequence[Version]) -> Version:
    """The latest of a cell's sheets at one version, unless a commit holds more of today's cases."""
    latest, commits = same[-1], [each for each in same if each.commit]

    def covered(version: Version) -> int:
        return len(set(version.table.scored.column("case")) & latest.table.header.observed.keys())

    if commits and covered(commits[-1]) > covered(latest):
        return commits[-1]
    return replace(latest, commit=commits[-1].commit if commits else None)


def _in_listed_order(names: Sequence[str], listed: Sequence[str]) -> list[str]:
    """Releases in the study's own order. One that it no longer lists stays after the one that it followed."""
    ranks, rank = {}, -1
    for name in names:
        release = re.split("@| / ", name)[0]
        rank = listed.index(release) if release in listed else rank
        ranks[name] = (rank, release not in listed, "@" not in name)
    return sorted(names, key=lambda name: ranks[name])
