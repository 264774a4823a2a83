"""Gathers a study's scores at every version, from the store and from git."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from leadline.core.cases import CaseLabels
from leadline.core.cells import DATA
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json, hash_text
from leadline.core.labels import version_numbers
from leadline.core.plans import AnyStudy
from leadline.core.storage.project import Project
from leadline.core.storage.suspects import stored_rounds
from leadline.core.studies import ReferenceMove
from leadline.operations.config.request import CASE_SELECTORS, Request
from leadline.operations.config.selection import open_study, select
from leadline.operations.config.selectors import label_selectors, required_matches
from leadline.operations.evidence import confirmations_among, was_confirmed
from leadline.operations.scored_versions import Scored, stored_scores
from leadline.operations.sheets import as_of_today, narrowed, outline, require_named, sheet_path
from leadline.results.history import History
from leadline.results.scoresheets import ScoreSheet
from leadline.results.table import ResultsTable
from leadline.results.versions import Version, series_name
from leadline.tracking.commits import SHALLOW, Commits

Origin = str | int
"""A commit, or the number of a stored evaluation."""
Source = tuple[Origin, ScoreSheet]
"""The sheet is an outline, with one row for each cell."""
Place = tuple[Origin, str]
"""Where a cell's scores are, and the cell's name."""
Tables = dict[Place, ResultsTable]


class _Key(NamedTuple):
    """One cell at one version."""

    name: str
    """Of the study's version."""
    labels: frozenset[tuple[str, str]]
    """Of the cell's own skills and servers."""
    series: str


def history(*overrides: str, project: Path | str = ".") -> History:
    """The headline score at every release or skill version, oldest first. It needs no data, and runs nothing.

    Raises:
        InputError: The overrides or the configuration are bad, or no version has a named case or model.
    """
    found, request, notes = Project.find(project), Request.parse(overrides), []
    study = open_study(found, request.on_all_cases())
    try:
        stored = list(stored_scores(select(found, request)))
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
    from leadline.report.history import history_section
    from leadline.report.writing import write_pages

    folder = Path(out or Project.find(project).root / "reports" / "stored" / history.study / "history")
    sections = [history_section(history), *with_confirmations(None, history.confirmations).sections]
    return folder / write_pages(history.study, history.warnings, sections, folder)[0]


def history_of(
    study: AnyStudy, stored: Iterable[Scored], request: Request, notes: Sequence[str] = ()
) -> History:
    """The history of these scores, oldest first, with all that git's commits add to them."""
    notes, labels = list(notes), {}
    if label_selectors(request):
        labels = study.case_labels()
        required_matches(request, labels, f"study={study.config.name}")
    tables: Tables = {}
    sources: list[Source] = []
    rounds, confirmed = stored_rounds(study.project.store), []
    for place, scored in enumerate(stored):
        if was_confirmed(sheet := scored.sheet, rounds):
            confirmed.append(scored.evaluate().oldest_first())
        tables |= {(place, cell.first.cell): cell for cell in _cells(sheet, study)}
        one_row_each = {row.cell: row for row in sheet.rows}
        sources.append((place, sheet.model_copy(update={"rows": tuple(one_row_each.values())})))
    versions = _versions(study, _Committed(study, request, labels, notes), sources, tables)
    return History(
        study.config.name, versions, notes, confirmations_among(confirmed), _moves(study, versions)
    )


def _cells(sheet: ScoreSheet, study: AnyStudy) -> list[ResultsTable]:
    """With intervals cut at today's limits of each score, unless its values show that it had others."""
    table = ResultsTable.from_sheet(sheet)
    limits = {
        name: (low, high)
        for name, (low, high) in study.score_limits.items()
        if all(value is None or low <= value <= high for value in table.values(name))
    }
    return replace(table, limits=limits).cells


def _moves(study: AnyStudy, versions: Sequence[Version]) -> list[ReferenceMove]:
    if (
        len(releases := {each.name: each.table.header for each in versions}) < 2
        or DATA not in study.factors()
    ):
        return []
    from leadline.studies.readiness.past_moves import past_moves
    from leadline.studies.readiness.study import ReadinessStudy

    return past_moves(study, releases) if isinstance(study, ReadinessStudy) else []


class _Committed:
    """A study's sheets in git. Only those that a history shows are read whole."""

    def __init__(
        self, study: AnyStudy, request: Request, labels: Mapping[str, CaseLabels], notes: list[str]
    ) -> None:
        self.study, self.request, self.labels, self.notes = study, request, labels, notes
        self.commits, self.path = Commits(study.project.home), sheet_path(study.config.name)
        self._by_header: dict[str, ScoreSheet] = {}

    def outlines(self) -> list[Source]:
        """Oldest first."""
        return list(self._read(reversed(self.commits.changes(self.path)), self._outline))

    def tables(self, wanted: Mapping[str, Collection[str]]) -> Tables:
        """Of the cells that are wanted from each commit."""
        return {
            (commit, cell.first.cell): cell
            for commit, sheet in self._read(wanted, self._whole)
            for cell in _cells(_only_cells(sheet, wanted[commit]), self.study)
        }

    def _outline(self, text: str, where: str) -> ScoreSheet:
        """A header names its sheet's cells, so rows are read only under a new header or to select cases."""
        header = hash_text(text.rpartition('"rows":')[0])
        found = self._by_header.get(header) or outline(text, where, self.request, self.labels)
        selects_cases = any(map(self.request.get, CASE_SELECTORS)) or label_selectors(self.request)
        if found.agents and not selects_cases and text.endswith(("]}", "]}\n")):
            self._by_header[header] = found
        return found

    def _whole(self, text: str, where: str) -> ScoreSheet:
        return narrowed(as_of_today(self.study, ScoreSheet.parse(text, where)), self.request, self.labels)

    def _read(
        self, commits: Iterable[str], parse: Callable[[str, str], ScoreSheet]
    ) -> Iterator[tuple[str, ScoreSheet]]:
        for commit, text in self.commits.texts(commits, self.path):
            try:
                yield commit, parse(text, f"{self.path} in commit {commit[:7]}")
            except InputError as error:
                self.notes.append(f"A commit's scores are left out. {error}")


