"""The summary, made from the numbers. It stays true when the release does worse, or no better than noise."""

import statistics
from collections.abc import Callable, Iterator, Sequence

from leadline.core.agents import is_offline
from leadline.core.grouping import grouped
from leadline.core.phrases import counted, listed
from leadline.report.declaration import NamedContrast, agent_of, condition_of
from leadline.report.sentences import current_cells, is_superseded
from leadline.results.contrasts import Contrast
from leadline.results.table import ResultsTable
from leadline.studies.readiness.report.view import View, data_of, has_additions

SOURCES = {
    "none": "with no data",
    "raw": "from the providers' raw sources",
    "release": "from the release",
    "documented": "from the documented release",
}


def design(view: View) -> str:
    agents = list(dict.fromkeys(agent_of(cell) for cell in view.subjects))
    repeats = sorted({cell.repeats for cell in view.subjects})
    times = "once" if repeats == [1] else f"{_span(repeats)} times"
    offline = all(is_offline(cell.first.role) for cell in view.subjects)
    has_people = any(cell.first.role == "person" for cell in view.subjects)
    who = counted(
        len(agents), "offline agent" if offline else "participant" if has_people else "agent configuration"
    )
    names = f", {listed(agents)}" if offline or has_people or len(agents) == 1 else ""
    return f"We put {counted(len(view.asked), 'question')} to {who}{names}, {times} each."


def accuracy(view: View) -> str:
    """From each source alone. What a skill or server adds is told apart, unless nothing else was run."""
    shown = [cell for cell in view.subjects if not has_additions(cell)] or current_cells(view.subjects)
    shown.sort(key=lambda cell: list(SOURCES).index(data_of(cell)))
    text = (
        f"Accuracy was {listed(_accuracies(own, source) for source, own in grouped(shown, _source).items())}"
    )
    doubtful = sum(cell.doubts().doubtful for cell in shown)
    return text + (f", with {counted(doubtful, 'doubtful mark')} counted as not right." if doubtful else ".")


def _source(cell: ResultsTable) -> str:
    return SOURCES[data_of(cell)] + (f" in {condition_of(cell)}" if has_additions(cell) else "")


def _accuracies(cells: Sequence[ResultsTable], source: str) -> str:
    text = f"{_span([100 * mean.value for cell in cells if (mean := cell.mean())])}% {source}"
    doubts = [cell.doubts() for cell in cells]
    if not any(each.doubtful for each in doubts):
        return text
    at_best = [100 * each.accuracy_bounds[1] for each in doubts if each.accuracy_bounds]
    return f"{text} ({_span(at_best)}% if the doubtful marks are right)"


def change(gains: Sequence[NamedContrast], cause: str) -> str:
    points = [100 * gain.found.difference.value for gain in gains]
    has_moved = any(map(round, points))
    moved = (
        _moved(points, "raised", "lowered", "accuracy", " points") if has_moved else "left accuracy unchanged"
    )
    text = f"{cause} {moved}"
    if has_moved and len(gains) > 1:
        most = max(gains, key=lambda gain: abs(gain.found.difference.value))
        text += f", most for {most.agent} ({most.found.before:.0%} to {most.found.after:.0%})"
    if len(gains) == 1:
        return f"{text}. {gains[0].found.sentence}"
    these, new = (
        _by_verdict(gains, [gain.found.verdict_text for gain in gains]),
        _by_verdict(gains, [gain.found.verdict_new_cases for gain in gains]),
    )
    return f"{text}. On these questions the verdict is {these}. On new questions it is {new}."


def _by_verdict(gains: Sequence[NamedContrast], verdicts: Sequence[str]) -> str:
    same = grouped(zip(gains, verdicts, strict=True), lambda pair: pair[1])
    if len(same) == 1:
        return f"{verdicts[0]} for each"
    return "; ".join(f"{each} for {listed(gain.agent for gain, _ in own)}" for each, own in same.items())


def cuts(found: Contrast) -> dict[str, float | None]:
    """The shares by which the mean cost and the median time fell, on the questions that both sides have."""

    def cut(column: str, middle: Callable[[list[float]], float]) -> float | None:
        before, after = (side.ended.where(case=set(found.cases)).known(column) for side in found.sides)
        return 1 - middle(after) / middle(before) if before and after and middle(before) else None

    return {"cost_cut": cut("cost_usd", statistics.fmean), "time_cut": cut("seconds", statistics.median)}


def efficiency(gains: Sequence[NamedContrast], cause: str) -> str:
    moves = []
    for name, what in {"cost_cut": "the cost per answer", "time_cut": "the median time"}.items():
        if changes := [-100 * cut for gain in gains if (cut := cuts(gain.found)[name]) is not None]:
            moves.append(_moved(changes, "raised", "cut", what, "%"))
    return f"{cause} {listed(moves)}." if moves else ""


def proposal_sentence(view: View) -> str:
    parts = [design(view), accuracy(view)]
    if gains := view.gains["release"]:
        parts += [change(gains, "Against raw sources, the release"), efficiency(gains, "It")]
    if gains := view.gains["documented"]:
        parts.append(change(gains, "Documentation"))
    return " ".join(filter(None, [*parts, *_gaps(view)]))


def _gaps(view: View) -> Iterator[str]:
    covered = [len(cell.groups) for cell in view.subjects]
    if min(covered) < len(view.asked):
        yield f"Each figure rests on {_span(covered)} of the {len(view.asked)} questions."
    cells = [cell for cell in view.table.cells if not is_superseded(cell)]
    if unscored := sum(len(cell) - len(cell.scored) for cell in cells):
        yield f"These figures leave out {counted(unscored, 'planned trial')} with no score."


def _moved(changes: Sequence[float], up: str, down: str, what: str, unit: str) -> str:
    rounded = [round(each) for each in changes]
    if not any(rounded):
        return f"left {what} unchanged"
    if min(rounded) < 0 < max(rounded):
        return f"changed {what} by between {min(rounded):+}{unit} and {max(rounded):+}{unit}"
    return f"{up if max(rounded) > 0 else down} {what} by {_span([abs(each) for each in rounded])}{unit}"


def _span(values: Sequence[float]) -> str:
    low, high = round(min(values)), round(max(values))
    return str(low) if low == high else f"{low}-{high}"
