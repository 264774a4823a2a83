"""What the A and B of `leadline compare` name: a selection, a revision, an experiment or an Inspect log."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from leadline.comparison.comparisons import Comparison
from leadline.comparison.scoresheets import ScoreSheet
from leadline.core.errors import InputError
from leadline.core.git import git_text
from leadline.core.storage.project import Project
from leadline.operations.config.overrides import key_of, value_of, without
from leadline.operations.config.selection import CELL_GROUPS, pipeline_studies, select

WORKSPACE = "workspace"


def compare(before: str | Path, after: str | Path, *overrides: str, project: Path | str = ".") -> Comparison:
    """Compare two sets of scores, case by case. It runs nothing.

    Args:
        before, after: Each a selection such as `release=v1`, a git revision, a DVC experiment, `workspace`,
            or the path of an Inspect log, from `project`.
        overrides: They apply to both.

    Raises:
        InputError: One of the two cannot be found or read.
    """
    folder, before, after = Path(project), str(before), str(after)
    first, second = _words(before, folder), _words(after, folder)
    varied = [
        group
        for group in CELL_GROUPS
        if any(value_of(first, key) != value_of(second, key) for key in (group, f"{group}.id"))
    ]
    return Comparison(_sheet(before, overrides, folder), _sheet(after, overrides, folder), varied)


def compare_runs(before: str, after: str, *overrides: str, project: Path | str = ".") -> dict[str, Any]:
    """`compare`, as the JSON that the command prints. A log's path starts at the project's folder."""
    return compare(before, after, *overrides, project=Project.find(project).root).to_json()


def _words(side: str, folder: Path) -> list[str]:
    """`release=v1,model=oracle` and 'release=v1 model=oracle' are two overrides each."""
    if "=" not in side or (folder / side).is_file():
        return []
    try:
        return [word for part in shlex.split(side) for word in re.split(r",(?=[\w.+/]+=)", part)]
    except ValueError:
        raise InputError(f"Cannot read {side}: a quote is not closed.") from None


def _sheet(side: str, shared: Sequence[str], folder: Path) -> ScoreSheet:
    if side.endswith(".eval") or (folder / side).is_file():
        from leadline.tracking.inspect.reading import read_eval_log

        return _narrowed(read_eval_log(folder / side), shared, side)
    project = Project.find(folder)
    if (own := _words(side, folder)) or side == WORKSPACE:
        selection = select(project, [*without(shared, *map(key_of, own)), *own])
        return ScoreSheet.from_evaluation(selection.stored())
    study = value_of(shared, "study") or next(iter(pipeline_studies(project)), "")
    return _narrowed(_committed(project.root, side, study), shared, side)


def _committed(root: Path, revision: str, study: str) -> ScoreSheet:
    path = f"data/scores/{study}.json"
    text = git_text(root, "show", f"{_commit(root, revision)}:./{path}")
    if text is None:
        raise InputError(
            f"{revision} has no {path}. A revision holds scores once `dvc repro` has been committed."
        )
    try:
        return ScoreSheet.model_validate_json(text)
    except ValidationError as error:
        raise InputError.invalid(f"{path} in {revision}", error) from None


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
    )


def _narrowed(sheet: ScoreSheet, words: Sequence[str], side: str) -> ScoreSheet:
    if unusable := without(words, "study", "cases", "tracking", *CELL_GROUPS):
        raise InputError(
            f"{side} is fixed, so {unusable[0]} cannot apply. Only {', '.join(CELL_GROUPS)} and cases do."
        )
    wanted = {
        label: {each.strip("[]'\" ") for each in value.split(",")}
        for key, label in {"cases": "case", **{group: group for group in CELL_GROUPS}}.items()
        if (value := value_of(words, key))
    }
    rows = tuple(
        row for row in sheet.rows if all(getattr(row, label) in each for label, each in wanted.items())
    )
    observed = {case: value for case, value in sheet.observed.items() if case in wanted.get("case", [case])}
    return sheet.model_copy(update={"rows": rows, "observed": observed})
