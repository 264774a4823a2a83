"""The type of each column of text, decided from all its rows. A column in doubt stays text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.notes import Lines, doubt, note
from leadline.data.sql import literal
from leadline.data.tables.declared_types import SQL_TYPES, declared_spellings, field_type
from leadline.data.tables.dialects import Dialect, Field, FieldType
from leadline.data.tables.spellings import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    GROUPED_POINT,
    LAST_YEAR,
    LOCAL_SPELLINGS,
    MISSING,
    PADDED,
    SPELLINGS,
    Spelling,
)
from leadline.data.text import open_bytes

MISSING_LIST = ", ".join(map(literal, sorted(MISSING)))
LEADING_ZERO = re.compile(r"-?0\d+([.,]\d+)?")
DIGITS = re.compile(r"\d+")
BOUND = re.compile(r"[<>≤≥~] ?[-.\d]")
DRESSED_NUMBER = re.compile(
    r"-?[$€£] ?[-\d.,]+|[-\d.,]+(\s?[%$€£]|\s[^\s\d]{1,5})"
    r"|\([\d.,]+\)|'[-\d.,]+|=\".*\"|-?\d{1,3}( \d{3})+([.,]\d+)?"
)
SHORT_DATE = re.compile(r"\d\d[-.]\d\d[-.]\d\d( [\d:]+)?")
DAY_NUMBER = re.compile(r"[1-5]\d{4}(\.\d+)?")
ID_NAME = re.compile(
    r"(^|[\W_])(id|code|tag|key|label|no|number|version|well|sample|station|site|plot)s?$", re.IGNORECASE
)
WELL = re.compile(r"\d+[eE]\d+")
NUMBER_MARKS = {GROUPED_POINT: {"group": ","}, DECIMAL_COMMA: {"decimal": ",", "group": "."}}
POINTS: Lines = {"type": "number", "decimalChar": ".", "groupChar": ","}
COMMAS: Lines = {"type": "number", "decimalChar": ",", "groupChar": "."}
TEXT: Lines = {"type": "string"}
DAY_ORDERS = ("dmY", "mdY", "Ymd", "dmy", "mdy", "ymd")
SAMPLE_SIZE = 100


class Conversion(NamedTuple):
    sql: str
    field: Field
    """With the type and the spelling that were found."""


def conversions(
    connection: DuckDBPyConnection, table: str, names: Mapping[str, str], where: object, dialect: Dialect
) -> list[Conversion]:
    """How to convert each column of `table`. `names` gives each its name in the file."""
    columns = _columns(connection, table, names, where, dialect)
    marks = _decimal_marks(columns)
    return [column.conversion(marks, dialect.separator == ";") for column in columns]


def respelled_columns(
    connection: DuckDBPyConnection, table: str, names: Mapping[str, str], where: object, dialect: Dialect
) -> list[str]:
    """SQL in which every column stays text, but `0,5` becomes `0.5` and `31.12.2024` becomes `2024-12-31`."""
    columns = _columns(connection, table, names, where, dialect)
    marks = _decimal_marks(columns)
    return [
        f"coalesce(({column.conversion(marks, dialect.separator == ';').sql})::VARCHAR, {column.sql})"
        if column.field.type or any(spelling in LOCAL_SPELLINGS for spelling in column.fits)
        else column.sql
        for column in columns
    ]


def _columns(
    connection: DuckDBPyConnection, table: str, names: Mapping[str, str], where: object, dialect: Dialect
) -> list["_Column"]:
    return [
        _Column(connection, table, sql, name, where, dialect.fields.get(name, Field()))
        for sql, name in names.items()
    ]


def _decimal_marks(columns: list["_Column"]) -> set[str]:
    settled = {column.fits[0] for column in columns if len(column.fits) == 1}
    return {"," if spelling is DECIMAL_COMMA else "." for spelling in settled if spelling.family == "number"}


class _Column:
    def __init__(
        self, connection: DuckDBPyConnection, table: str, sql: str, name: str, where: object, field: Field
    ) -> None:
        self.connection, self.table, self.sql, self.name = connection, table, sql, name
        self.where, self.place = where, f"{where}: column '{name}'"
        self.values = f"(SELECT DISTINCT {sql} AS v FROM {table} WHERE {_is_present(sql)})"
        # The sample only rules spellings out, to save a pass over all rows for each.
        first = f"SELECT {sql} AS v FROM {table} WHERE {_is_present(sql)} LIMIT {SAMPLE_SIZE}"
        self.sample: list[str] = self.scalar(f"SELECT list(DISTINCT v ORDER BY v) FROM ({first})") or []
        self.field = field
        if field.type:
            self.fits = [] if field.type == "string" else self.fitting_spellings(declared_spellings(field))
        else:
            self.fits = self.fitting_spellings(SPELLINGS) if self.sample else []

    def scalar(self, query: str) -> Any:
        return self.connection.execute(query).fetchall()[0][0]

    def example(self, condition: str) -> str:
        """The least value `v` that meets a condition, or ""."""
        # A WHERE would be pushed below DISTINCT, and run on every row.
        wanted = f"CASE WHEN {condition} THEN CASE WHEN {_is_present('v')} THEN v END END"
        distinct = f"SELECT DISTINCT {self.sql} AS v FROM {self.table}"
        return str(self.scalar(f"SELECT coalesce(min({wanted}), '') FROM ({distinct})"))

    def fitting_spellings(self, spellings: Sequence[Spelling]) -> list[Spelling]:
        """The first spelling that fits every row, and a rival if one fits too but reads a row otherwise."""
        witnesses = list(self.sample)

        def fits(spelling: Spelling) -> bool:
            if not all(map(spelling.matches, witnesses)):
                return False
            if misfit := self.example(spelling.misfit("v")):
                witnesses.insert(0, misfit)
            return not misfit

        first = next(filter(fits, spellings), None)
        if first is None:
            return []
        rival = next(filter(fits, first.rivals_among(spellings)), None)
        return [first, rival] if rival and self.disagreement(first, rival) else [first]

    def nearest(self, spellings: Sequence[Spelling]) -> Spelling:
        return max(spellings, key=lambda spelling: sum(map(spelling.matches, self.sample)))

    def disagreement(self, one: Spelling, other: Spelling) -> str:
        return self.example(f"{one.convert('v')} <> {other.convert('v')}")

    def conversion(self, marks: set[str], semicolons: bool) -> Conversion:
        if self.field.type:
            return self.declared()
        spelling = self.settled(marks, semicolons) if self.fits else self.padded()
        if spelling and spelling.family == "number" and self.are_ids(spelling):
            spelling = None
        elif not spelling and not self.sample:
            is_nan = self.scalar(f"SELECT bool_and(lower({self.sql}) = 'nan') FROM {self.table}")
            if is_nan:
                return Conversion("NULL::DOUBLE", self.found(type="number"))
            return Conversion(self.sql, self.field)
        elif not spelling and (cause := self.why_ambiguous() if self.fits else self.why_not_typed()):
            note("columns that stay text", f"{self.place} stays text{cause}.")
        if not spelling and (others := self.typed_readings()):
            self.doubt("is read as text, which sorts letter by letter", TEXT, *others)
        return self.converted(spelling) if spelling else Conversion(self.sql, self.found(type="string"))

    def doubt(self, words: str, as_read: Lines, *others: Lines) -> None:
        """Each reading is what the column's field would declare."""
        chosen, *rest = ({"schema": {"fields": [{"name": self.name, **each}]}} for each in (as_read, *others))
        doubt(f"{self.place} {words}.", *rest, as_read=chosen, column=self.name)

    def typed_readings(self) -> list[Lines]:
        """The declarations that would make this text numbers or dates, if most of it looks so."""
        if self.fits and self.fits[0].family == "number":
            return [POINTS, COMMAS] if len(self.fits) > 1 else []
        if all(map(DIGITS.fullmatch, self.sample)) and len(set(map(len, self.sample))) == 1:
            return []  # Codes of one length sort as their numbers do.
        found: list[tuple[int, Lines, Spelling]] = []
        for keys, field in self.candidates():
            for spelling in declared_spellings(field):
                fitting = [value for value in self.sample if spelling.matches(value)]
                count = self.count_converted(spelling, fitting) if fitting else 0
                found += [(count, keys, spelling)] if 2 * count >= len(self.sample) else []
        most, readings = max((count for count, _, _ in found), default=0), list[Lines]()
        for _, keys, spelling in (each for each in found if each[0] == most):
            if keys["type"] == "number" and readings:
                continue  # The plainest way to read them as numbers is enough.
            odd = self.scalar(f"SELECT list(v ORDER BY v) FROM {self.values} WHERE {spelling.misfit('v')}")
            reading = keys | ({"missingValues": ["", *odd]} if odd else {})
            if reading not in readings and len(odd or ()) <= SAMPLE_SIZE:
                readings.append(reading)
        return readings

    def candidates(self) -> Iterator[tuple[Lines, Field]]:
        """Declarations to try, each with the field that it makes."""
        shapes = {re.sub(r"\d+", "0", value) for value in self.sample}
        is_dressed = any(map(DRESSED_NUMBER.fullmatch, self.sample)) or any(map(BOUND.match, self.sample))
        for keys in (POINTS, COMMAS) if not any(shape.startswith("0.0.0") for shape in shapes) else ():
            field = Field(type="number", decimal=keys["decimalChar"], group=keys["groupChar"])
            yield keys, field
            if is_dressed:
                yield keys | {"bareNumber": False}, field.model_copy(update={"is_bare": False})
        # `%Y` would also take two digits, for a year of the first century.
        has_years = any(re.search(r"\d{4}", value) for value in self.sample)
        forms = {form for shape in shapes for form in _date_formats(shape) if ("%Y" in form) == has_years}
        for form in sorted(forms):
            kind: FieldType = "datetime" if "%H" in form else "date"
            yield {"type": kind, "format": form}, Field(type=kind, format=form)
        if any(re.search("[A-Za-z]{3}", shape) and shape.count("0") > 1 for shape in shapes):
            yield {"type": "date"}, Field(type="date")

    def count_converted(self, spelling: Spelling, values: Sequence[str]) -> int:
        listed = f"(SELECT unnest([{', '.join(map(literal, values))}]) AS v)"
        return int(self.scalar(f"SELECT count({spelling.convert('v')}) FROM {listed}"))

    def declared(self) -> Conversion:
        if self.field.type == "string":
            return Conversion(self.sql, self.field)
        if len(self.fits) == 1:
            self.doubt_century(self.fits[0])
            return Conversion(self.sql_of(self.fits[0]), self.field)
        if self.fits:
            cause = self.why_ambiguous()
        else:
            nearest = self.nearest(declared_spellings(self.field))
            cause = f": '{self.example(nearest.misfit('v'))[:60]}' does not fit among {nearest.name}"
        raise InputError(
            f"{self.place} is declared as {self.field.type}, but cannot be read so{cause}. In its "
            "datapackage.json, give the field's `missingValues`, `format`, `decimalChar` or `groupChar`."
        )

    def settled(self, marks: set[str], semicolons: bool) -> Spelling | None:
        """`1.234` and `1,234` have two readings each. The file's other decimal marks can settle which."""
        first = self.fits[0]
        if self.fits == [DECIMAL_COMMA] and not semicolons:
            note("values interpreted", f"{self.place} is read with decimal commas.")
        if len(self.fits) == 1 or (first.family == "number" and marks == {"."}):
            return first
        if first is DECIMAL_POINT and not marks and not semicolons:
            return first
        if first is GROUPED_POINT and marks == {","}:
            return DECIMAL_COMMA
        if first is GROUPED_POINT and semicolons and not marks:
            self.doubt("is read with decimal commas, which may lie between thousands", COMMAS, POINTS)
            return DECIMAL_COMMA
        if first is DECIMAL_POINT and (not marks or (not semicolons and "." in marks)):
            self.doubt("is read with decimal points, which may lie between thousands", POINTS, COMMAS)
            return first
        # `12,400` beside `950` has a separator of thousands: with three decimals, 950 would be `950,000`.
        if (
            first is GROUPED_POINT
            and not marks
            and self.example("v LIKE '%,__0'")
            and self.example("v NOT LIKE '%,%' AND v <> '0'")
        ):
            note("values interpreted", f"{self.place} {first.remark}.")
            return first
        return None

    def padded(self) -> Spelling | None:
        if not (self.sample and all(map(PADDED[-1].matches, self.sample))):
            return None
        fits = self.fitting_spellings(PADDED)
        is_signed = fits and self.example(r"regexp_matches(v, '^[-+−]0\d')")
        if is_signed:
            note("values interpreted", f"{self.place} has signed numbers with leading zeros.")
        return fits[0] if is_signed else None

    def are_ids(self, spelling: Spelling) -> bool:
        """Whether numbers would merge ids that the file tells apart, such as the wells `1E3` and `10E2`."""
        is_named, has_wells = ID_NAME.search(self.name), all(map(WELL.fullmatch, self.sample))
        if not (is_named or has_wells or self.is_quoted()):
            return False
        alike = f"GROUP BY {spelling.convert('v')} HAVING count(*) > 1"
        merged = f"SELECT [min(v), max(v)] AS pair FROM {self.values} {alike}"
        pair = self.scalar(f"SELECT min(pair) FROM ({merged})")
        if not pair or not (has_wells or (is_named and len(pair[0]) >= 16)):
            lost = pair[1] if pair else is_named and self.example(r"regexp_full_match(v, '\d+\.\d+0')")
            if lost:
                as_read = COMMAS if spelling is DECIMAL_COMMA else POINTS
                self.doubt(f"is read as numbers, but '{lost}' may be an id", as_read, TEXT)
            return False
        both = f"'{pair[0]}' and '{pair[1]}'"
        note("columns that stay text", f"{self.place} stays text, as {both} would be one number.")
        return True

    def is_quoted(self) -> bool:
        """Whether the file puts its decimals in quotes, as programs do with text."""
        decimals = [f'"{value}"'.encode() for value in self.sample[:5] if "." in value and "," not in value]
        if not decimals or not isinstance(self.where, Path):
            return False
        with open_bytes(self.where) as file:
            start = file.read(limits.MEGABYTE)
        return all(each in start for each in decimals)

    def doubt_century(self, spelling: Spelling) -> None:
        if spelling.has_short_year and not self.field.last_year:
            kind = self.field.type or field_type(spelling)
            readings = ({"type": kind, "lastYear": year} for year in (LAST_YEAR, 1999, 2099))
            self.doubt(f"has two-digit years, which are read as {LAST_YEAR - 99} to {LAST_YEAR}", *readings)
            self.field = self.field.model_copy(update={"last_year": LAST_YEAR})

    def converted(self, spelling: Spelling) -> Conversion:
        if spelling.remark:
            note("values interpreted", f"{self.place} {spelling.remark}.")
        if re.search("(?i)date|day|time", self.name) and all(map(DAY_NUMBER.fullmatch, self.sample)):
            days = f"{self.place} stays numbers, which may be a spreadsheet's dates. Write 2024-12-31."
            note("values interpreted", days)
        self.doubt_century(spelling)
        marks = NUMBER_MARKS.get(spelling, {})
        if spelling.family == "date" and (day := re.fullmatch(r"\d+([-/.])\d+\1\d{4}", self.sample[0])):
            shape = f"regexp_full_match(v, '\\d+[{day[1]}]\\d+[{day[1]}]\\d+')"
            order = ["%d", "%m", "%Y"] if spelling.is_european else ["%m", "%d", "%Y"]
            marks = {} if self.example(f"NOT {shape}") else {"format": day[1].join(order)}
        return Conversion(self.sql_of(spelling), self.found(type=field_type(spelling), **marks))

    def sql_of(self, spelling: Spelling) -> str:
        value, last = spelling.convert(self.sql), self.field.last_year
        if last and (spelling.has_short_year or "%y" in self.field.format):
            moved = f"{value} + to_years((100 * floor(({last} - year({value})) / 100))::INTEGER)"
            value = f"({moved})::{SQL_TYPES[self.field.type or field_type(spelling) or '']}"
        return f"CASE WHEN {_is_present(self.sql)} THEN {value} END"

    def found(self, **facts: str | None) -> Field:
        return self.field.model_copy(update=facts)

    def why_ambiguous(self) -> str:
        one, other = self.fits
        cure = "dates as 2024-12-31" if one.family == "date" else "numbers as 1234.5"
        key = "format" if one.family == "date" else "groupChar` or `decimalChar"
        value = self.disagreement(one, other)
        return (
            f": '{value}' is ambiguous between {one.name} and {other.name}. Write {cure}, or "
            f"declare its `{key}`"
        )

    def why_not_typed(self) -> str | None:
        """For a column that looks like numbers or dates, a value that prevents it."""
        if all(map(SHORT_DATE.fullmatch, self.sample)):
            return f", as the year in '{self.sample[0]}' is ambiguous. Write dates as 2024-12-31"
        nearest = self.nearest(SPELLINGS)
        others = [value for value in self.sample if not nearest.matches(value)]
        is_near = all(LEADING_ZERO.fullmatch(value) or DRESSED_NUMBER.fullmatch(value) for value in others)
        if not is_near and len(others) > len(self.sample) / 2:
            return None
        misfit = others[0] if others else self.example(nearest.misfit("v"))
        if LEADING_ZERO.fullmatch(misfit):
            return f", to keep the leading zero of '{misfit}'"
        if DRESSED_NUMBER.fullmatch(misfit):
            return f", as '{misfit}' is not a bare number"
        return f", as '{misfit[:60]}' does not fit among {nearest.name}"


def _date_formats(shape: str) -> list[str]:
    """For `strptime`. In `shape`, each run of digits is written as 0."""
    if month := re.fullmatch(r"[A-Za-z]{3}([A-Za-z]*)([- ])0", shape):
        return [f"%{'B' if month[1] else 'b'}{month[2]}%Y"]
    if shape in ("0/0", "0-0"):
        return [f"%m{shape[1]}%Y"]
    if not (day := re.fullmatch(r"0([-/.])0\1(?:0)(?:([ T])0:0(:0)?)?", shape)):
        return []
    clock = f"{day[2]}%H:%M{':%S' if day[3] else ''}" if day[2] else ""
    return [day[1].join(f"%{letter}" for letter in order) + clock for order in DAY_ORDERS]


def _is_present(text: str) -> str:
    return f"({text} BETWEEN '0' AND ':' OR lower({text}) NOT IN ({MISSING_LIST}))"
