"""What a column is for, going by its name, its description and its values."""

import re
from dataclasses import dataclass
from typing import Literal

from leadline.data.sql import NUMERIC, identifier

Role = Literal["measure", "coordinate", "time", "category", "key", "flag", "other"]
"""Only a measure is averaged. A coordinate, such as a depth, says where it was taken."""

CLOCK_TYPE = re.compile(r"DATE|TIME[A-Z_ ]*")
CALENDAR = re.compile(r"year|yr|month|day|quarter|week|hour|minute|date|time|timestamp|doy|julian|decade")
FLAG = re.compile(r"flags?|qual|quality|qc|qa|qf|valid")
NAMING = re.compile(r"id|key|code|idx|record|no|nr|zip|fips|serial|uuid|type|class|status|version")
DESIGN = re.compile(r"site|station|line|transect|plot|block|order|rep|replicate|subject|run|batch|row|column")
"""Words for the parts of a study's design, which are often numbered."""
PLACE = re.compile(r"site|station|line|transect|plot|region|country|county|city")
POSITION = re.compile(r"lat|latitude|lon|long|lng|longitude|easting|northing")
VERTICAL = re.compile(r"(\w )?(depth|elevation|altitude)\w?( \w{1,3})*")
LOGISTICS = re.compile(
    r"ship|vessel|cruise|\w*code|number|order|net|observer|operator|dataset|file|replicate"
)
"""Words for labels that say who took a sample, or with what. Nobody studies those."""
EFFORT = re.compile(r"factor|sampled|sorted|effort|precision|prec|error|uncertainty|sd|se|std|batt\w*")
AMOUNT = re.compile(r"counts?|abundance|density|catch|biomass|cases|deaths|days|visits|total")
UNIT_ENDINGS = {"c": "°C", "degc": "°C", "degf": "°F", "pct": "%", "percent": "%"} | {
    unit.lower(): unit for unit in ("ppm", "ppb", "m", "cm", "mm", "km", "kg", "g", "mg", "kPa", "hPa")
}
RATIO_ENDING = re.compile(r"(?i)[_ ]([mun]?g|kg|ml|[mun]?mol|m3|mm)_(?:per_)?(l|kg|m2|m3|ha|day)$")
BRACKETED = re.compile(r"\s*[(\[]([^()\[\]]+)[)\]](_\d+)?$")
NOT_A_UNIT = re.compile(r"(?i)[\d\s.,:-]+|(?!percent|kelvin|.mol|mbar)[a-z ]{3,}[a-rt-z]|avg|min|max|raw")
"""Brackets also hold an index or a remark. A unit that is spelled out nearly always ends in s."""
MANY_ZEROS = 0.2
"""A measure that is zero this often, and never less, is an amount."""
MOST_CATEGORIES = 60
FEWEST_LEVELS = 20
"""Whole numbers with no unit and fewer levels than this may be codes."""


@dataclass
class SurveyedColumn:
    name: str
    type: str
    unit: str = ""
    description: str = ""
    role: Role = "other"
    filled: int = 0
    distinct: int = 0
    zeros: int = 0
    low: float = 0
    high: float = 0
    is_whole: bool = False
    has_nan: bool = False
    codes: tuple[float, ...] = ()
    """Numbers such as -999 that stand for a missing value."""
    flag: "tuple[SurveyedColumn, str | None] | None" = None
    """A measure's quality flag, and that flag's usual value."""
    per: "SurveyedColumn | None" = None
    """The key for which a measure is taken once, and then repeated on each row."""

    @property
    def sql(self) -> str:
        return identifier(self.name)

    @property
    def words(self) -> list[str]:
        return words_of(BRACKETED.sub("", self.name))

    @property
    def is_number(self) -> bool:
        return bool(NUMERIC.fullmatch(self.type))

    @property
    def is_vertical(self) -> bool:
        return bool(VERTICAL.fullmatch(" ".join(self.words)))

    @property
    def is_amount(self) -> bool:
        """It counts things, so that a zero means that there were none."""
        is_often_none = self.role == "measure" and self.zeros > MANY_ZEROS * self.filled
        return self.low >= 0 and (self.is_called(AMOUNT) or is_often_none)

    @property
    def is_outcome(self) -> bool:
        """It is what was studied, and not a note on how or where."""
        return not (self.is_called(EFFORT) or self.per)

    def is_called(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.words))


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]|ID)", " ", name).lower())


def unit_in(name: str) -> str:
    """The unit that ends a column's name, as in `mass (kg)`, `mass_kg` and `oxygen_mg_l`."""
    if bracketed := BRACKETED.search(name):
        return "" if NOT_A_UNIT.fullmatch(bracketed[1]) else bracketed[1]
    if ratio := RATIO_ENDING.search(name):
        return f"{ratio[1]}/{ratio[2]}"
    *stem, last = words_of(name) or [""]
    # In `S_C`, the last letter is more likely an initial.
    return UNIT_ENDINGS.get(last, "") if stem and len(stem[0] + last) > 3 else ""


def role_of(column: SurveyedColumn, rows: int, is_label: bool) -> Role:
    """`is_label` says that the release uses the column to name things."""
    if CLOCK_TYPE.fullmatch(column.type):
        return "time"
    if not (column.is_number or column.type in ("VARCHAR", "BOOLEAN") or column.type.startswith("ENUM")):
        return "other"
    is_coded = column.distinct < FEWEST_LEVELS and (column.is_whole or not column.is_number)
    if is_coded and (column.is_called(FLAG) or re.match(r"(?i)quality (code|flag)", column.description)):
        return "flag"
    if column.distinct < 2:
        return "other"
    if column.is_number:
        if CALENDAR.fullmatch(column.words[0] if column.words else "") or (
            column.is_whole and column.is_called(CALENDAR) and "per" not in column.words
        ):
            return "time"
        if column.is_called(POSITION) or column.is_vertical:
            return "coordinate"
        if not is_label and _is_quantity(column):
            return "measure"
    return "category" if column.distinct <= min(MOST_CATEGORIES, rows / 3) else "key"


def _is_quantity(column: SurveyedColumn) -> bool:
    """When in doubt it is not: a lost question costs less than the mean of a code."""
    if column.is_called(NAMING) and column.is_whole:
        return False
    if column.unit or column.is_amount:
        return True
    if column.is_called(DESIGN) and (column.is_whole or len(column.words) == 1):
        return False
    if not column.is_whole:
        return True
    is_dense = column.distinct > 0.9 * max(column.filled, column.high - column.low)
    has_fixed_width = column.low >= 10_000 and column.high < 2 * column.low
    return column.distinct >= FEWEST_LEVELS and not (is_dense or has_fixed_width)
