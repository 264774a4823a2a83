"""What the A and B of `leadline compare` name: a selection, a revision, an experiment or an Inspect log."""

import logging
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from leadline.core.cases import CaseLabels
from leadline.core.cells import DATA
from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation
from leadline.core.git import git_text
from leadline.core.phrases import listed
from leadline.core.plans import AnyStudy
from leadline.core.storage.project import Project
from leadline.operations.config.files import choices, pipeline_studies
from leadline.operations.config.request import CELL_GROUPS, Request
from leadline.operations.config.selection import open_study, select
from leadline.operations.config.selectors import label_selectors, required_matches
from leadline.operations.evidence import confirmations_of
from leadline.operations.sheets import NARROWING, as_of_today, labels_in, narrowed, require_named, sheet_path
from leadline.results.cause_changes import cause_changes
from leadline.results.comparisons import Comparison
from leadline.results.scoresheets import Header, ScoreSheet
from leadline.results.table import ResultsTable
from leadline.tracking.commits import SHALLOW, Commits

WORKSPACE = "workspace"

log = logging.getLogger(__name__)


def compare(before: str | Path, after: str | Path, *overrides: str, project: Path | str = ".") -> Comparison:
    """Compare two sets of scores, case by case. It runs nothing.

    Args:
        before, after: Each a selection such as `release=v1`, a git revision, a DVC experiment, `workspace`,
            or the path of an Inspect log, from `project`.
        overrides: They apply to both.

    Raises:
        InputError: One of the two cannot be found or read, or neither has a case or model that is named.
    """
    comparison, studies = compared(before, after, Request.parse(overrides), Path(project), with_causes=True)
    return replace(comparison, touched=touched_cases(comparison, studies, Path(project)))


def compared(
    before: str | Path, after: str | Path, shared: Request, folder: Path, *, with_causes: bool = False
) -> tuple[Comparison, list[AnyStudy | None]]:
    """The comparison, and the study of each side that is a selection."""
    first, second = (request_in(str(side), folder) for side in (before, after))
    varied = varied_groups(first, second)
    (old, old_stored), (new, new_stored) = (
        _side(str(side), own, shared, folder) for side, own in ((before, first), (after, second))
    )
    tables = ResultsTable.from_sheet(old), ResultsTable.from_sheet(new)
    if not (old_stored or new_stored):  # A selection has refused what its study lacks.
        require_named(tables, shared, "Neither side")
    comparison = Comparison(*tables, varied)
    if old_stored and new_stored:
        comparison = replace(comparison, confirmations=confirmations_of(comparison, old_stored, new_stored))
        if with_causes:
            pairs = [(pair.before, pair.after) for pair in comparison.pairs]
            comparison = replace(comparison, causes=cause_changes(old_stored, new_stored, pairs))
    return comparison, [each.study if each else None for each in (old_stored, new_stored)]


def touched_cases(
    comparison: Comparison, studies: Sequence[AnyStudy | None], folder: Path
) -> list[str] | None:
    """The cases whose reference reads something that changed between the sides' releases.

    It takes what `compared` gave. None if the sides have one release, or the data of either is not at hand.
    """
    headers = comparison.before.header, comparison.after.header
    if len({each.data_hash for each in headers} - {None}) < 2 or headers[0].study != headers[1].study:
        return None
    try:
        old, new = (study or _on_data_of(folder, each) for study, each in zip(studies, headers, strict=True))
        touched = new.touched_since(old)
    except InputError as error:
        log.info("The questions that read what changed are not known. %s", error)
        return None
    return touched and [case for case in touched if all(case in each.observed for each in headers)]


def _on_data_of(folder: Path, header: Header) -> AnyStudy:
    """Today's study, on the very data that a sheet was scored on."""
    name = header.data_version or ""
    study = open_study(Project.find(folder), Request().choosing(study=header.study)).at_version(name)
    if study.hashes().get(DATA) != header.data_hash:
        raise InputError(f"Release {name} has changed since it was scored.")
    return study


def compare_runs(before: str, after: str, *overrides: str, project: Path | str = ".") -> dict[str, Any]:
    """`compare`, as the JSON that the command prints. A log's path starts at the project's folder."""
    return compare(before, after, *overrides, project=Project.find(project).root).to_json()


