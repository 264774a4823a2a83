"""Reads a rubric file: people's ratings of harmonizer trials."""

import re
from pathlib import Path

from pydantic import FiniteFloat

from leadline.core.errors import InputError
from leadline.core.records import Frozen
from leadline.data.tables.sheets import load_sheet

KEY_SHOWN = 12
KEY_START = re.compile(rf"[0-9a-f]{{{KEY_SHOWN},64}}")

Ratings = dict[str, dict[str, float]]
"""The start of a harmonizer trial's key, to rater, to score."""


class _Rating(Frozen):
    trial: str
    rater: str
    score: FiniteFloat


def read_ratings(path: Path) -> Ratings:
    ratings: Ratings = {}
    for line, row in load_sheet(path, _Rating, numbers=["score"]).items():
        if not KEY_START.fullmatch(row.trial.lower()):
            raise InputError(f"{path}, line {line}: copy the trial from the report's list of trials.")
        given = ratings.setdefault(row.trial.lower()[:KEY_SHOWN], {})
        if row.rater in given:
            raise InputError(f"{path}, line {line}: {row.rater} rates this trial twice. Keep one rating.")
        given[row.rater] = row.score
    return ratings
