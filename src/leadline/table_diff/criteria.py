"""Scores that are the share of some checks that passed."""

from collections.abc import Iterable
from typing import NamedTuple

from leadline.core.results import Score

FAULTS_SHOWN = 8
QUOTED_CHARACTERS = 60


class Criterion(NamedTuple):
    passed: bool
    fault: str
    """What to say if the check did not pass."""


def share_passed(verdicts: Iterable[Criterion], if_none: str) -> Score:
    """The share that passed, with the faults as its reason. With no verdicts it is not applicable."""
    verdicts = list(verdicts)
    if not verdicts:
        return Score.not_applicable(if_none)
    faults = list(dict.fromkeys(verdict.fault for verdict in verdicts if not verdict.passed))
    if len(faults) > FAULTS_SHOWN:
        faults[FAULTS_SHOWN:] = [f"and {len(faults) - FAULTS_SHOWN} more"]
    return Score.of(sum(verdict.passed for verdict in verdicts) / len(verdicts), "; ".join(faults))


def quoted(value: object) -> str:
    """Something that a model wrote, made short and free of control characters."""
    text = repr(value)
    return text if len(text) <= QUOTED_CHARACTERS else text[:QUOTED_CHARACTERS] + "…"


def printable(line: str) -> str:
    """Spells out control characters, which act on a terminal, and lone surrogates, which cannot be saved."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)
