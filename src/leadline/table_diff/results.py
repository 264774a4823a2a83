"""What a comparison of two tables finds, as data and as plain text."""

from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Literal

from pydantic import Field, JsonValue

from leadline.core.phrases import printable, shortened
from leadline.core.records import Frozen, Json
from leadline.table_diff.values import SHOWN_CHARACTERS

DiagnosisKind = Literal[
    "unreadable_table",
    "missing_column",
    "unreadable_values",
    "null_key",
    "renamed",
    "clock_shift",
    "day_shift",
    "swapped_columns",
    "unit_factor",
    "sign_flip",
    "unit_offset",
    "sentinels",
    "missing_rows",
    "extra_rows",
    "unequal_cells",
    "duplicate_keys",
    "approximate_pairing",
    "within_tolerance",
]
CHARACTERS_BEFORE = 20


class ExampleRow(Frozen):
    """A row's key and the cells at issue, from one table or both."""

    gold: Json | None = None
    candidate: Json | None = None


class Diagnosis(Frozen):
    kind: DiagnosisKind
    message: str
    column: str | None = None
    rows: int = Field(default=0, description="How many rows it touches")
    details: dict[str, JsonValue] = {}
    examples: tuple[ExampleRow, ...] = ()
    repaired: bool = Field(default=False, description="Whether `after_repair` sets this fault aside")


def with_excerpts(diagnoses: Sequence[Diagnosis]) -> tuple[Diagnosis, ...]:
    """Cuts each long text to where it parts from its partner, or else from the likest text in any example."""
    rows = [row for each in diagnoses for example in each.examples for _, row in example if row]

    def excerpt(name: str, text: JsonValue, partner: Json) -> JsonValue:
        if not isinstance(text, str) or len(text) <= SHOWN_CHARACTERS:
            return text
        others = [row.get(name) for row in ([partner] if partner.get(name, text) != text else rows)]
        pairs = ([text, each] for each in others if isinstance(each, str) and each != text)
        start = max(map(len, map(commonprefix, pairs)), default=0) - CHARACTERS_BEFORE
        return shortened("…" + text[start:] if start > CHARACTERS_BEFORE else text, SHOWN_CHARACTERS)

    def cut(row: Json | None, partner: Json | None) -> Json | None:
        return row and {name: excerpt(name, cell, partner or {}) for name, cell in row.items()}

    def both(pair: ExampleRow) -> ExampleRow:
        return ExampleRow(gold=cut(pair.gold, pair.candidate), candidate=cut(pair.candidate, pair.gold))

    return tuple(each.model_copy(update={"examples": tuple(map(both, each.examples))}) for each in diagnoses)


class TableScores(Frozen):
    gold_rows: int
    candidate_rows: int
    matched_rows: int = Field(description="Pairs of rows with the same key")
    unequal_rows: int = Field(description="Matched rows that differ in some cell")
    row_precision: float
    row_recall: float
    row_f1: float
    cell_agreement: dict[str, float | None] = Field(
        description="By column outside the key, over matched rows. None for a column that the gold lacks"
    )
    overall_cell_agreement: float | None = Field(description="None if the gold has only its key")
    filled_agreement: dict[str, float] = Field(
        default={}, description="By column, over the rows in which either table has a value"
    )
    repeated_rows: int = Field(default=0, description="How many more rows repeat a key than in the gold")


class TableComparison(TableScores):
    """The strict scores. Those in `after_repair` only say how much the diagnoses explain."""

    version: Literal[1] = 1
    equal: bool
    key: tuple[str, ...]
    subscores: dict[str, float | None] = Field(description="None where the gold has nothing to score")
    diagnoses: tuple[Diagnosis, ...]
    after_repair: TableScores | None = Field(description="None if nothing was repaired")

    @property
    def unreadable(self) -> str | None:
        """Why the candidate could not be read, if it could not."""
        return next((found.message for found in self.diagnoses if found.kind == "unreadable_table"), None)


def describe(comparison: TableComparison) -> str:
    strict = _figures(comparison)
    is_repaired = any(diagnosis.repaired for diagnosis in comparison.diagnoses)
    repaired = _figures(comparison.after_repair) if comparison.after_repair and is_repaired else {}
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


def _cell(value: JsonValue) -> str:
    """Quotes show what could not be seen without them."""
    text = "null" if value is None else str(value)
    return repr(text) if value in ("", "null") or text != text.strip() else text


def _diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    yield ""
    yield f"{diagnosis.kind}{' (repaired)' if diagnosis.repaired else ''}: {diagnosis.message}"
    rows = [(side, row) for example in diagnosis.examples for side, row in example if row]
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    grid = [[side, *(_cell(row.get(name)) for name in names)] for side, row in rows]
    if grid:
        grid.insert(0, ["", *names])
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        yield from ("  " + "  ".join(map(str.ljust, line, widths)) for line in grid)
