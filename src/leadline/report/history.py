"""A history for people: its table, its figures, and each version's own story."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from leadline.core.cells import DATA, file_name
from leadline.core.findings import Block, Bullets, Collapsed, Figure, Findings, Paragraph, Section, Table
from leadline.core.grouping import grouped
from leadline.core.phrases import counted, some
from leadline.report.changes import flipped, moves_text
from leadline.report.contrasts import change_shown
from leadline.report.figures import Dot, Scale, lines_figure
from leadline.report.numbers import DIGITS, csv_text
from leadline.report.sentences import standing
from leadline.report.tables import (
    agent_name,
    dollars,
    with_doubts,
    with_interval,
    without_empty_columns,
)
from leadline.results.history import RESTORED, History, Point, Series, Transition, VersionStep
from leadline.results.versions import INPUTS
from leadline.stats.efforts import effort_label
from leadline.stats.intervals import Estimate

MOST_LISTED = 8
"""Earlier versions than these lie behind one more click."""
MOST_CASES = 30
NO_VERDICT = ("undecided", "incomplete")
GISTS = {
    "defect": "A defect",
    "corrected": "A correction",
    "grown": "The data grew",
    "undecided": "References moved",
    RESTORED: "Mended",
}
COST = "cost (USD)"


def history_table(history: History) -> Table:
    """Every series, for a terminal."""
    rows = [
        {"version": point.title, "commit": (point.commit or "")[:7]} | _row(history, point)
        for series in history.series
        for point in series.points
    ]
    caption = f"{history.study}: means with 95% intervals. {_verdict_note(history)}"
    return without_empty_columns(caption, rows)


def history_notes(history: History) -> list[str]:
    """What follows that table: what each release did to the references, and the warnings."""
    by_release = grouped(history.moves, lambda each: each.release)
    told = (f"{release}: {text}" for release, moves in by_release.items() for text in moves_text(moves))
    return [*told, *history.warnings]


def history_findings(history: History) -> Findings | None:
    """For a report. It names no commit, so that a pipeline's report is the same once it is committed."""
    if not any(series.points[1:] for series in history.series):
        return None
    blocks = [*history_section(history).blocks, *([Bullets(history.warnings)] if history.warnings else [])]
    numbers: Any = {
        "history": [
            {name: value for name, value in asdict(point).items() if name != "commit"}
            for point in history.points
        ],
        "references": list(map(asdict, history.moves)),
    }
    return Findings("", [Section("History", blocks)], numbers)


def history_section(history: History) -> Section:
    """For the releases and for each skill: a figure, and each version's story, the latest first."""
    steps = {id(step.new): step for series in history.series for step in series.steps}
    subjects = grouped(history.points, lambda point: point.series)
    changing = {series.subject for series in history.series if series.points[1:]} or set(subjects)
    blocks: list[Block] = []
    for subject in (each for each in subjects if each in changing):
        name = f"history-{file_name(subject)}" if blocks else "history"
        by_version = grouped(subjects[subject], lambda point: point.version)
        stories = [
            _story(history, same, [steps[id(each)] for each in same if id(each) in steps])
            for same in reversed(by_version.values())
        ]
        if len(earlier := stories[MOST_LISTED:]) > 1:
            stories[MOST_LISTED:] = [Collapsed(f"{len(earlier)} earlier versions", earlier)]
        blocks += [_figure(history, name, subject, list(by_version)), *stories]
    return Section("History", [*blocks, Paragraph(_verdict_note(history))])


def history_csv(history: History) -> str:
    steps = {name: step for step, name in enumerate(history.names, start=1)}
    rows = [
        {"step": steps[point.title], "version": point.title, "cell": _line(series)}
        | {"score": round(point.value, DIGITS)}
        for series in history.series
        for point in series.points
    ]
    return csv_text(["step", "version", "cell", "score"], rows)


def _story(history: History, same: Sequence[Point], steps: Sequence[Transition]) -> Collapsed:
    """One version: what it did to the references, each cell's score, and the cases that changed."""
    moves = history.moves_at(same[0])
    rows = [_row(history, point) for point in same]
    for row, point in zip(rows, same, strict=True):
        if step := next((each for each in steps if each.new is point), None):
            row |= {"against": step.old.version, "change": change_shown(step.found)}
    blocks: list[Block] = list(map(Paragraph, moves_text(moves)))
    blocks += [Bullets(flips)] if (flips := _flips(steps)) else []
    blocks.append(without_empty_columns("Means and changes, with 95% intervals.", rows))
    return Collapsed(_gist(history, same, steps), blocks)


