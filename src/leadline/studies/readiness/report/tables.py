"""The report's tables of accuracy, gains, questions, answers and the audit."""

from collections.abc import Sequence

from leadline.core.findings import Detail, Table
from leadline.core.results import DOUBTFUL, Result
from leadline.report.cells import spread
from leadline.report.tables import (
    brief,
    cell_text,
    dollars,
    exact,
    mean_text,
    percent,
    points,
    ratio,
    with_interval,
)
from leadline.report.trials import trial_detail
from leadline.sandbox.audit.checking import audit
from leadline.stats import paired
from leadline.stats.intervals import bootstrap_interval
from leadline.studies.readiness.report.view import CellView, Gain, View, right, share
from leadline.studies.readiness.scoring import UNREADABLE

AUDIT_COUNTS = ("calls", "forbidden", "denials")


def accuracy(view: View) -> Table:
    held_out = any(question.held_out for question, _ in view.asked)
    rows = []
    for cell in view.cells:
        summary = cell.summary
        seconds = None if summary.offline else summary.median_seconds
        rows.append(
            [
                *(cell.agent, cell.condition, mean_text(summary)),
                *(percent(share(cell.of_tier(tier))) for tier in view.tiers),
                *([percent(share([each for each in cell.marked if each.case.held_out]))] if held_out else []),
                *(dollars(summary.mean_cost_usd), "n/a" if seconds is None else f"{seconds:.1f}"),
            ]
        )
    parts = [*view.tiers, *(["held out"] if held_out else [])]
    caption = (
        "Accuracy with its 95% interval over questions, and by tier; mean cost and median time per answer."
    )
    return Table(caption, ["agent", "condition", "all", *parts, "cost", "seconds"], rows)


def reliability(view: View) -> Table:
    caption = (
        "The cluster bootstrap interval, which is too narrow near 0% and 100%; the lowest and highest "
        "repeat; and how often any (pass@k) or all (pass^k) of a question's k repeats are right."
    )
    return Table.of(caption, [_reliability_row(cell) for cell in view.cells if cell.marked])


def _reliability_row(cell: CellView) -> dict[str, str | int]:
    results, k = cell.marked, min(map(len, cell.by_case.values()))
    _, marks, groups = cell.paired_with(cell)
    repeats, (any_right, all_right) = spread(results), cell.passes(k)
    varied = repeats and repeats.sd is not None
    return {
        "agent": cell.agent,
        "condition": cell.condition,
        "right": f"{right(results)} of {len(results)}",
        "bootstrap": with_interval(bootstrap_interval(marks, groups)),
        "repeats": f"{100 * repeats.low:.0f}–{100 * repeats.high:.0f}%" if repeats and varied else "n/a",
        "k": k,
        "pass@k": percent(any_right.value if any_right else None),
        "pass^k": percent(all_right.value if all_right else None),
        **{name: sum(result.value(name) == 1 for result in results) for name in ("declined", UNREADABLE)},
    }


def gains(found: Sequence[Gain]) -> Table:
    rows = [
        {
            "agent": gain.before.agent,
            "step": f"{gain.before.condition} → {gain.after.condition}",
            "points gained": points(gain.accuracy),
            "bootstrap": points(paired.paired_bootstrap(*gain.pairs)),
            "p": f"{paired.sign_flip_test(*gain.pairs).p:.2g}",
            "verdict": gain.verdict,
            "cost ratio": ratio(gain.ratio(lambda result: result.cost_usd)),
            "time ratio": ratio(gain.ratio(lambda result: result.seconds)),
            "questions needed": cell_text(_questions_needed(gain)),
        }
        for gain in found
    ]
    caption = (
        "Changes paired by question, with 95% intervals. p and the verdict are from the sign-flip test. "
        "Ratios are geometric means. The last column is how many questions would detect a change of this "
        "size, four times in five."
    )
    notes = dict.fromkeys(filter(None, (paired.discord(gain.verdict, gain.accuracy) for gain in found)))
    return Table.of(" ".join([caption, *notes]), rows)


def _questions_needed(gain: Gain) -> int | None:
    deviation = paired.difference_spread(*gain.pairs)
    if deviation is None or abs(gain.accuracy.value) < 0.005:
        return None
    return paired.questions_needed(gain.accuracy.value, deviation)


def questions(view: View) -> Table:
    rows = [
        [
            *(question.id, question.tier, question.text, exact(reference)),
            str(question.tol) if question.kind == "number" else "",
            *(
                tally([cell for cell in view.subjects if cell.condition == each], question.id)
                for each in view.conditions
            ),
        ]
        for question, reference in view.shown
    ]
    caption = "Each question, and its right answers by condition, over the agents that the summary covers."
    return Table(caption, ["id", "tier", "question", "reference", "within", *view.conditions], rows)


def tally(cells: Sequence[CellView], question: str) -> str:
    results = [result for cell in cells for result in cell.of_question(question)]
    return f"{right(results)}/{len(results)}" if results else "n/a"


def answers(view: View) -> Table:
    agents = {cell.summary.cell.name: cell for cell in view.cells}
    rows = [
        [
            *(trial_code(result), cell.agent, cell.condition, result.trial.repeat),
            *(brief(result.grade.answer), brief(result.case.reference), _verdict(result)),
            dollars(result.cost_usd),
            None if cell.summary.offline or result.seconds is None else round(result.seconds, 1),
        ]
        for result in view.results
        if result.records and not result.case.held_out and (cell := agents[result.cell.name])
    ]
    columns = ["question", "model", "condition", "repeat", "answer", "reference", "mark", "cost", "seconds"]
    caption = (
        "Every answer. Open a question to see its trial: the prompt, each call, the answer and the mark."
    )
    return Table(caption, columns, rows, searchable=True, filters=["question", "model", "condition", "mark"])


def trial_code(result: Result) -> Detail:
    return trial_detail(result, result.case.id)


def _verdict(result: Result) -> str:
    if result.value() is None:
        return "error"
    if result.value():
        return "right"
    if result.value(DOUBTFUL):
        return DOUBTFUL
    return "wrong, " + UNREADABLE if result.value(UNREADABLE) else "wrong"


def audit_counts(cell: CellView) -> dict[str, int | None]:
    """None where an import did not say."""
    counts = [_audited(result) for result in cell.marked]
    return {
        name: sum(each[name] for each in counts) if all(name in each for each in counts) else None
        for name in AUDIT_COUNTS
    }


def _audited(result: Result) -> dict[str, int]:
    record = result.records[0]
    if isinstance(imported := record.environment.get("audit"), dict):
        return {name: count for name, count in imported.items() if isinstance(count, int)}
    found = audit(record.outcome, result.trial.condition)
    return {"calls": found.calls, "forbidden": len(found.forbidden), "denials": found.denials}


def audits(cells: Sequence[CellView], counts: Sequence[dict[str, int | None]]) -> Table:
    rows: list[list[str | int | None]] = []
    for cell, count in zip(cells, counts, strict=True):
        trials = len(cell.marked)
        rows.append([cell.agent, cell.condition, trials, trials - cell.summary.limits, *count.values()])
    columns = ["agent", "condition", "trials", "finished", "tool calls", "forbidden calls", "sandbox denials"]
    caption = "A forbidden call names something outside its condition, whether or not it got it."
    return Table(caption, columns, rows)
