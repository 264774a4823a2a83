"""Score sheets from git's commits, and the overrides that narrow them."""

from collections.abc import Sequence

from leadline.comparison.scoresheets import ScoreSheet
from leadline.core.errors import InputError
from leadline.core.plans import AnyStudy
from leadline.operations.config.overrides import value_of
from leadline.operations.config.selection import CELL_GROUPS
from leadline.studies.readiness.remarking import remarked
from leadline.studies.readiness.study import ReadinessStudy

NARROWING = {"cases": "case", **{group: group for group in CELL_GROUPS}}
"""Each override that narrows a sheet, with the field of a row that it tests."""


def sheet_path(study: str) -> str:
    return f"data/scores/{study}.json"


def as_of_today(study: AnyStudy, sheet: ScoreSheet) -> ScoreSheet:
    """An earlier sheet, held to today's accepted references as far as it can be."""
    return remarked(study, sheet) if isinstance(study, ReadinessStudy) else sheet


def narrowed(sheet: ScoreSheet, words: Sequence[str]) -> ScoreSheet:
    wanted = _wanted(words)
    kept = sheet.only(lambda row: all(getattr(row, label) in each for label, each in wanted.items()))
    observed = {case: value for case, value in sheet.observed.items() if case in wanted.get("case", [case])}
    cases = {case: facts for case, facts in sheet.cases.items() if case in wanted.get("case", [case])}
    return kept.model_copy(update={"observed": observed, "cases": cases})


def require_named(sheets: Sequence[ScoreSheet], words: Sequence[str], where: str) -> None:
    """Refuse a case, model, effort or condition that none of the sheets has, as it may be mistyped."""
    for label, names in _wanted(words).items():
        known = {getattr(row, label) for sheet in sheets for row in sheet.rows}
        if label == "case":
            known.update(case for sheet in sheets for case in sheet.observed)
        if unknown := sorted(names - known):
            raise InputError(
                f"{where} has the {label} {', '.join(map(repr, unknown))}. Check it, or run it first."
            )


def _wanted(words: Sequence[str]) -> dict[str, set[str]]:
    values = {key: value_of(words, key) for key in NARROWING}
    values["model"] = value_of(words, "model.name") or value_of(words, "model.id") or values["model"]
    return {
        NARROWING[key]: {each.strip("[]'\" ") for each in value.split(",")}
        for key, value in values.items()
        if value and value != "null"
    }
