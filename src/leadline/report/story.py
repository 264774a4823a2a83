"""A report's first screen: what changed last, and what the current skills add."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from leadline.core.cases import same_value
from leadline.core.cells import DATA, Setting
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Block, Bullets, Findings, Text, TrialLink
from leadline.core.grouping import grouped
from leadline.core.phrases import counted, listed, some
from leadline.report.changes import caveats, change_text, flipped, moves_text, new_cases_text
from leadline.report.confirmations import with_confirmations
from leadline.report.declaration import agent_of, cell_columns, condition_of
from leadline.report.history import history_findings, interest
from leadline.report.sentences import current_cells, standing
from leadline.results.contrasts import Contrast, contrast
from leadline.results.history import History, Transition
from leadline.results.inputs import agent_changes, setting_changes
from leadline.results.table import ResultsTable
from leadline.results.versions import INPUTS, series_name, title

SKILL_SETTINGS = {"skills", "mcp", "versions"}


def story_findings(evaluation: Evaluation, history: History) -> Findings:
    """All that comes before a study's own sections."""
    table = ResultsTable.of(evaluation)
    cells = current_cells(table.cells)
    changes = last_changes(history, cells)
    if not changes:
        result, items = "", list(_against_no_skill(table, cells, history, ""))
    else:
        first = changes[0][0]
        agent = agent_of(first.version.table)
        result = _step_text(history, changes[0], "")
        items = [_cases_text(history, first, cells), *_against_no_skill(table, cells, history, agent)]
        items += (
            [f"{_step_text(history, steps, agent)} ", *_cases_text(history, steps[0], cells)]
            for steps in changes[1:]
        )
    opening: list[Block] = [Bullets(shown)] if (shown := list(filter(any, items))) else []
    lead = with_confirmations(history_findings(history), history.confirmations)
    return replace(lead, result=result, opening=opening)


def last_changes(history: History, cells: Sequence[ResultsTable]) -> list[list[Transition]]:
    """For the release and for each skill, every cell's step to its current version. The latest comes first.

    Within each, the step to tell comes first: a real agent's, a fall before a rise, and then the largest.
    """
    current = {series_name(cell.first): cell for cell in cells}
    last: dict[tuple[str, str], Transition] = {}
    for step in (step for series in history.series for step in series.steps):
        if (cell := current.get(step.version.cell)) and _leads_to(step, cell) and _is_news(step):
            key = step.new.series, step.version.cell
            if key not in last or _is_now(step, cell) or not _is_now(last[key], cell):
                last[key] = step
    now = [step for step in last.values() if _is_now(step, current[step.version.cell])]
    # A skill that has also run on an earlier release was there before this release came.
    tried_before = {step.version.cell for step in now if step.new.series == DATA}

    def lateness(step: Transition) -> tuple[bool, bool]:
        return step in now, step.new.series not in (DATA, INPUTS) and step.version.cell not in tried_before

    def rank(step: Transition) -> tuple[int, bool, tuple[bool, float]]:
        return standing(step.new.role), step not in now, interest(step)

    by_subject = grouped(sorted(last.values(), key=rank), lambda step: step.new.series).values()
    return sorted(
        by_subject, key=lambda steps: (-standing(steps[0].new.role), lateness(steps[0])), reverse=True
    )


def _leads_to(step: Transition, cell: ResultsTable) -> bool:
    """Whether it ends at the cell's version of the thing that changed."""
    subject, header = step.new.series, step.version.table.header
    if subject in (DATA, INPUTS):
        return header.data_hash == cell.header.data_hash and header.factors == cell.header.factors
    return step.version.parts.get(subject) == _labels(cell).get(subject)


def _is_news(step: Transition) -> bool:
    """Many commits change an input, and only one that moved the score is worth the first sentence."""
    if len({side.header.hashes.get("holdout") for side in step.found.sides}) > 1:
        return False  # Scores on two holdouts say nothing of the agent.
    return step.new.series != INPUTS or not same_value(step.found.before, step.found.after)


def _is_now(step: Transition, cell: ResultsTable) -> bool:
    table = step.version.table
    return _labels(table) == _labels(cell) and table.header.data_hash == cell.header.data_hash


