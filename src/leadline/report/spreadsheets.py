"""CSV that a spreadsheet can open without running anything in it."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_field, columns))
    writer.writerows([_field(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _field(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    value = value.replace("\r\n", "\n").replace("\r", "\n")
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) and not _PLAIN_NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value
