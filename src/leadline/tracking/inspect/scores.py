"""Inspect's scores as numbers, and what Leadline adds to a log. Nothing here imports Inspect."""

import contextlib
import logging
import math
from collections.abc import Iterator
from importlib.util import find_spec
from statistics import fmean
from typing import TYPE_CHECKING, Any

from leadline.core.errors import InputError
from leadline.core.results import Score

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample

log = logging.getLogger(__name__)


METADATA_KEY = "leadline"


def require_inspect() -> None:
    if find_spec("inspect_ai") is None:
        raise InputError("Inspect logs need Inspect AI. Run: pip install 'leadline[inspect]'")


NO_ANSWER = "N"
LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, NO_ANSWER: 0.0}
WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


class ScoreReader:
    def __init__(self, read: "EvalLog") -> None:
        values: dict[str, list[object]] = {}
        for sample in read.samples or ():
            for name, value, _ in _named_values(sample):
                values.setdefault(name, []).append(value)
        self.names = [
            name for name, each in values.items() if any(_number(value) is not None for value in each)
        ]
        for name in values.keys() - self.names:
            log.warning("%s: the score %s is left out, as it is not a number.", read.location, name)
        self._n_is_skipped = {name for name in self.names if _skips_n(read, name, values[name])}
        for name in self._n_is_skipped:
            cause = "as the log's own mean skips it"
            log.info("%s: 'N' is read as not applicable for %s, %s.", read.location, name, cause)

    def scores(self, sample: "EvalSample") -> dict[str, Score]:
        return {
            name: self._score(name, value, given)
            for name, value, given in _named_values(sample)
            if name in self.names
        }

    def _score(self, name: str, value: object, given: Any) -> Score:
        number, reason = _number(value), given.explanation or ""
        if number is None or math.isinf(number):
            return Score.failed(f"{value!r} is not a finite number.")
        if math.isnan(number) or (value == NO_ANSWER and name in self._n_is_skipped):
            is_marked = (given.metadata or {}).get("error") is True
            return Score(
                reason=reason, error=is_marked or given.reason in ("grader_failed", "scoring_failed")
            )
        return Score.of(number, reason)


def _named_values(sample: "EvalSample") -> Iterator[tuple[str, object, Any]]:
    for name, score in (sample.scores or {}).items():
        if isinstance(score.value, dict):
            yield from ((f"{name}.{key}", value, score) for key, value in score.value.items())
        else:
            yield name, score.value, score


def _number(value: object) -> float | None:
    """NaN for unscored, and None for what Inspect would warn of and count as 0."""
    if value is None:
        return math.nan
    if isinstance(value, str) and (known := LETTERS.get(value, WORDS.get(value.lower()))) is not None:
        return known
    if isinstance(value, str | int | float):
        with contextlib.suppress(ValueError, OverflowError):
            return float(value)
    return None


def _skips_n(read: "EvalLog", name: str, values: list[object]) -> bool:
    """Inspect counts "N" as 0, but some tasks mean "not applicable" by it. The log's own mean tells which."""
    reported = [
        each for each in (read.results.scores if read.results else ()) if each.name == name and each.metrics
    ]
    if NO_ANSWER not in values or not reported:
        return False
    mean = next(iter(reported[0].metrics.values())).value
    numbers = (_number(value) for value in values if value != NO_ANSWER)
    others = [number for number in numbers if number is not None and not math.isnan(number)]
    return any(others) and math.isclose(mean, fmean(others)) if others else math.isnan(mean)
