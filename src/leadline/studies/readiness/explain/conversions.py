"""Finds the factor and offset that turn a column's old values into its new ones, rounded or not."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

NOISE = 5e-4
"""The share of the change by which a value may miss, whatever its decimals."""
COARSEST = 0.05
"""Rounding explains a miss only up to this share of the change, and of the new values' range."""
DIGITS = 6


class UnitConversion(NamedTuple):
    """New = old × factor + offset. A term that is not needed is None."""

    factor: float | None = None
    offset: float | None = None


def conversion(old: Values, new: Values) -> UnitConversion:
    """The simplest one that fits every pair of values. The pairs are distinct, and each has changed."""
    if len(old) < 2 or not (np.isfinite(old).all() and np.isfinite(new).all() and np.ptp(old)):
        return UnitConversion()
    # Numbers that lie close together fit both a factor and an offset, and the closer fit is kept.
    spreads = {UnitConversion(offset=_short(np.median(new - old))): _spread(new - old)}
    if old.all() and new.all():
        spreads = {UnitConversion(factor=_short(np.median(new / old))): _spread(new / old)} | spreads
    closest = min(spreads, key=spreads.__getitem__)
    if spreads[closest] <= 2 * NOISE and closest != UnitConversion(factor=1):
        return closest
    return next(_rounded_fits(old, new), UnitConversion())


def _rounded_fits(old: Values, new: Values) -> Iterator[UnitConversion]:
    """Those that miss by no more than rounding does: fewer terms first, then fewer digits."""
    from scipy.optimize import minimize_scalar  # It is slow to load.

    most = COARSEST * min(np.ptp(new), np.median(abs(new - old)))
    # Rounding bounds the worst miss, so that is what each fit makes least.
    ratio = minimize_scalar(lambda each: abs(new - each * old).max(), method="golden").x
    slope = minimize_scalar(lambda each: np.ptp(new - each * old), method="golden").x
    own, inherited = _half_step(new), _half_step(old)
    for estimate, has_offset, terms in ((1.0, True, 1), (ratio, False, 1), (slope, True, 2)):
        if len(np.unique(old)) < terms + 2:  # So few values would fit by chance.
            continue
        # The new values may have been made from the old ones, or from their unrounded source.
        for rounding in (own, own + abs(estimate) * inherited):
            allowed = min(rounding, most) + 1e-12 * abs(new).max()
            for factor in _spellings(estimate):
                rest = new - factor * old
                low, high = rest.max() - allowed, rest.min() + allowed
                for offset in _spellings((low + high) / 2) if has_offset else [0.0]:
                    if low <= offset <= high:
                        yield UnitConversion(None if factor == 1 else factor, offset or None)


def _half_step(values: Values) -> float:
    """How far rounding to their decimals can have moved them."""
    places = (place for place in range(10) if np.allclose(values, values.round(place), rtol=1e-14, atol=0))
    return 0.5 * 10.0 ** -next(places, 10)


def _spread(values: Values) -> float:
    middle = abs(np.median(values))
    return float(np.ptp(values) / middle) if middle else np.inf


def _spellings(number: float) -> list[float]:
    return [_short(number, digits) for digits in range(1, DIGITS + 1)]


def _short(number: float, digits: int = DIGITS) -> float:
    return float(f"{number:.{digits}g}")
