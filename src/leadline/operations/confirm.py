"""One `leadline confirm`: buys fresh pairs of trials for the cases on which two sides seem to differ."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from pathlib import Path

from leadline.core.cells import Cell
from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation
from leadline.core.grouping import grouped
from leadline.core.phrases import counted
from leadline.core.plans import look_up
from leadline.core.results import CORRECT
from leadline.core.running.budget import Ledger
from leadline.core.storage.project import Project
from leadline.operations.compare import WORKSPACE, request_in, varied_groups
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection, select
from leadline.operations.evidence import PairedEvidence, Side, paired
from leadline.operations.running import Display, cap_reached, no_display, run_missing, spending
from leadline.results.comparisons import Comparison
from leadline.results.confirmations import Confirmed
from leadline.results.table import ResultsTable
from leadline.stats.confirming import ERROR_RATE, next_pairs

# The default bound on trials. The command usually stops by itself long before.
TRIALS_A_CASE = 12
LOWEST_BOUND = 200

Draw = tuple[Side, str, int]
"""A trial to buy: its side, case and repeat."""


def confirm(
    before: str,
    after: str,
    *overrides: str,
    project: Path | str = ".",
    max_usd: float | None = None,
    max_trials: int | None = None,
    display: Display = no_display,
) -> Confirmed:
    """Name the cases that really changed, by buying fresh trials only where the sides seem to differ.

    Args:
        before, after: Each a selection such as `release=v1`, or `workspace`.
        overrides: They apply to both.
        max_usd: The same as the override `max_usd=`. Without it or LEADLINE_MAX_USD, nothing is spent.
        max_trials: The most that this call runs. By default 12 for each case, and at least 200.
        display: Shows the progress.

    Raises:
        InputError: The input is bad, the sides have no cells to pair, or a trial would cost money unasked.
    """
    found, shared = Project.find(project), Request.parse(overrides, max_usd)
    own = [request_in(side, Path(project)) for side in (before, after)]
    for side, request in zip((before, after), own, strict=True):
        if not request.overrides and side != WORKSPACE:
            raise InputError(
                f"confirm runs trials on both sides, so '{side}' must be a selection such as release=v1."
            )
    requests = [shared.updated(each) for each in own]
    if unusable := [key for key in ("replay", "redo", "shards") if any(each.get(key) for each in requests)]:
        raise InputError(f"{unusable[0]}= does not go with confirm, whose trials are fresh and bought once.")
    old, new = (_with_stored_cells(found, each) for each in requests)
    with spending(found, shared) as ledger:
        return confirm_selections(
            old, new, ledger, display, varied=varied_groups(*own), max_trials=max_trials
        )


def confirm_selections(
    before: Selection,
    after: Selection,
    ledger: Ledger,
    display: Display = no_display,
    *,
    varied: Collection[str] = (),
    max_trials: int | None = None,
    error_rate: float = ERROR_RATE,
    falls_only: bool = False,
) -> Confirmed:
    """`confirm` under a caller's ledger.

    Args:
        varied: The labels that the sides differ in. Cells are paired on the others.
        error_rate: At most 5%. A smaller one asks for more evidence.
        falls_only: Buy nothing for a case that seems mended.
    """
    if max_trials is not None and max_trials < 0:
        raise InputError(f"The bound on trials is {max_trials}. Give 0 or more.")
    if before.study.config.name != after.study.config.name:
        raise InputError("confirm takes two sides of one study.")
    pairs, notes = _paired(before, after, varied)
    if max_trials is None:
        max_trials = max(LOWEST_BOUND, TRIALS_A_CASE * sum(len(each.cases) for each in pairs))
    buyer = _Buyer((before, after), ledger, display, max_trials)
    # A round may have few trials, and starting the sandboxes again would cost more than they do.
    with closing(before.study.sandbox), closing(after.study.sandbox):
        if buyer.buy([draws for each in pairs for draws in _first_repeats(each)]):
            pairs, notes = _paired(before, after, varied)
        _require_marks(pairs)
        varying = [each for each in pairs if each.needs_trials]
        for each in varying:
            each.add_suspects(ERROR_RATE / len(varying))
        while True:
            pairs = [PairedEvidence(each.before, each.after, error_rate, falls_only) for each in pairs]
            queues = [_next_pairs(each) for each in pairs if each.needs_trials]
            if not buyer.buy(list(filter(None, chain(*zip_longest(*queues))))):
                break
    found = [each.confirmation() for each in pairs]
    return Confirmed(found, buyer.ran, ledger.spend().usd, list(_gaps(pairs)), [*notes, *buyer.notes])


@dataclass
class _Buyer:
    """Runs trials under the cap and the bound. One that fails waits for the next command."""

    selections: Sequence[Selection]
    ledger: Ledger
    display: Display
    bound: int
    ran: int = 0
    notes: dict[str, None] = field(default_factory=dict)
    _tried: set[str] = field(default_factory=set)

    def buy(self, groups: Sequence[Sequence[Draw]]) -> bool:
        """Run as many whole groups as fit, and return whether there were any."""
        draws: dict[str, Draw] = {}
        for group in groups:
            results = [(draw, draw[0].result(*draw[1:])) for draw in group]
            due = {each.trial.key: draw for draw, each in results if not each.complete}
            if due.keys() & self._tried or not all(self._can_run(side) for side, *_ in due.values()):
                continue
            if self.ran + len(draws) + len(due.keys() - draws.keys()) > self.bound:
                self.notes[f"It stopped at its bound of {counted(self.bound, 'trial')}. Run it again."] = None
                break
            draws |= due
        if not draws:
            return False
        self._tried |= draws.keys()
        earlier = [side.result(case, repeat).records for side, case, repeat in draws.values()]
        run_missing(list(self._narrowed(list(draws.values()))), self.ledger, self.display, keep_sandbox=True)
        later = [side.result(case, repeat).records for side, case, repeat in draws.values()]
        self.ran += sum(old != new for old, new in zip(earlier, later, strict=True))
        if self.ledger.needed_usd:
            self.notes[cap_reached(self.ledger.max_usd, self.ledger.needed_usd)] = None
        return True

    def _narrowed(self, draws: Sequence[Draw]) -> Iterator[Selection]:
        for side, own in grouped(draws, lambda draw: draw[0]).items():
            selection, cell = self._configured(side)
            assert cell, "only a configured agent's trials are drawn"
            # A stored trial or two tell the runner what the others are likely to cost.
            known = [(each.case.id, each.trial.repeat) for each in side.table.scored.results[:3]]
            places = (*((case, repeat) for _, case, repeat in own), *known)
            # Its note in the store asks only for first repeats, so the others count in no run.
            firsts = tuple(case for _, case, repeat in own if repeat == 1)
            cell = replace(cell, repeats=1, cases=firsts, draws=places)
            options = selection.options.model_copy(update={"replay": None, "redo": None})
            yield replace(selection, cells=[cell], options=options)

    def _can_run(self, side: Side) -> bool:
        if self._configured(side)[1] is None:
            self.notes[f"{side.cell.name} cannot be run, as conf/ has no such agent and condition."] = None
            return False
        return not self.ledger.needed_usd

    def _configured(self, side: Side) -> tuple[Selection, Cell | None]:
        """The side's cell with its agent, which a cell from the store lacks."""
        found = [
            (selection, cell)
            for selection in self.selections
            for cell in selection.cells
            if selection.study is side.study
            and (cell.contestant.identity, cell.setting) == (side.cell.contestant.identity, side.cell.setting)
        ]
        return found[0] if found else (self.selections[0], None)


