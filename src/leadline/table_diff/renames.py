"""Labels in a key, such as sites, that the candidate spells another way."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from pydantic import JsonValue

from leadline.core.phrases import counted
from leadline.table_diff.alignment import Alignment
from leadline.table_diff.repairs import EXAMPLES, Repair, overwritten
from leadline.table_diff.results import Diagnosis, ExampleRow
from leadline.table_diff.values import Rows, TypedTable, near, row_codes, telling_columns

MOST_LABELS = 10_000
RENAMES_LISTED = 50
CONVINCING_ROWS = 10
PUNCTUATION = re.compile(r"[\W_]+")
LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")

Renames = dict[int, int]
"""A candidate label's code to the code of the gold label that it stands for."""


@dataclass(frozen=True)
class _Renaming:
    renames: Renames
    how: str
    evident: bool
    details: dict[str, JsonValue] = field(default_factory=dict)


@dataclass(frozen=True)
class _Orphans:
    """One table's labels that the other table lacks."""

    table: TypedTable
    codes: Rows
    rows: Rows
    first_rows: dict[int, int]
    labels: dict[int, str]

    @classmethod
    def of(cls, table: TypedTable, name: str, codes: Rows, other: Rows) -> "_Orphans":
        rows = np.flatnonzero(~np.isin(codes, other) & ~table[name].null)
        distinct, first = np.unique(codes[rows], return_index=True)
        first_rows = dict(zip(distinct.tolist(), rows[first].tolist(), strict=True))
        if len(first_rows) > MOST_LABELS:
            first_rows = {}
        labels = {code: str(table.show(name, row)) for code, row in first_rows.items()}
        return cls(table, codes, rows, first_rows, labels)


def renamed_labels(alignment: Alignment) -> Iterator[Repair]:
    gold, candidate = alignment.gold, alignment.candidate
    for name in (name for name in gold.schema.key if gold.schema.columns[name].type != "timestamp"):
        if name in candidate.lacking or not _loses_labels(alignment, name):
            continue
        our_codes, their_codes = row_codes(gold, candidate, [name])
        ours = _Orphans.of(gold, name, our_codes, their_codes)
        theirs = _Orphans.of(candidate, name, their_codes, our_codes)
        if not (ours.labels and theirs.labels):
            continue
        by_spelling = (
            _by_spelling(ours.labels, theirs.labels) if gold.schema.columns[name].type == "text" else ()
        )
        for renaming in chain(by_spelling, _by_content(name, ours, theirs)):
            yield _repair(name, ours, theirs, renaming)


def _loses_labels(alignment: Alignment, name: str) -> bool:
    """A quick look at whether some unmatched gold row has a label that the candidate lacks."""
    ours, theirs = alignment.gold[name][~alignment.paired], alignment.candidate[name]
    tolerance = alignment.gold.schema.tolerance_of(name)
    numbers_kept = near(ours.distinct_numbers, theirs.distinct_numbers, tolerance).all()
    return not numbers_kept or (ours.has_words and not np.isin(ours.words, theirs.words).all())


def _by_spelling(ours: dict[int, str], theirs: dict[int, str]) -> Iterator[_Renaming]:
    def renaming(renames: Renames, how: str, **details: JsonValue) -> _Renaming:
        # One rule that brings back most of the lost labels is no coincidence.
        return _Renaming(renames, how, 2 * len(renames) > len(ours), details)

    if added := _by_affix(ours, theirs):
        (end, affix), renames = added
        yield renaming(renames, f"has the {end} {affix!r}", **{end: affix})
    if dropped := _by_affix(theirs, ours):
        (end, affix), backwards = dropped
        renames = {their: our for our, their in backwards.items()}
        yield renaming(renames, f"lacks the {end} {affix!r}", **{f"gold_{end}": affix})
    plain = {_plain(label): code for code, label in ours.items()}
    renames = {code: plain[_plain(label)] for code, label in theirs.items() if _plain(label) in plain}
    if renames and len(plain) == len(ours):
        yield renaming(renames, "differs in case, punctuation or padding")


