"""Tables and phrases that every study's summary shares."""

import json
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from leadline.core.agents import Role, is_offline
from leadline.core.cases import HELD_OUT
from leadline.core.cells import Cell
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Detail, Table
from leadline.core.phrases import counted, listed, some, uneven_repeats
from leadline.core.results import CORRECT, Result
from leadline.core.trials import AgentSpec
from leadline.stats.efforts import effort_label, effort_used
from leadline.stats.intervals import Estimate
from leadline.stats.summary import CellSummary, is_share, summarize

BRIEF_CHARACTERS = 40
NOTEWORTHY = {
    "ruled_by_model": "marked by a model's ruling",
    "refusals": "refused by the model, and scored as they stand",
    "out_of_tokens": "ran out of tokens in a reply (max_tokens)",
    "replayed": "replayed replies from another release",
    "cut_off": "cut off in mid-reply, so the cost is a lower bound",
    "redone": "redone; the earlier attempts are kept but not scored",
    "clashes": "clash with another clone's result; the one that started first is scored",
}

_summarized: WeakKeyDictionary[Evaluation, list[CellSummary]] = WeakKeyDictionary()


def cell_text(value: str | float | Detail | None) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, Detail):
        return value.label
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


def mean_text(summary: CellSummary, score: str = CORRECT, *, as_percent: bool = True) -> str:
    text = with_interval(summary.scores[score], as_percent=as_percent)
    return with_doubts(text, summary.doubtful, summary.accuracy_bounds) if score == CORRECT else text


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


def cell_name(cell: Cell) -> str:
    return f"{contestant_name(cell.contestant)}, {cell.condition}"


def contestant_name(contestant: AgentSpec, recorded_effort: str = "") -> str:
    effort = effort_label(contestant.effort, recorded_effort or effort_used(contestant))
    return agent_name(contestant.model, effort, contestant.role)


def agent_name(model: str, effort: str, role: Role) -> str:
    """Offline agents are labelled as what they are, so that nobody takes them for models."""
    if is_offline(role):
        return f"{model} ({role})"
    return f"{model} / {effort}" if role == "model" or effort != "default" else model


def summaries(evaluation: Evaluation) -> Sequence[CellSummary]:
    if evaluation not in _summarized:
        _summarized[evaluation] = [summarize(evaluation.study, results) for results in evaluation.cells]
    return _summarized[evaluation]


def summary_table(evaluation: Evaluation) -> Table:
    study = evaluation.study
    factors = "".join(f", {name} {value}" for name, value in study.factors().items())
    shares = {name: is_share(study, evaluation.results, name) for name in study.headline}
    return Table(
        f"{study.config.name}{factors}: means with 95% cluster intervals",
        ["agent", "condition", *study.headline.values(), "scored", "errors", "cost"],
        [
            [
                contestant_name(summary.cell.contestant, summary.effort_used),
                summary.cell.condition,
                *(mean_text(summary, name, as_percent=share) for name, share in shares.items()),
                f"{summary.scored} of {summary.planned}",
                summary.errors,
                dollars(summary.cost_usd),
            ]
            for summary in summaries(evaluation)
        ],
    )


def warnings(evaluation: Evaluation) -> list[str]:
    """What a reader must know before trusting the numbers."""
    cells = summaries(evaluation)
    lines = [
        f"INVALID: {name} failed. {check.reason}"
        for name, check in evaluation.checks.items()
        if not check.passed
    ]
    lines += [
        _incomplete(summary, results)
        for summary, results in zip(cells, evaluation.cells, strict=True)
        if not summary.complete
    ]
    for summary in cells:
        counts = [f"{count} {what}" for name, what in NOTEWORTHY.items() if (count := getattr(summary, name))]
        if counts:
            lines.append(f"{cell_name(summary.cell)}: {'; '.join(counts)}.")
    if doubtful := sum(summary.doubtful for summary in cells):
        lines.append(
            f"Doubtful: {counted(doubtful, 'mark')} could go either way, counted as not right until "
            "ruled on. See `leadline review`."
        )
    if undecided := {each.case.id: each.case for each in evaluation.results if each.case.undecided}:
        ids = some(HELD_OUT if case.held_out else case.id for case in undecided.values())
        lines.append(
            f"Undecided: this release gives another reference for {ids}. Answers are held to the accepted "
            "values until you decide. See `leadline references`."
        )
    for results in evaluation.cells:
        if note := uneven_repeats(result.case.id for result in results):
            lines.append(f"{cell_name(results[0].cell)} {note}")
    if any(summary.scored for summary in cells) and not any(
        name in result.grade.scores for result in evaluation.results for name in evaluation.study.headline
    ):
        names = listed(evaluation.study.headline)
        lines.append(f"No grade has the score {names}. Name your main scores in the study's `headline`.")
    if unsandboxed := sum(summary.unsandboxed for summary in cells):
        lines.append(f"Unsandboxed: {unsandboxed} trials ran with no sandbox.")
    return lines


def _incomplete(summary: CellSummary, results: Sequence[Result]) -> str:
    outdated = sum(result.stages[0].outdated for result in results)
    gaps: Sequence[tuple[int, str]] = [
        (summary.errors, "error" if summary.errors == 1 else "errors"),
        (summary.missing - outdated, "not run"),
        (outdated, "answered by another model under the same id, which redo=outdated buys again"),
        (summary.scorer_errors, "scorer errors"),
        (summary.withheld, "not scored until the replay is whole, as those that end first saw no change"),
    ]
    text = f"Incomplete: {cell_name(summary.cell)}: "
    if (accuracy := summary.scores.get("correct")) and summary.accuracy_bounds:
        low, high = summary.accuracy_bounds
        text += (
            f"{round(sum(each.value() or 0 for each in results))} of {accuracy.n} scored are right, "
            f"which is {100 * low:.0f}-{100 * high:.0f}% of the {summary.planned} planned; "
        )
    return text + ", ".join(f"{count} {what}" for count, what in gaps if count) + "."