def _gist(history: History, same: Sequence[Point], steps: Sequence[Transition]) -> str:
    """A version in one line. It tells of a real agent: one that has fallen, or else moved the most.

    The first version tells of the one that the second does.
    """
    point = min(same, key=lambda each: standing(each.role))
    rivals = [each for each in same if standing(each.role) == standing(point.role)]
    if onward := [step for series in history.series for step in series.steps if step.old in rivals]:
        point = min(onward, key=interest).old
    text = _value(history, point)
    if own := [step for step in steps if step.new in rivals]:
        step = min(own, key=interest)
        point, verdict = step.new, step.found.headline_text.partition(" (")[0]
        doubt = ", but may be chance" if point.may_be_chance else ""
        text = f"{_value(history, step.old)} → {_value(history, point)}, {verdict}{doubt}"
    whose = [name(point) for name in (_agent, _condition) if len(set(map(name, rivals))) > 1]
    text += f" ({', '.join(whose)})" if whose else ""
    for decision, moves in grouped(history.moves_at(point), lambda each: each.decision).items():
        causes = [cause for each in moves for cause in each.causes]
        text += f". {GISTS[decision]}{f': {some(causes, 3)}' if causes else ''}" if decision else ""
    return f"{point.title}: {text}"


def interest(step: Transition) -> tuple[bool, float]:
    """A sort key that puts a fall before a rise, and then the largest change first."""
    return step.found.headline != "lower", -abs(step.found.after - step.found.before)


def _condition(point: Point) -> str:
    return f"condition {point.condition}"


def _flips(steps: Sequence[Transition]) -> list[str]:
    """Cells that changed on the same cases share a line."""
    changes = [
        (f"{verb.capitalize()} on {some(cases, MOST_CASES)}", f"{_agent(step.new)} in {step.new.condition}")
        for step in steps
        for verb, cases in flipped(step.found).items()
    ]
    same = grouped(changes, lambda pair: pair[0])
    return [f"{what}, for {some(who for _, who in own)}." for what, own in same.items()]


def _row(history: History, point: Point) -> dict[str, Any]:
    first = point.against_first
    return {
        "agent": _agent(point),
        "condition": point.condition,
        "with": point.held,
        history.title: _value(history, point, interval=True),
        "against": "",
        "change": "",
        "verdict": _verdict(point.against_previous),
        "against the first": "" if first is point.against_previous else _verdict(first),
        "cases": point.cases,
        "answerable": point.answerable if history.coverage_moves else "",
        "cost": dollars(point.cost_usd),
        "replayed": point.replayed or "",
        "spent": dollars(point.spent_usd) if point.replayed else "",
        "also changed": ", ".join(history.also_changed(point)),
    }


def _verdict_note(history: History) -> str:
    about = "new" if history.is_about_new_cases else "these"
    note = f"A verdict is against the version before, and is about {about} cases."
    if any(series.points[2:] for series in history.series):
        note += " Among many verdicts some come by chance: one that stands has allowed for their number."
    return note


def _figure(history: History, name: str, subject: str, versions: Sequence[str]) -> Figure:
    where = {DATA: "release", INPUTS: "commit that changed an input"}.get(subject, f"version of {subject}")
    caption = f"{history.title.capitalize()} at each {where}, with 95% intervals."
    series = [each for each in history.series if each.subject == subject]
    cases = {each: max(point.cases for point in each.points) for each in series}
    most = max(cases.values())
    names = {
        each: _line(each) + f" ({counted(count, 'case')})" * (count < most) for each, count in cases.items()
    }
    own = [(point, names[each]) for each in series for point in each.points]
    own.sort(key=lambda pair: versions.index(pair[0].version))
    is_paid = any(point.cost_usd for point, _ in own)
    dots, changed = [], dict[str, list[str]]()
    for point, line in own:
        dots.append(Dot(history.title, point.version, line, point.mean, hollow=point.verdict in NO_VERDICT))
        if is_paid and point.cost_usd is not None:
            dots.append(Dot(COST, point.version, line, Estimate(point.cost_usd, None, None, point.cases, 0)))
        if others := history.also_changed(point):
            changed.setdefault(point.version, []).extend(others)
    if any(dot.hollow for dot in dots):
        caption += " A hollow mark is a change with no verdict yet."
    if changed:
        caption += " An upright dotted line shows where something else changed too."
    dividers = {version: ", ".join(dict.fromkeys(each)) for version, each in changed.items()}
    scales: dict[str, Scale] = {history.title: "share" if history.is_share else "number", COST: "amount"}
    return lines_figure(name, caption, dots, (subject, ""), scales=scales, dividers=dividers)


def _line(series: Series) -> str:
    """Its cell, and what it holds fixed."""
    first, last = series.points[0], series.points[-1]
    held = " to ".join(dict.fromkeys([first.held, last.held]))
    return ", ".join(filter(None, [_agent(first), first.condition, held]))


def _verdict(step: VersionStep | None) -> str:
    if not step:
        return ""
    return step.headline + {True: ", and it stands", False: ", but may be chance", None: ""}[step.stands]


def _value(history: History, point: Point, *, interval: bool = False) -> str:
    mean = point.mean if interval else replace(point.mean, low=None, high=None)
    text = with_interval(mean, as_percent=history.is_share)
    return with_doubts(text, point.doubtful, point.accuracy_bounds)


def _agent(point: Point) -> str:
    return agent_name(point.model, effort_label(point.effort, point.effort_used), point.role)
