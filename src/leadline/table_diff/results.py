"""What a comparison of two tables finds."""

from typing import Literal

from pydantic import Field, JsonValue

from leadline.core.records import Frozen, Json

DiagnosisKind = Literal[
    "unreadable_table",
    "missing_column",
    "unreadable_values",
    "null_key",
    "renamed",
    "clock_shift",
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