def varied_groups(first: Request, second: Request) -> list[str]:
    """The labels in which two sides were chosen to differ."""
    return [
        group
        for group in CELL_GROUPS
        if any(first.get(key) != second.get(key) for key in (group, f"{group}.id"))
    ]


def request_in(side: str, folder: Path) -> Request:
    """`release=v1,model=oracle` and 'release=v1 model=oracle' are two overrides each."""
    if "=" not in side or (folder / side).is_file():
        return Request()
    try:
        return Request.parse(word for part in shlex.split(side) for word in re.split(r",(?=[\w.+/]+=)", part))
    except ValueError:
        raise InputError(f"Cannot read {side}: a quote is not closed.") from None


def _side(side: str, own: Request, shared: Request, folder: Path) -> tuple[ScoreSheet, Evaluation | None]:
    is_log = side.endswith(".eval") or (folder / side).is_file()
    if not is_log and (own.overrides or side == WORKSPACE):
        stored = select(Project.find(folder), shared.updated(own)).stored()
        return ScoreSheet.from_evaluation(stored), stored
    if is_log:
        from leadline.tracking.inspect.reading import read_eval_log

        sheet = read_eval_log(folder / side)
    else:
        sheet = _committed(Project.find(folder), side, shared.get("study"))
    if unusable := shared.without("study", "tracking", *NARROWING).overrides:
        raise InputError(f"{side} is fixed, so {unusable[0].text} cannot apply. Only {listed(NARROWING)} do.")
    return narrowed(sheet, shared, _labels_today(sheet, shared, folder)), None


def _labels_today(sheet: ScoreSheet, shared: Request, folder: Path) -> dict[str, CaseLabels]:
    """The labels of the sheet's study. Without that study, only `held_out=` can be told from the sheet."""
    if not (selectors := label_selectors(shared)):
        return {}
    try:
        labels = open_study(Project.find(folder), Request().choosing(study=sheet.study)).case_labels()
    except InputError as error:
        if selectors.keys() != {"held_out"}:
            raise InputError(f"Tiers and tags are read from today's study={sheet.study}. {error}") from None
        labels = {}
    required_matches(shared, labels_in(sheet) | labels, f"study={sheet.study}")
    return labels


def _committed(project: Project, revision: str, study: str | None) -> ScoreSheet:
    study = study or next(iter(pipeline_studies(project)), "")
    path, commit = sheet_path(study), _commit(project.root, revision)
    if (text := Commits(project.root, commit).text(commit, path)) is None:
        raise InputError(
            f"{revision} has no {path}. A revision holds scores once `dvc repro` has been committed."
        )
    sheet = ScoreSheet.parse(text, f"{path} in {revision}")
    if study not in choices(project, "study"):
        return sheet
    try:
        today = as_of_today(open_study(project, Request().choosing(study=study)), sheet)
    except InputError as error:
        log.warning("%s is compared as it was scored. %s", revision, error)
        return sheet
    # Held-out rows differ anyway, as their seals are opened.
    if any(
        new.value() != old.value() if new.held_out else new != old
        for new, old in zip(today.rows, sheet.rows, strict=True)
    ):
        log.info("The answers in %s are held to today's accepted references, not to its own.", revision)
    return today


def _commit(root: Path, revision: str) -> str:
    named_commit = f"{revision}^{{commit}}"
    if commit := git_text(root, "rev-parse", "--verify", "--quiet", "--end-of-options", named_commit):
        return commit
    # DVC keeps each experiment as refs/exps/<its baseline commit, split in two>/<name>.
    listing = git_text(root, "for-each-ref", "--format=%(refname) %(objectname)", "refs/exps") or ""
    named = {
        "".join(parts[2:4]): commit
        for reference, commit in map(str.split, listing.splitlines())
        if (parts := reference.split("/"))[4:] == [revision]
    }
    head = git_text(root, "rev-parse", "HEAD") or ""
    if head in named or len(named) == 1:
        return named.get(head) or next(iter(named.values()))
    if named:
        raise InputError(
            f"Several experiments are named {revision}. Give one's commit: {', '.join(named.values())}."
        )
    raise InputError(
        f"'{revision}' is not a git revision, a DVC experiment (see `dvc exp list -A`), an Inspect log, "
        f"'{WORKSPACE}' or a selection such as release=v1."
        + (f" {SHALLOW}" if Commits(root).is_shallow else "")
    )
