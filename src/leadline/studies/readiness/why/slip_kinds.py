"""The kinds of slip, with what is said of each and what is advised."""

from collections.abc import Iterable
from dataclasses import dataclass, field

MOST_NAMED = 6
WORDS = {
    "filter_dropped": (
        "The filter on {columns} was left out",
        "Apply each condition on {columns} that is asked.",
    ),
    "flag_ignored": ("Rows with {detail} were kept", "Leave out the rows with {detail}."),
    "code_kept": (
        "The missing-value code in {columns} was taken for a value",
        "In {columns}, {detail} means that the value is missing. Leave those values out.",
    ),
    "filter_added": (
        "Rows were left out by {columns}, which was not asked",
        "Do not filter on {columns} unless the question asks for it.",
    ),
    "zeros_dropped": ("Zeros in {columns} were left out", "A zero in {columns} is a value. Keep those rows."),
    "nulls_dropped": (
        "Rows with no value in {columns} were left out",
        "Keep the rows that have no value in {columns}, unless the question needs that value.",
    ),
    "nulls_counted": (
        "Missing values of {columns} were counted",
        "A missing value of {columns} is neither a zero nor a measurement. Leave it out.",
    ),
    "filter_edge": (
        "The edge of the range of {columns} was misplaced",
        "Check whether each end of a range of {columns} belongs to it.",
    ),
    "filter_changed": (
        "Other values of {columns} were selected",
        "Look at the values of {columns} before you filter on it, and select just those asked for.",
    ),
    "join_lost_rows": (
        "A join on {columns} lost the rows that have no match",
        "When you join on {columns}, keep the rows that have no match.",
    ),
    "join_added_rows": (
        "A join on {columns} multiplied rows, or kept unmatched ones",
        "When you join on {columns}, use the whole key, and check the number of rows afterwards.",
    ),
    "repeats_counted": ("Repeats of {columns} were counted", "Values of {columns} repeat. Count each once."),
    "repeats_dropped": (
        "Repeats of {columns} were dropped",
        "Rows that agree in {columns} are separate records. Keep them all.",
    ),
    "grouping": (
        "Rows were pooled or grouped by {columns} otherwise than asked",
        "Check whether the question wants one figure over all rows, or first one for each {columns}.",
    ),
    "aggregate": (
        "Another statistic of {columns} was taken",
        "Take just the statistic of {columns} that is asked.",
    ),
    "formula": (
        "Another formula was applied to {columns}",
        "Check each term of a formula that uses {columns}.",
    ),
    "other_column": ("{detail} was used in place of {columns}", "Do not take {detail} for {columns}."),
    "other_table": (
        "Table {detail} was read for {columns}, alone or on top of its own",
        "For {columns}, read its own table only, and not {detail}.",
    ),
    "order": (
        "The wrong end or place in the order of {columns} was taken",
        "Check which end of {columns} is asked for, and which place from it.",
    ),
    "unit": (
        "{columns} was given in another unit",
        "Check the unit of {columns}, and give the one asked for.",
    ),
    "sign": (
        "{columns} was given with the other sign",
        "Check the sign of {columns}, and of any difference.",
    ),
    "this_release": ("The data of release {detail} gives this answer, and not the accepted one", ""),
    "other_release": (
        "The answer is that of release {detail}",
        "Compute each answer from the data at hand, as values change between releases.",
    ),
    "mistake": ("{detail}, in {columns}", "Avoid this known mistake in {columns}: {detail}."),
}


@dataclass(frozen=True)
class Slip:
    """One way to go wrong. The same slip on two questions is equal, so slips group as they are."""

    kind: str
    columns: tuple[str, ...]
    """As `table.column`."""
    sentence: str
    """What happened, with no full stop: "Rows with `samples.qual_ok` false were kept"."""
    advice: str
    """A sentence for a traps file, which holds no reference. Empty where there is nothing to advise."""
    sql: str = field(default="", compare=False)
    """The query that gives the wrong answer. It is as secret as the reference's."""


def slip(kind: str, columns: Iterable[object] = (), detail: str = "", also: Iterable[object] = ()) -> Slip:
    """`also` has further columns, which the detail names."""
    names = sorted(set(map(str, columns)))
    listed = " and ".join(f"`{each}`" for each in names[:MOST_NAMED]) or "the result"
    listed += f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else ""
    sentence, advice = (each.format(columns=listed, detail=detail) for each in WORDS[kind])
    return Slip(kind, (*names, *map(str, also)), sentence[:1].upper() + sentence[1:], advice)
