"""Reads a rubric file: people's ratings of harmonizer trials."""

import math
import re
from pathlib import Path

from leadline.core.errors import InputError

COLUMNS = ("trial", "rater", "score")
KEY_SHOWN = 12
KEY_START = re.compile(rf"[0-9a-f]{{{KEY_SHOWN},64}}")

Ratings = dict[str, dict[str, float]]
"""The start of a harmonizer trial's key, to rater, to score."""


def read_ratings(path: Path) -> Ratings:
    from leadline.data.tables import read_numbered_rows

    ratings: Ratings = {}
    for line, row in read_numbered_rows(path, COLUMNS).items():
        if lacking := [name for name in COLUMNS if not row.get(name)]:
            raise InputError(
                f"{path}, line {line} has no {lacking[0]}. Give {', '.join(COLUMNS)} in each row."
            )
        if not KEY_START.fullmatch(row["trial"].lower()):
            raise InputError(f"{path}, line {line}: copy the trial from the report's table of datasets.")
        given = ratings.setdefault(row["trial"].lower()[:KEY_SHOWN], {})
        if row["rater"] in given:
            raise InputError(f"{path}, line {line}: {row['rater']} rates this trial twice. Keep one rating.")
        given[row["rater"]] = _number(row["score"], f"{path}, line {line}")
    if not ratings:
        raise InputError(f"{path} has no ratings. Give {', '.join(COLUMNS)} in each row.")
    return ratings


def _number(text: str, where: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"{where}: the score is {text!r}. Write a number, such as 4 or 3.5.")
