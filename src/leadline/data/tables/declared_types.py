"""The spellings that a column of a declared type may have."""

import re

from leadline.data.sql import literal
from leadline.data.tables.dialects import Field
from leadline.data.tables.spellings import GAPS, MONTH, SIGN, SPELLINGS, Spelling

SQL_TYPES = {"integer": "BIGINT", "number": "DOUBLE", "date": "DATE", "datetime": "TIMESTAMP", "time": "TIME"}
DECLARED_DATES = [
    Spelling(f"dates such as {example}", pattern, f"try_strptime({{}}, {formats})::DATE")
    for example, pattern, formats in (
        ("20241231", r"\d{8}", "'%Y%m%d'"),
        ("2024-12", r"\d{4}[-/]\d\d?", "['%Y-%m', '%Y/%m']"),
        ("2024-Dec", rf"\d{{4}}[- ]{MONTH}", "['%Y-%b', '%Y %b', '%Y-%B', '%Y %B']"),
        ("Dec 2024", rf"{MONTH}[- ]\d{{4}}", "['%b-%Y', '%b %Y', '%B-%Y', '%B %Y']"),
        ("2024", r"\d{4}", "'%Y'"),
    )
]
"""Only a declaration makes these dates. A month or a year stands for its first day."""


def declared_spellings(field: Field) -> list[Spelling]:
    """With no `format`, a date may have any of the usual ones."""
    if field.type == "boolean":
        words = [
            (word.lower(), word in field.true_values) for word in (*field.true_values, *field.false_values)
        ]
        cases = " ".join(f"WHEN {literal(word)} THEN {value}" for word, value in words)
        return [Spelling("true or false", "(?s).*", f"CASE lower({{}}) {cases} END")]
    kind = SQL_TYPES[field.type or ""]
    if field.type in ("integer", "number"):
        return [_number(field, kind)]
    if field.format:
        moment = f"try_strptime({{}}, {literal(field.format)})"
        moment = f"timezone('UTC', {moment})" if "%z" in field.format.lower() else moment
        return [Spelling(f"the format {field.format}", "(?s).*", f"{moment}::{kind}")]
    return [each for each in (*SPELLINGS, *DECLARED_DATES) if field_type(each) == field.type]


def field_type(spelling: Spelling) -> str | None:
    if "number" in spelling.name:
        return "integer" if "BIGINT" in spelling.sql else "number"
    if "INTERVAL" in spelling.sql:
        return None  # A Data Package's durations are those of ISO 8601, so the draft states no type.
    if "TIMESTAMP" in spelling.sql or "::DATE +" in spelling.sql:
        return "datetime"
    return "date" if "DATE" in spelling.sql else "time" if "TIME" in spelling.sql else "boolean"


def _number(field: Field, kind: str) -> Spelling:
    mark, between = re.escape(field.decimal), "".join(map(re.escape, field.group)) + GAPS
    digits = rf"\d[\d{between}]*"
    if kind == "BIGINT":
        pattern = rf"{SIGN}{digits}(?:{mark}0*)?"
    else:
        pattern = rf"{SIGN}(?:(?:{digits}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    text = "{}"
    if not field.is_bare:
        before = rf"[^-+−\d{mark}]*"
        pattern = rf"{SIGN}{before}{pattern}\D*"
        dressed = literal(rf"^([-+−]?){before}(.*\d)\D*$")
        text = rf"regexp_replace({{}}, {dressed}, '\1\2')"
    plain = f"translate({text}, {literal('−' + field.decimal + field.group + GAPS)}, '-.')"
    scaled = f" * '{field.scale!r}'::DOUBLE" if field.scale != 1 else ""
    sql = f"TRY_CAST({plain} AS {kind})"
    # Printed and read again, so that 123 times 0.1 is 12.3.
    sql = f"format('{{:.15g}}', {sql}{scaled})::DOUBLE" if scaled else sql
    return Spelling("whole numbers" if kind == "BIGINT" else "numbers", pattern, sql)
