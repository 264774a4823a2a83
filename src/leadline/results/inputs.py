"""Which inputs differ between two runs, for `compare`, `history`, the gate and `plan`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

if TYPE_CHECKING:  # `run` plans its trials with this module, and should not wait for pandas.
    from leadline.results.scoresheets import ScoreRow
    from leadline.results.table import ResultsTable

LABELS = ("model", "effort", "condition")


@dataclass(frozen=True)
class Change:
    name: str
    before: JsonValue
    after: JsonValue


def differences(before: Mapping[str, Any], after: Mapping[str, Any], prefix: str = "") -> Iterator[Change]:
    """Each value that differs. One in a nested mapping is named by its path, such as `limits.turns`."""
    for name in {**before, **after}:
        old, new = before.get(name), after.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from differences(old, new, f"{prefix}{name}.")
        elif old != new:
            yield Change(prefix + name, old, new)


def input_changes(
    before: "ResultsTable", after: "ResultsTable", cells: Sequence[tuple["ResultsTable", "ResultsTable"]]
) -> list[Change]:
    """All that differs between two tables' studies, and between each of these pairs of their cells."""
    old, new = before.header, after.header
    found = [
        *differences({"study": old.study, **old.factors}, {"study": new.study, **new.factors}),
        *differences(old.hashes, new.hashes, "hash of "),
        *study_changes(before, after),
    ]
    for one, other in cells:
        found += differences({"repeats": one.repeats}, {"repeats": other.repeats})
    for one, other in cells:
        first, second = one.first, other.first
        found += differences(_labels(first), _labels(second))
        if "default" in (first.effort, second.effort):
            found += differences({"effort used": one.effort_used}, {"effort used": other.effort_used})
        if first.base_model == second.base_model:
            found += agent_changes(one, other, f"{first.base_model}: ")
        if first.base_condition == second.base_condition:
            found += setting_changes(one, other, f"{first.base_condition}: ")
    return list({repr(change): change for change in found}.values())


def study_changes(before: "ResultsTable", after: "ResultsTable") -> list[Change]:
    """In `Study.inputs`. A sheet of format 1, or another tool's log, does not say what they were."""
    old, new = before.header.inputs, after.header.inputs
    return list(differences(old, new)) if old and new else []


def agent_changes(before: "ResultsTable", after: "ResultsTable", prefix: str = "") -> list[Change]:
    """Between two cells: in what their keys hold of the agent, and in the model that answered."""
    found = list(differences(_agent(before), _agent(after), prefix))
    was, now = (side.header.answered_by.get(side.first.cell) for side in (before, after))
    return [*found, Change(f"{prefix}answered by", was, now)] if was and now and was != now else found


def setting_changes(before: "ResultsTable", after: "ResultsTable", prefix: str = "") -> list[Change]:
    """Between two cells' condition files."""
    old, new = (side.header.settings.get(side.first.cell, {}) for side in (before, after))
    return list(differences(old, new, prefix))


def _labels(row: "ScoreRow") -> dict[str, str]:
    """A model's suffix only tells two of its settings apart, and those are compared themselves."""
    return row.labels | {"model": row.base_model}


def _agent(cell: "ResultsTable") -> Mapping[str, JsonValue]:
    """An import is keyed by the hash of its answers, which is no input."""
    identity = cell.header.agents.get(cell.first.cell, {})
    return {"imported": True} if "imported" in identity else identity
