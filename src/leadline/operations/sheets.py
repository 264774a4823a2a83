"""Score sheets from git's commits, and the overrides that narrow them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from pydantic import BaseModel, Field, ValidationError

from leadline.core.cases import CaseLabels
from leadline.core.errors import InputError
from leadline.core.labels import is_versioned_name
from leadline.core.plans import AnyStudy
from leadline.core.records import Json
from leadline.operations.config.request import CASE_SELECTORS, CELL_GROUPS, Request
from leadline.operations.config.selection import restore_pulled
from leadline.operations.config.selectors import label_selectors, matching
from leadline.results.scoresheets import FORMAT, Header, ScoreRow, ScoreSheet, is_sealed, sealed, unsealed

if TYPE_CHECKING:
    from leadline.results.table import ResultsTable

NARROWING = (*CASE_SELECTORS, *CELL_GROUPS)
"""The overrides that narrow a sheet."""


@dataclass
class _RowLabels:
    model: str
    condition: str
    case: str
    effort: str = "default"


class _SheetLabels(BaseModel):
    """The parts of a sheet's file that say what was scored. They are far quicker to read than the whole."""

    format: int = Field(default=FORMAT, le=FORMAT)
    study: str
    hashes: dict[str, str] = {}
    factors: dict[str, str] = {}
    agents: dict[str, Json] = {}
    settings: dict[str, Json] = {}
    held_out: tuple[str, ...] = ()
    rows: list[_RowLabels] = []


@runtime_checkable
class Regrading(Protocol):
    """A study that can hold an earlier sheet to today's references, as far as that needs no data."""

    def regrade(self, sheet: ScoreSheet) -> ScoreSheet: ...


def sheet_path(study: str) -> str:
    return f"data/scores/{study}.json"


def as_of_today(study: AnyStudy, sheet: ScoreSheet) -> ScoreSheet:
    """An earlier sheet, held to today's accepted references as far as it can be."""
    if sheet.held_out:  # Git has no held-out answers, so they are read from the store.
        restore_pulled(study.project, study.config.name)
    if isinstance(study, Regrading):
        sheet = study.regrade(sheet)
    if any(is_sealed(row.reference) for row in sheet.rows) or any(map(is_sealed, sheet.observed.values())):
        with suppress(InputError):  # Without the data the seals stay, and compare as they are.
            observed = study.observed()
            today = {
                each.id: (each.input.prompt, [each.reference, observed.get(each.id)])
                for each in study.checked_cases
            }
            sheet = unsealed(sheet, today)
    return sheet


def for_git(study: AnyStudy, sheet: ScoreSheet) -> ScoreSheet:
    return sealed(sheet, {case.id: case.input.prompt for case in study.checked_cases if case.held_out})


def labels_in(sheet: ScoreSheet) -> dict[str, CaseLabels]:
    """A sheet knows which of its cases are held out, and none of their tags."""
    return _labels([*sheet.observed, *(row.case for row in sheet.rows)], set(sheet.held_out))


def outline(text: str, where: str, request: Request, today: Mapping[str, CaseLabels]) -> ScoreSheet:
    """What a sheet's file scored, with no scores: one empty row for each cell that `narrowed` keeps."""
    sheet: _SheetLabels | ScoreSheet
    try:
        sheet = _SheetLabels.model_validate_json(text)
    except ValidationError:
        sheet = ScoreSheet.parse(text, where)  # It says what is wrong.
    own = _labels({row.case for row in sheet.rows}, set(sheet.held_out)) if label_selectors(request) else {}
    wanted = _selected(request, {**own, **today})
    conditions = wanted.pop("condition", None)
    kept = (row for row in sheet.rows if not wanted or _is_wanted(row, wanted))
    rows = tuple(
        ScoreRow(model=model, effort=effort, condition=condition, case="", group="", status="missing")
        for model, effort, condition in dict.fromkeys((row.model, row.effort, row.condition) for row in kept)
    )
    header = sheet.model_dump(include={"study", "hashes", "factors", "agents", "settings"})
    found = ScoreSheet(**header, rows=rows)
    return found.only(lambda row: not conditions or _has_condition(row, found, conditions))


def narrowed(sheet: ScoreSheet, request: Request, today: Mapping[str, CaseLabels]) -> ScoreSheet:
    """Cases are selected by the labels that they have today, so that every version has the same ones."""
    wanted = _selected(request, {**labels_in(sheet), **today})
    if conditions := wanted.pop("condition", None):
        sheet = sheet.only(partial(_has_condition, header=sheet, names=conditions))
    kept = sheet.only(lambda row: _is_wanted(row, wanted))
    observed = {case: value for case, value in sheet.observed.items() if case in wanted.get("case", [case])}
    cases = {case: facts for case, facts in sheet.cases.items() if case in wanted.get("case", [case])}
    return kept.model_copy(update={"observed": observed, "cases": cases})


def require_named(tables: Sequence["ResultsTable"], request: Request, where: str) -> None:
    """Refuse a case, model, effort or condition that none of the tables has, as it may be mistyped."""
    if (selectors := label_selectors(request)) and not any(each or each.header.observed for each in tables):
        named = " ".join(f"{key}={request.get(key)}" for key in selectors)
        raise InputError(f"{where} has a case with {named}. Run those cases first.")
    for label, names in _wanted(request).items():
        known = {value for table in tables for value in table.column(label)}
        if label == "case":
            known.update(case for table in tables for case in table.header.observed)
        if label == "condition":
            cells = [cell for table in tables for cell in table.cells]
            known.update(cell.first.base_condition for cell in cells)
            known.update(
                name
                for name in names
                if any(_has_condition(cell.first, cell.header, {name}) for cell in cells)
            )
        if unknown := sorted(names - known):
            raise InputError(
                f"{where} has the {label} {', '.join(map(repr, unknown))}. Check it, or run it first."
            )


def _labels(cases: Iterable[str], held_out: set[str]) -> dict[str, CaseLabels]:
    return {case: CaseLabels({}, case in held_out) for case in cases}


def _is_wanted(row: object, wanted: Mapping[str, set[str]]) -> bool:
    return all(getattr(row, label) in names for label, names in wanted.items())


def _has_condition(row: ScoreRow, header: Header, names: set[str]) -> bool:
    """A sheet has `skilled`, which also goes by `skilled@1.0` if that was its skill's version."""
    labels = header.versions(row.cell)
    return row.condition in names or any(
        is_versioned_name(name, row.base_condition, labels) for name in names
    )


def _selected(request: Request, labels: Mapping[str, CaseLabels]) -> dict[str, set[str]]:
    """As `_wanted`, with only the cases whose labels match."""
    wanted = _wanted(request)
    if label_selectors(request):
        selected = set(matching(request, labels))
        wanted["case"] = selected & wanted.get("case", selected)
    return wanted


def _wanted(request: Request) -> dict[str, set[str]]:
    wanted = {"case": request.values("cases"), **{group: request.values(group) for group in CELL_GROUPS}}
    wanted["model"] = request.values("model.name") or request.values("model.id") or wanted["model"]
    return {label: names for label, names in wanted.items() if names}
