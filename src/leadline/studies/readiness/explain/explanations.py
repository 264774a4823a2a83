"""An explanation as data, and as tables for people."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from typing import Any

from pydantic import JsonValue

from leadline.core.findings import Table
from leadline.core.phrases import counted, shortened
from leadline.core.records import Json, Outcome, Step
from leadline.report.reference_moves import where_they_differ
from leadline.report.tables import brief
from leadline.report.trials import arguments_text
from leadline.studies.readiness.explain.changes import ColumnChange, TableChange
from leadline.studies.readiness.explain.reads import Reads

FORMAT = 1
LONGEST_OUTPUT = 2000


@dataclass(frozen=True)
class MovedReference:
    case: str
    before: JsonValue
    after: JsonValue
    causes: Sequence[str]
    """Each is `table.column`, or `table` where rows came or went."""


@dataclass(frozen=True)
class ShownCall:
    tool: str
    arguments: Json
    output: str

    @classmethod
    def of(cls, step: Step | None) -> "ShownCall | None":
        return cls(step.tool, step.arguments, step.text[:LONGEST_OUTPUT]) if step else None


@dataclass(frozen=True)
class Flip:
    """A case whose headline score moved, with the first differing tool call that bears on its question."""

    cell: str
    case: str
    repeat: int
    call: int | None
    """Counted from 1. None if every such call gave the same output."""
    before: ShownCall | None = None
    after: ShownCall | None = None

    @classmethod
    def between(
        cls, cell: str, case: str, repeat: int, before: Outcome, after: Outcome, reads: Reads
    ) -> "Flip":
        """`reads` is what the question's reference reads."""
        old, new = ([step for step in each.transcript if step.kind == "tool"] for each in (before, after))
        for number, was, now in _bearing_pairs(old, new, reads):
            if not (was and now and was.text == now.text):
                return cls(cell, case, repeat, number, ShownCall.of(was), ShownCall.of(now))
        return cls(cell, case, repeat, None)


def _bearing_pairs(
    old: Sequence[Step], new: Sequence[Step], reads: Reads
) -> Iterator[tuple[int, Step | None, Step | None]]:
    """The calls that bear on the question, each with its number and its partner in the other trial.

    A call that both trials made pairs with itself. It also bears on the question if only one of its outputs
    names something that the reference reads, as when a listing has lost a table. Other calls pair in order.
    """
    unpaired, twins = dict(enumerate(old, start=1)), {}
    for number, step in enumerate(new, start=1):
        same = (
            at for at, each in unpaired.items() if (each.tool, each.arguments) == (step.tool, step.arguments)
        )
        if at := next(same, None):
            twins[number] = unpaired.pop(at)
    spare, bearing = [at for at in _reading(old, reads) if at in unpaired], _reading(new, reads)
    for number, step in enumerate(new, start=1):
        if twin := twins.get(number):
            if number in bearing or reads.named_in(twin.text) != reads.named_in(step.text):
                yield number, twin, step
        elif number in bearing:
            yield number, unpaired[spare.pop(0)] if spare else None, step
    yield from ((at, unpaired[at], None) for at in spare)


def _reading(calls: Sequence[Step], reads: Reads) -> list[int]:
    """The numbers of the calls that name a column of the reference, once one of its tables has been named.

    If the reference names no column, a table is enough. If no call qualifies, the last one stands in.
    """
    numbers, has_table = [], False
    for number, step in enumerate(calls, start=1):
        named = reads.named_in("\n".join(map(str, step.arguments.values())))
        has_table = has_table or bool(named & reads.tables)
        if has_table and named & (reads.columns or reads.tables):
            numbers.append(number)
    return numbers or ([len(calls)] if calls else [])


@dataclass(frozen=True)
class Explanation:
    tables: Sequence[TableChange] = ()
    cases: Sequence[MovedReference] = ()
    flips: Sequence[Flip] = ()
    warnings: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    def as_tables(self) -> Iterator[Table]:
        yield changes_table(self.tables)
        moved = [
            [each.case, *where_they_differ(each.before, each.after), ", ".join(each.causes)]
            for each in self.cases
        ]
        caption = "References that moved" + ("" if moved else ": none")
        yield Table(caption, ["case", "before", "after", "causes"], moved)
        if self.flips:
            yield Table.of(
                "Cases that flipped: the first differing output that bears on the question",
                [*map(_row, self.flips)],
            )


def changes_table(tables: Sequence[TableChange]) -> Table:
    rows = [[each.table, *line] for each in tables for line in _described(each)]
    return Table("Tables that changed" + ("" if rows else ": none"), ["table", "change", "such as"], rows)


def cause_in_words(cause: str, tables: Sequence[TableChange]) -> str:
    """What happened to a `table.column`, or to the rows of a `table`."""
    for change in tables:
        for part in change.parts:
            if cause == (change.table if part is None else f"{change.table}.{part}"):
                return "; ".join(text for text, _ in _described(change.only(part)))
    return ""


def _described(change: TableChange) -> Iterator[tuple[str, str]]:
    if change.change != "changed":
        rows = change.rows_added or change.rows_removed
        yield f"{change.change}, with {counted(rows, 'row')}" if rows else change.change, ""
        return
    if change.rows_added:
        copies = f", {change.rows_repeated:,} of them copies" if change.rows_repeated else ""
        yield f"{counted(change.rows_added, 'row')} came{copies}", "".join(change.added_examples[:1])
    if change.rows_removed:
        yield f"{counted(change.rows_removed, 'row')} went", "".join(change.removed_examples[:1])
    yield from ((f"column {name} added", "") for name in change.columns_added)
    yield from ((f"column {name} dropped", "") for name in change.columns_dropped)
    yield from ((f"column {name} retyped", " → ".join(kinds)) for name, kinds in change.retyped.items())
    yield from map(_edited, change.values)


def _edited(change: ColumnChange) -> tuple[str, str]:
    terms = [f"times {change.factor:g}"] if change.factor else []
    terms += [f"{'then ' if terms else ''}by {change.offset:+g}"] if change.offset else []
    by = "".join(f", {term}" for term in terms)
    pairs = ([each.before, each.after] for each in change.examples[:2])
    examples = (" → ".join("NULL" if value is None else value for value in pair) for pair in pairs)
    return f"{change.column} changed in {counted(change.rows, 'row')}{by}", "; ".join(examples)


def _row(flip: Flip) -> dict[str, str]:
    call = flip.after or flip.before
    asked = f"{flip.call}: {call.tool} {arguments_text(call.arguments)}" if call else "none"
    before, after = (each.output if each else "" for each in (flip.before, flip.after))
    alike = next((place for place, (old, new) in enumerate(zip_longest(before, after)) if old != new), 0)
    start = max(0, alike - 25)  # So that the difference is in view.
    outputs = {"before": brief(before[start:]), "after": brief(after[start:])}
    return {"cell": flip.cell, "case": flip.case, "call": shortened(" ".join(asked.split()), 100), **outputs}