def _labels(cell: ResultsTable) -> dict[str, str]:
    return cell.header.factors | cell.header.versions(cell.first.cell)


def _step_text(history: History, steps: Sequence[Transition], told: str) -> str:
    """`told` is the agent that the first sentence was about, or empty for that sentence."""
    step, *others = steps
    old, new, cell = step.old, step.new, step.version.table
    is_on_release = new.series != DATA and cell.header.data_version
    held = f", {'on' if is_on_release else 'with'} {new.held}" if new.held else ""
    parts = [
        f"From {old.title} to {new.version}, {change_text(step.found, history.title, briefly=bool(told))}.",
        f"That is {_who(cell, told)}in the {new.condition} condition{held}.",
        "" if told else new_cases_text(step.found),
        *caveats(history, new),
    ]
    if (first := new.against_first) and first.stands and first.headline != step.found.headline_text:
        parts.append(f"Against the first version it is {first.headline}.")
    if old.coverage != new.coverage:
        parts.append(f"The data can answer {new.answerable} of the cases, against {old.answerable} before.")
    if verdicts := Counter(
        each.found.headline for each in others if standing(each.new.role) == standing(new.role)
    ):
        tally = listed(f"{verdict} for {count}" for verdict, count in verdicts.items())
        rest = counted(verdicts.total(), "other pair")
        verdict = tally if len(verdicts) > 1 else min(verdicts)
        parts.append(f"For {rest} of agent and condition, the verdict is {verdict}.")
    return " ".join(filter(None, parts))


def _who(cell: ResultsTable, told: str) -> str:
    return "" if agent_of(cell) == told else f"{agent_of(cell)} "


def _cases_text(history: History, step: Transition, cells: Sequence[ResultsTable]) -> list[str | TrialLink]:
    """Which cases fell and rose, and what the release did to the references."""
    cell = next(each for each in cells if series_name(each.first) == step.version.cell)
    pieces: list[str | TrialLink] = []
    for verb, cases in flipped(step.found).items():
        link = TrialLink(some(cases), {"case": cases, **cell_columns(cell)})
        pieces += [f"The score {verb} on ", link if _is_now(step, cell) else link.label, ". "]
    if pieces and step.found.headline == "within noise" and not step.found.cannot_vary:
        pieces.append("`leadline confirm` tells whether that is more than noise. ")
    return [*pieces, " ".join(moves_text(history.moves_at(step.new), briefly=True))]


def _against_no_skill(
    table: ResultsTable, cells: Sequence[ResultsTable], history: History, told: str
) -> Iterator[Text]:
    """What each current set of skills and servers adds, for the first agent that has it."""
    seen = set()
    for cell in sorted(cells, key=lambda each: standing(each.first.role)):
        labels = cell.header.short_versions(cell.first.cell)
        if (
            not labels
            or condition_of(cell) in seen
            or not (found := _against_plain(table, cell, history.score))
        ):
            continue
        seen.add(condition_of(cell))
        plain, names = found.sides[0], listed(title(*item) for item in labels.items())
        differing = sorted(
            _other_settings(plain, cell) | {"agent's settings" for _ in agent_changes(plain, cell)}
        )
        kind = "skill" if "skills" in cell.header.settings[cell.first.cell] else "server"
        yield (
            f"From no {kind} to {names}, "
            f"{change_text(found, history.title, briefly=bool(told))}. "
            f"That is {_who(cell, told)}in the {cell.first.base_condition} condition, "
            f"against {condition_of(plain)}."
            + (f" The two also differ in their {listed(differing)}." if differing else "")
        )


def _against_plain(table: ResultsTable, cell: ResultsTable, score: str) -> Contrast | None:
    """Against the agent's nearest condition with no skill or server. It must give the same task and data."""
    plain = [
        each
        for each in table.cells
        if agent_of(each) == agent_of(cell)
        and not each.header.versions(each.first.cell)
        and _other_settings(each, cell) <= Setting.model_fields.keys()
    ]
    plain.sort(key=lambda each: len(_other_settings(each, cell)))
    return next(filter(None, (contrast(each, cell, score) for each in plain)), None)


def _other_settings(one: ResultsTable, other: ResultsTable) -> set[str]:
    return {each.name.split(".")[0] for each in setting_changes(one, other)} - SKILL_SETTINGS