def _by_affix(stems: dict[int, str], longer: dict[int, str]) -> tuple[tuple[str, str], Renames] | None:
    """The one prefix or suffix that turns the most stems into the longer labels."""
    codes = {label: code for code, label in stems.items()}
    found: dict[tuple[str, str], Renames] = defaultdict(dict)
    for code, label in longer.items():
        # Site 12 is not site 1 with a suffix.
        for cut in (cut for cut in range(1, len(label)) if not label[cut - 1 : cut + 1].isdigit()):
            if label[cut:] in codes:
                found["prefix", label[:cut]][code] = codes[label[cut:]]
            if label[:cut] in codes:
                found["suffix", label[cut:]][code] = codes[label[:cut]]
    return max(sorted(found.items()), key=lambda item: len(item[1]), default=None)


def _plain(label: str) -> str:
    return PUNCTUATION.sub("", LEADING_ZEROS.sub("", label.casefold().removesuffix(".0")))


def _by_content(name: str, ours: _Orphans, theirs: _Orphans) -> Iterator[_Renaming]:
    """Labels whose rows hold the same measurements: under the same key, or, if that is off too, anywhere."""
    gold, candidate = ours.table.take(ours.rows), theirs.table.take(theirs.rows)
    if not (measured := telling_columns(gold, candidate, gold.measured_columns)):
        return
    rest_of_key = telling_columns(gold, candidate, (other for other in gold.schema.key if other != name))
    for names in ([*measured, *rest_of_key], measured):
        votes = _votes(ours.codes[ours.rows], theirs.codes[theirs.rows], *row_codes(gold, candidate, names))
        if votes:
            renames = dict(pair for pair, _ in reversed(votes.most_common()))
            yield _Renaming(renames, "has other names", evident=votes.total() >= CONVINCING_ROWS)
            return


def _votes(
    our_labels: Rows, their_labels: Rows, our_content: Rows, their_content: Rows
) -> Counter[tuple[int, int]]:
    """The pairs of a candidate's and a gold label that share most of their rows, with how many they share."""
    # A row is evidence of a renamed label only if its other cells are unique in its table.
    ours, theirs = _singles(our_content), _singles(their_content)
    our_sizes, their_sizes = np.bincount(our_labels[ours]), np.bincount(their_labels[theirs])
    _, our_places, their_places = np.intersect1d(
        our_content[ours], their_content[theirs], return_indices=True
    )
    pairs = zip(
        their_labels[theirs[their_places]].tolist(), our_labels[ours[our_places]].tolist(), strict=True
    )
    return Counter(
        {
            (their, our): count
            for (their, our), count in Counter(pairs).items()
            if 2 * count > min(our_sizes[our], their_sizes[their])
        }
    )


def _singles(codes: Rows) -> Rows:
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    return first.compress(counts == 1)


def _repair(name: str, ours: _Orphans, theirs: _Orphans, renaming: _Renaming) -> Repair:
    gold, candidate, renames = ours.table, theirs.table, renaming.renames
    sources = np.full(theirs.codes.max() + 1, -1)
    sources[list(renames)] = [ours.first_rows[code] for code in renames.values()]
    rows = np.flatnonzero(sources[theirs.codes] >= 0)
    renamed = overwritten(candidate[name], rows, gold[name][sources[theirs.codes[rows]]])

    pairs = sorted(renames.items(), key=lambda pair: theirs.labels[pair[0]])
    listed: JsonValue = {theirs.labels[their]: ours.labels[our] for their, our in pairs[:RENAMES_LISTED]}
    their, our = pairs[0]
    diagnosis = Diagnosis(
        kind="renamed",
        column=name,
        rows=len(rows),
        message=f"The candidate's {name} {renaming.how} in {counted(len(renames), 'label')}, such as "
        f"{theirs.labels[their]!r} for {ours.labels[our]!r}.",
        details={**renaming.details, "labels": len(renames), "renames": listed},
        examples=tuple(
            ExampleRow(
                gold=gold.show_row(ours.first_rows[our]),
                candidate=candidate.show_row(theirs.first_rows[their]),
            )
            for their, our in pairs[:EXAMPLES]
        ),
    )
    return Repair(diagnosis, gold, candidate.with_column(name, renamed), renaming.evident)
