"""A comparison of tables as plain text."""

from collections.abc import Iterator

from leadline.table_diff.criteria import printable
from leadline.table_diff.results import Diagnosis, TableComparison, TableScores


def describe(comparison: TableComparison) -> str:
    strict = _figures(comparison)
    repaired = _figures(comparison.after_repair) if comparison.after_repair else {}
    strict |= {
        f"sub-score {name}": _share(score)
        for name, score in comparison.subscores.items()
        if score is not None
    }
    width = max(map(len, strict))
    lines = [
        f"The tables {'are equal' if comparison.equal else 'differ'}. Key: {', '.join(comparison.key)}.",
        "",
        f"{'':{width}}  {'strict':>10}  {'repaired' if repaired else '':>10}",
        *(f"{name:{width}}  {figure:>10}  {repaired.get(name, ''):>10}" for name, figure in strict.items()),
        *(line for diagnosis in comparison.diagnoses for line in _diagnosis(diagnosis)),
    ]
    return "\n".join(printable(line.rstrip()) for line in lines)


def _figures(scores: TableScores) -> dict[str, str]:
    return {
        "gold rows": f"{scores.gold_rows:,}",
        "candidate rows": f"{scores.candidate_rows:,}",
        "matched rows": f"{scores.matched_rows:,}",
        "unequal rows": f"{scores.unequal_rows:,}",
        "row precision": _share(scores.row_precision),
        "row recall": _share(scores.row_recall),
        "row F1": _share(scores.row_f1),
        **{f"cells of {name}": _share(share) for name, share in scores.cell_agreement.items()},
    }


def _share(share: float | None) -> str:
    """Only a perfect score is shown as 1."""
    return "n/a" if share is None else f"{share if share == 1 else min(share, 0.9999):.4f}"


def _diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    yield ""
    yield f"{diagnosis.kind}{' (repaired)' if diagnosis.repaired else ''}: {diagnosis.message}"
    rows = [(side, row) for example in diagnosis.examples for side, row in example if row]
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    grid = [
        [side, *("null" if row.get(name) is None else str(row[name]) for name in names)] for side, row in rows
    ]
    if grid:
        grid.insert(0, ["", *names])
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        yield from ("  " + "  ".join(map(str.ljust, line, widths)) for line in grid)