def _only_cells(sheet: ScoreSheet, cells: Collection[str]) -> ScoreSheet:
    return sheet.only(lambda row: row.cell in cells)


def _versions(study: AnyStudy, committed: _Committed, stored: list[Source], tables: Tables) -> list[Version]:
    """Each cell at each version, from the store or from the last commit that holds it, as `_fullest` says."""
    outlines = committed.outlines()
    while True:
        holders = _holders(study, sources := [*outlines, *stored])
        lacking = [
            place
            for places in holders.values()
            if not (_is_stored(places[-1]) and _is_full(tables[places[-1]]))
            and (place := _last_committed(places))
            and place not in tables
        ]
        wanted = grouped(lacking, lambda place: str(place[0]))
        tables = tables | committed.tables({each: {cell for _, cell in own} for each, own in wanted.items()})
        if not (unreadable := {place[0] for place in lacking if place not in tables}):
            versions = [_fullest(study, key.name, places, tables) for key, places in holders.items()]
            return _in_order(versions, study.listed_versions(), sources)
        outlines = [each for each in outlines if each[0] not in unreadable]  # Earlier commits stand in.


def _holders(study: AnyStudy, sources: Sequence[Source]) -> dict[_Key, list[Place]]:
    """The places that hold each cell at each version, oldest first."""
    labelled = {series_name(row) for _, sheet in sources for row in sheet.rows if sheet.versions(row.cell)}
    holders: dict[_Key, list[Place]] = {}
    for name, (origin, sheet) in zip(_names(study, sources), sources, strict=True):
        for row in sheet.rows:
            # Each edit of a skill is a commit too, and its own version is the better name.
            is_named = study.version_factors or series_name(row) not in labelled
            key = _Key(
                name if is_named else "", frozenset(sheet.versions(row.cell).items()), series_name(row)
            )
            holders.setdefault(key, []).append((origin, row.cell))
    return holders


def _names(study: AnyStudy, sources: Sequence[Source]) -> list[str]:
    """The name of each source's version."""
    sheets, factors = [sheet for _, sheet in sources], study.version_factors
    if not factors:
        return _commit_names(sources)
    names = [" / ".join(sheet.factors.get(name, "?") for name in factors) for sheet in sheets]
    if DATA not in factors:
        return names
    # A release that was edited in place is another version, though it has the same name.
    digests = [sheet.data_hash or "" for sheet in sheets]
    latest = dict(zip(names, digests, strict=True))
    return [
        name if latest[name] == digest else f"{name}@{digest[:6]}"
        for name, digest in zip(names, digests, strict=True)
    ]


def _commit_names(sources: Sequence[Source]) -> list[str]:
    """With no release or skill to go by, a new version begins wherever the inputs or an agent changed."""
    names: list[str] = []
    seen: dict[str, str] = {}
    for origin, sheet in sources:
        cells = {cell: sheet.cell_hash(cell) for cell in {row.cell for row in sheet.rows}}
        state = {"": hash_json([sheet.hashes, sheet.factors]), **cells}
        is_new = not names or any(seen.get(part, digest) != digest for part, digest in state.items())
        names.append((origin[:7] if isinstance(origin, str) else "workspace") if is_new else names[-1])
        seen |= state
    return names


def _fullest(study: AnyStudy, name: str, places: Sequence[Place], tables: Tables) -> Version:
    """The latest of a cell's sheets at one version, unless a commit holds more of today's cases."""
    latest, committed = tables[places[-1]], _last_committed(places)
    skills = {each: latest.header.factors.get(each, "?") for each in study.version_factors if each != DATA}
    if not committed:
        return Version(name, None, latest, skills)
    both = latest, tables.get(committed, latest)
    return Version(name, str(committed[0]), max(both, key=lambda each: len(_covered(each, latest))), skills)


def _covered(table: ResultsTable, latest: ResultsTable) -> set[str]:
    return set(table.scored.column("case")) & latest.header.observed.keys()


def _is_full(table: ResultsTable) -> bool:
    return len(_covered(table, table)) == len(table.header.observed)


def _is_stored(place: Place) -> bool:
    return isinstance(place[0], int)


def _last_committed(places: Sequence[Place]) -> Place | None:
    return next((place for place in reversed(places) if not _is_stored(place)), None)


def _in_order(versions: Sequence[Version], listed: Sequence[str], sources: Sequence[Source]) -> list[Version]:
    """In the study's own order. A version that it no longer lists stays after the one that it followed."""
    latest = {sheet.data_version: sheet.data_hash for _, sheet in sources}
    ranks: dict[str, tuple[int, bool, bool, int]] = {}
    rank = -1
    for name, (first, *_) in grouped(versions, lambda each: each.name).items():
        data, digest = first.table.header.data_version, first.table.header.data_hash
        rank = listed.index(data) if data in listed else rank
        is_edited_since = bool(listed) and digest != latest[data]
        ranks[name] = rank, data not in listed, not is_edited_since, len(ranks)

    def age(version: Version) -> list[int]:
        return version_numbers(version.table.header.versions(version.table.first.cell))

    return sorted(versions, key=lambda each: (ranks[each.name], age(each)))