def _with_stored_cells(project: Project, request: Request) -> Selection:
    """The selection, with an agent for each stored cell that the study's file does not list."""
    selection = select(project, request)
    for cell in (results[0].cell for results in selection.stored().cells):
        if cell.fingerprint not in {each.fingerprint for each in selection.cells}:
            with suppress(InputError):  # It was imported, or its file has gone.
                named = select(project, request.choosing(**cell.labels)).cells
                selection.cells += [each for each in named if each.fingerprint == cell.fingerprint]
    return selection


def _paired(
    before: Selection, after: Selection, varied: Collection[str]
) -> tuple[list[PairedEvidence], list[str]]:
    """The pairs of cells that have trials on a side, or all if nothing was run, and notes on the others."""
    old, new = map(_with_unrun_cells, (before, after))
    pairs = paired(Comparison(ResultsTable.of(old), ResultsTable.of(new), varied), old, new)
    ran = [
        {result.cell.name: result.cell for result in each.results if result.records} for each in (old, new)
    ]
    if any(ran):
        pairs = [each for each in pairs if each.before.cell.name in ran[0] or each.after.cell.name in ran[1]]
    partners = {side.cell.name for each in pairs for side in (each.before, each.after)}
    notes = [
        f"Only one side has {name}. Add {_choosing(cell, varied)} to run it on the other."
        for name, cell in (ran[0] | ran[1]).items()
        if name not in partners
    ]
    if not pairs:
        raise InputError(" ".join(["The two sides have no cells to pair.", *notes]))
    return pairs, notes


def _choosing(cell: Cell, varied: Collection[str]) -> str:
    """The overrides that select it on both sides."""
    skipped = {"study", *varied}
    return " ".join(f"{key}={value}" for key, value in cell.labels.items() if key not in skipped)


def _with_unrun_cells(selection: Selection) -> Evaluation:
    stored = selection.stored()
    names = {result.cell.name for result in stored.results}
    unrun = [replace(cell, repeats=1) for cell in selection.cells if cell.name not in names]
    planned = (result for cell in unrun for result in look_up(selection.study, cell))
    return Evaluation(selection.study, [*stored.results, *planned])


def _first_repeats(evidence: PairedEvidence) -> Iterator[list[Draw]]:
    for case in evidence.cases:
        yield [(side, case, 1) for side in (evidence.before, evidence.after) if case not in side.marks]


def _next_pairs(evidence: PairedEvidence) -> Iterator[list[Draw]]:
    """A pair that was begun comes first, so that none is ever skipped."""
    findings = evidence.findings
    numbers = {each.suspect.case: iter(evidence.repeats[each.pairs :]) for each in findings}
    for case in next_pairs(findings):
        if repeat := next(numbers[case], None):
            yield [(side, case, repeat) for side in (evidence.before, evidence.after)]


def _require_marks(pairs: Sequence[PairedEvidence]) -> None:
    sides = [side for each in pairs for side in (each.before, each.after)]
    if any(side.table.scored for side in sides) and not any(side.marks for side in sides):
        raise InputError(f"confirm judges the score `{CORRECT}`, and no trial of these cells has it.")


def _gaps(pairs: Sequence[PairedEvidence]) -> Iterator[str]:
    for each in pairs:
        for name, side in (("before", each.before), ("after", each.after)):
            if unscored := len(set(each.cases) - side.table.scored_on(CORRECT).groups.keys()):
                lacking = f"{side.cell.name} has no scored trial of {counted(unscored, 'case')}"
                errors = [one.error for one in side.table.where(status="error", held_out=False).results]
                yield f"On the {name} side, {lacking}." + (f" The first error: {errors[0]}" if errors else "")
            for check in side.table.header.failed_checks:
                yield f"The {name} side is INVALID: {check} failed."
