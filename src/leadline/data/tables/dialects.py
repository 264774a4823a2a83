"""The one record of how a file lays out its table, whether it was declared, told by a format or guessed."""

from typing import Any, Literal

from leadline.core.records import Frozen
from leadline.data.notes import Doubt

GUESSED, DECLARED = "a guess", "datapackage.json"
SPACES = " "
"""As a separator, it stands for any run of spaces and tabs."""

FieldType = Literal["string", "integer", "number", "boolean", "date", "datetime", "time"]


class Field(Frozen):
    """What is known of a column beside its cells."""

    type: FieldType | None = None
    unit: str = ""
    description: str = ""
    missing: tuple[str, ...] | None = None
    """In place of the table's codes."""
    decimal: str = "."
    group: str = ""
    format: str = ""
    """Of dates and times, for `strptime`."""
    last_year: int | None = None
    """The latest year that two digits can stand for."""
    is_bare: bool = True
    """False where a number may have a sign or a unit around it, as `$12` and `<0.5` do."""
    scale: float = 1
    true_values: tuple[str, ...] = ("true", "1")
    false_values: tuple[str, ...] = ("false", "0")


class ForeignKey(Frozen):
    columns: tuple[str, ...]
    table: str
    table_columns: tuple[str, ...]


class Dialect(Frozen):
    """Lines count from 1. What is None is still to be found out."""

    source: str = GUESSED
    is_table: bool = False
    """It is declared as one, whatever its suffix."""
    name: str = ""
    """The table's, if it is not named after one file."""
    parts: tuple[str, ...] = ()
    """Every file of a table that lies in several."""
    inline: list[Any] | None = None
    """The rows, as lists or objects, of a table that lies in no file."""
    checksum: str = ""
    encoding: str | None = None
    sheet: str | None = None
    sheet_number: int | None = None
    separator: str | None = None
    quote: str = '"'
    escape: str | None = None
    header_lines: tuple[int, ...] | None = None
    header_join: str = " "
    names: tuple[str, ...] = ()
    """The columns, where the header is not a plain row."""
    first_line: int | None = None
    """Where the data starts, if `names` are given."""
    skipped_lines: frozenset[int] = frozenset()
    comment: str = ""
    """Lines that start so are left out."""
    end: str = ""
    """A row that starts so ends the table."""
    has_labels: bool = False
    """The first cell of each row is the format's own, and not data."""
    missing: tuple[str, ...] = ()
    states_missing: bool = False
    """A schema lists the codes for missing values, so there are no others."""
    fields: dict[str, Field] = {}
    fields_in_order: bool = False
    """The fields are the columns in their order, whatever the header calls them."""
    defaults: tuple[tuple[int | None, str, str], ...] = ()
    """A column's position, name and value for empty cells. With no position, the file lacks the column."""
    description: str = ""
    key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()

    @property
    def is_stated(self) -> bool:
        """Nothing has to be guessed about which rows are data."""
        return self.header_lines is not None or bool(self.names)

    @property
    def changes_cells(self) -> bool:
        fields = self.fields.values()
        return bool(self.missing) or any(each.missing or each.type or each.scale != 1 for each in fields)


class LeftOut(Frozen):
    first: int
    last: int
    what: str

    def __str__(self) -> str:
        lines = f"line {self.first}" if self.first == self.last else f"lines {self.first}-{self.last}"
        return f"{lines}: {self.what}"


class TableReading(Frozen):
    """How a table was read."""

    table: str
    file: str = ""
    rows: int
    types: dict[str, str]
    """DuckDB's, by column."""
    dialect: Dialect
    """Complete, with a field for each column."""
    left_out: tuple[LeftOut, ...] = ()
    doubts: tuple[Doubt, ...] = ()
