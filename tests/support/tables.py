"""Small tables for tests, and a plain reference for the table scorer."""

import csv
from collections import defaultdict
from itertools import permutations


def write_csv(path, rows, header=None):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, header or list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def reference_counts(gold, candidate, tolerance):
    """Matched rows, equal rows and agreeing cells, by trying every pairing. A row is (key, values)."""
    groups = defaultdict(lambda: ([], []))
    for side, rows in enumerate((gold, candidate)):
        for key, values in rows:
            groups[key][side].append(values)
    matched = equal = cells = 0
    for ours, theirs in groups.values():
        best = max(_counts(pairs, tolerance) for pairs in _pairings(ours, theirs))
        matched, equal, cells = matched + min(len(ours), len(theirs)), equal + best[0], cells + best[1]
    return matched, equal, cells


def _pairings(ours, theirs):
    if len(ours) <= len(theirs):
        return (zip(ours, chosen, strict=True) for chosen in permutations(theirs, len(ours)))
    return (zip(chosen, theirs, strict=True) for chosen in permutations(ours, len(theirs)))


def _counts(pairs, tolerance):
    rows = [[_agree(a, b, tolerance) for a, b in zip(*pair, strict=True)] for pair in pairs]
    return sum(map(all, rows)), sum(map(sum, rows))


def _agree(gold, candidate, tolerance):
    if isinstance(gold, float) and isinstance(candidate, float):
        return abs(gold - candidate) <= tolerance
    return gold == candidate
