"""The summary, made from the numbers. It stays true when the release does worse, or no better than noise."""

import statistics
from collections.abc import Iterator, Sequence

from leadline.core.phrases import counted, listed
from leadline.studies.readiness.report.view import Gain, View

SOURCES = {
    "none": "with no data",
    "raw": "from the providers' raw sources",
    "release": "from the release",
    "documented": "from the documented release",
}


def design(view: View) -> str:
    agents = list(dict.fromkeys(cell.agent for cell in view.subjects))
    repeats = sorted({max(result.trial.repeat for result in cell.marked) for cell in view.subjects})
    times = "once" if repeats == [1] else f"{_span(repeats)} times"
    offline = all(cell.summary.offline for cell in view.subjects)
    who = counted(len(agents), "offline agent" if offline else "agent configuration")
    names = f", {listed(agents)}" if offline or len(agents) == 1 else ""
    return f"We put {counted(len(view.asked), 'question')} to {who}{names}, {times} each."


def accuracy(view: View) -> str:
    shares = {
        source: [100 * (cell.accuracy or 0) for cell in view.subjects if cell.data == data]
        for data, source in SOURCES.items()
    }
    text = f"Accuracy was {listed(f'{_span(each)}% {source}' for source, each in shares.items() if each)}"
    doubtful = sum(cell.summary.doubtful for cell in view.subjects)
    return text + (f", with {counted(doubtful, 'doubtful mark')} counted as not right." if doubtful else ".")


def change(gains: Sequence[Gain], cause: str) -> str:
    points = [100 * gain.accuracy.value for gain in gains]
    if not any(map(round, points)):
        return f"{cause} left accuracy unchanged."
    text = f"{cause} {_moved(points, 'raised', 'lowered', 'accuracy', ' points')}"
    if len(gains) > 1:
        most = max(gains, key=lambda gain: abs(gain.accuracy.value))
        before, after = statistics.fmean(most.pairs.before), statistics.fmean(most.pairs.after)
        text += f", most for {most.before.agent} ({before:.0%} to {after:.0%})"
    clear = [gain for gain in gains if gain.verdict in ("higher", "lower")]
    if all(gain.verdict == "too few clusters" for gain in gains):
        return f"{text}; there are too few clusters of questions to tell that from noise."
    if any(gain.verdict == "undecided" for gain in gains):
        return f"{text}; whether that is beyond noise depends on the doubtful marks."
    if not clear:
        return f"{text}; with this many questions, that is within noise."
    if len(clear) == len(gains):
        return f"{text}; that is beyond noise, by the sign-flip test."
    named = listed(f"{gain.before.agent} ({100 * gain.accuracy.value:+.0f})" for gain in clear)
    return f"{text}; that is beyond noise for {named}, and within it for the rest."


def efficiency(gains: Sequence[Gain], cause: str) -> str:
    cuts = {
        "the cost per answer": [100 * gain.cost_cut for gain in gains if gain.cost_cut is not None],
        "the median time": [100 * gain.time_cut for gain in gains if gain.time_cut is not None],
    }
    moves = [
        _moved([-cut for cut in each], "raised", "cut", what, "%") for what, each in cuts.items() if each
    ]
    return f"{cause} {listed(moves)}." if moves else ""


def proposal_sentence(view: View) -> str:
    parts = [design(view), accuracy(view)]
    if gains := view.gains("raw", "release"):
        parts += [change(gains, "Against raw sources, the release"), efficiency(gains, "It")]
    if gains := view.gains("release", "documented"):
        parts.append(change(gains, "Documentation"))
    return " ".join(filter(None, [*parts, *_gaps(view)]))


def _gaps(view: View) -> Iterator[str]:
    covered = [len(cell.questions) for cell in view.subjects]
    if min(covered) < len(view.asked):
        yield f"Each figure rests on {_span(covered)} of the {len(view.asked)} questions."
    cells = [cell.summary for cell in view.cells if not cell.superseded]
    if unscored := sum(cell.planned - cell.scored for cell in cells):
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
