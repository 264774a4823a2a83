"""How numbers and names are spelled in every table."""

import json
import re
from collections.abc import Callable, Mapping, Sequence

from leadline.core.agents import Role, is_offline
from leadline.core.cells import Cell
from leadline.core.findings import Detail, Table, TrialLink, Value
from leadline.core.trials import AgentSpec
from leadline.stats.efforts import effort_label, effort_used
from leadline.stats.intervals import Estimate

BRIEF_CHARACTERS = 40
CODE = re.compile(r"`(\w[\w .:=-]*)`")
"""A command or a key within a sentence. It can hold no markup, and splits to the odd places."""


def cell_text(value: Value) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, Detail | TrialLink):
        return value.label
    if isinstance(value, tuple):
        return "; ".join(value)
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def exact(value: object) -> str:
    """Any JSON value, with every digit that could decide a mark."""
    if isinstance(value, float):
        return f"{value:.15g}"
    return cell_text(value) if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def brief(value: object) -> str:
    """The same, short enough for a table."""
    text = " ".join(exact(value).split())
    return text if len(text) <= BRIEF_CHARACTERS else text[: BRIEF_CHARACTERS - 1] + "…"


def dollars(usd: float | None) -> str:
    if usd is None:
        return "n/a"
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def percent(share: float | None) -> str:
    """Only a perfect or an empty score reads as 100% or 0%."""
    if share is None:
        return "n/a"
    return f"{share:.0%}" if share in (0, 1) or 0.005 < abs(share) < 0.995 else f"{share:.2%}"


def with_interval(estimate: Estimate | None, *, as_percent: bool = True) -> str:
    if estimate is None or not as_percent:
        return _with_ends(estimate, lambda value: f"{value:.3g}" if abs(value) < 999 else f"{value:,.0f}")
    if estimate.low is None or estimate.high is None:
        return percent(estimate.value)
    return f"{percent(estimate.value)} ({100 * estimate.low:.0f}–{100 * estimate.high:.0f})"


def with_doubts(accuracy: str, doubtful: int, bounds: tuple[float, float] | None) -> str:
    """An accuracy, followed by any doubtful marks and the range that it could take."""
    if not (doubtful and bounds):
        return accuracy
    return f"{accuracy}; {doubtful} doubtful: {percent(bounds[0])} to {percent(bounds[1])}"


def decimals(estimate: Estimate | float | None) -> str:
    """To three places, and never -0.000."""

    def spell(value: float) -> str:
        return f"{round(value, 3) + 0:.3f}"

    return spell(estimate) if isinstance(estimate, int | float) else _with_ends(estimate, spell)


def points(difference: Estimate | None) -> str:
    """A difference between two shares, in percentage points."""
    return _with_ends(difference, lambda value: f"{round(100 * value):+}" if round(100 * value) else "0")


def ratio(estimate: Estimate | None) -> str:
    return _with_ends(estimate, "{:.2f}".format)


def _with_ends(estimate: Estimate | None, spell: Callable[[float], str]) -> str:
    if estimate is None:
        return "n/a"
    if estimate.low is None or estimate.high is None:
        return spell(estimate.value)
    return f"{spell(estimate.value)} ({spell(estimate.low)} to {spell(estimate.high)})"


def without_empty_columns(caption: str, rows: Sequence[Mapping[str, object]]) -> Table:
    used = {name for row in rows for name, value in row.items() if value != ""}
    return Table.of(caption, [{name: value for name, value in row.items() if name in used} for row in rows])


def cell_name(cell: Cell) -> str:
    return f"{contestant_name(cell.contestant)}, {cell.condition}"


def contestant_name(contestant: AgentSpec, recorded_effort: str = "") -> str:
    effort = effort_label(contestant.effort, recorded_effort or effort_used(contestant))
    return agent_name(contestant.model, effort, contestant.role)


def agent_name(model: str, effort: str, role: Role) -> str:
    """Offline agents and people are labelled as what they are, so that nobody takes them for models."""
    if role == "person":
        return f"{model} (person)" if effort == "default" else f"{model} / {effort} (person)"
    if is_offline(role):
        return f"{model} ({role})"
    return f"{model} / {effort}" if role == "model" or effort != "default" else model
