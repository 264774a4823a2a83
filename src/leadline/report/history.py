"""A history for people: its table, its figure, and the section that leads a report."""

from dataclasses import asdict

from leadline.core.agents import is_offline
from leadline.core.findings import Block, Bullets, Figure, Findings, Paragraph, Section, Table
from leadline.core.grouping import grouped
from leadline.core.phrases import counted
from leadline.report.figures import Dot, Scale, lines_figure
from leadline.report.numbers import csv_text
from leadline.report.tables import agent_name, dollars, with_doubts, with_interval
from leadline.results.history import History, Point, VersionStep
from leadline.stats.efforts import effort_label
from leadline.stats.intervals import Estimate

DIGITS = 6
MOST_SENTENCES = 4
NO_VERDICT = ("undecided", "incomplete")
COST = "cost (USD)"


def history_table(history: History, *, commits: bool = True) -> Table:
    has_replays = any(point.replayed for point in history.points)
    is_long = any(len(series) > 2 for series in _series(history).values())
    coverage_moves = any(len({each.coverage for each in series}) > 1 for series in _series(history).values())
    rows = [
        {
            "version": point.version,
            **({"commit": (point.commit or "")[:7]} if commits else {}),
            "agent": _agent(point),
            "condition": point.condition,
            history.title: _value(history, point, interval=True),
            "cases": point.cases,
            **({"answerable": point.answerable} if coverage_moves else {}),
            "cost": dollars(point.cost_usd),
            **({"replayed": point.replayed, "spent": dollars(point.spent_usd)} if has_replays else {}),
            "verdict": _verdict(point.against_previous),
            **({"against the first": _verdict(point.against_first)} if is_long else {}),
            "also changed": ", ".join(point.changed),
        }
        for series in _series(history).values()
        for point in series
    ]
    caption = (
        f"{history.study}: means with 95% intervals. A verdict is against the row above, and is about "
        f"{'new' if history.is_about_new_cases else 'these'} cases."
    )
    if is_long:
        caption += " Among many verdicts some come by chance: one that stands has allowed for their number."
    return Table.of(caption, rows)


def history_figure(history: History) -> Figure:
    caption = (
        f"{history.title.capitalize()} at each version, with 95% intervals. A hollow mark is a change "
        "with no verdict yet, and a dotted line shows where something else changed too."
    )
    is_paid = any(point.cost_usd for point in history.points)
    dots, dividers = [], {}
    for version in history.names:
        points = [point for point in history.points if point.version == version]
        for point in points:
            name, mean = _name(point), Estimate(point.value, point.low, point.high, point.cases, 0)
            dots.append(Dot(history.title, version, name, mean, hollow=point.verdict in NO_VERDICT))
            if is_paid and point.cost_usd is not None:
                dots.append(Dot(COST, version, name, Estimate(point.cost_usd, None, None, point.cases, 0)))
        if changed := dict.fromkeys(name for point in points for name in point.changed):
            dividers[version] = ", ".join(changed)
    scales: dict[str, Scale] = {history.title: "share" if history.is_share else "number", COST: "amount"}
    return lines_figure("history", caption, dots, ("", ""), scales=scales, dividers=dividers)


def history_findings(history: History) -> Findings | None:
    """What leads a report. It names no commit, so that a report is the same once it is committed."""
    if all(len(series) < 2 for series in _series(history).values()):
        return None
    steps = [(series[-2], series[-1]) for series in _series(history).values() if len(series) > 1]
    steps.sort(key=lambda step: (is_offline(step[1].role), -abs(step[1].value - step[0].value)))
    told = [*steps[:1], *((old, new) for old, new in steps[1:MOST_SENTENCES] if old.value != new.value)]
    sentences = [
        f"From {old.version} to {new.version}, {history.title} for "
        f"{_agent(new)} in the {new.condition} condition went from "
        f"{_value(history, old)} to {_value(history, new)} on "
        f"{counted(new.cases, 'case')}: {_verdict(new.against_previous) or 'not comparable'}."
        + _since_first(new)
        + _coverage_change(old, new)
        for old, new in told
    ]
    blocks: list[Block] = [Paragraph(" ".join(sentences), quote=True)] if sentences else []
    blocks += [history_figure(history), history_table(history, commits=False)]
    blocks += [Bullets(history.warnings)] if history.warnings else []
    points = [
        {name: value for name, value in asdict(point).items() if name != "commit"} for point in history.points
    ]
    return Findings("", [Section("History", blocks)], {"history": list(points)})


def history_csv(history: History) -> str:
    rows = [
        {"step": history.names.index(point.version) + 1, "version": point.version, "cell": name}
        | {"score": round(point.value, DIGITS)}
        for name, series in _series(history).items()
        for point in series
    ]
    return csv_text(["step", "version", "cell", "score"], rows)


def _verdict(step: VersionStep | None) -> str:
    if not step:
        return ""
    return step.headline + {True: ", and it stands", False: ", but may be chance", None: ""}[step.stands]


def _since_first(point: Point) -> str:
    """A slow drift shows in no single step."""
    first, last = point.against_first, point.against_previous
    if first and last and first.stands and first.headline != last.headline:
        return f" Against the first version it is {first.headline}."
    return ""


def _coverage_change(old: Point, new: Point) -> str:
    if old.coverage == new.coverage:
        return ""
    return f" The data can answer {new.answerable} of them, against {old.answerable} before."


def _series(history: History) -> dict[str, list[Point]]:
    return grouped(history.points, _name)


def _name(point: Point) -> str:
    return f"{_agent(point)}, {point.condition}"


def _value(history: History, point: Point, *, interval: bool = False) -> str:
    low, high = (point.low, point.high) if interval else (None, None)
    text = with_interval(Estimate(point.value, low, high, point.cases, 0), as_percent=history.is_share)
    return with_doubts(text, point.doubtful, point.accuracy_bounds)


def _agent(point: Point) -> str:
    return agent_name(point.model, effort_label(point.effort, point.effort_used), point.role)
