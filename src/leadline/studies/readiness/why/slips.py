"""Traces wrong answers to their slips, by running SQL that gives them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from leadline.core.results import Result
from leadline.studies.readiness.study import ReadinessStudy


@dataclass(frozen=True)
class Slip:
    """One way to go wrong. The same slip on two questions is equal, so slips group as they are."""

    kind: str
    columns: tuple[str, ...]
    """As `table.column`."""
    sentence: str
    """What happened, with no full stop: "Rows with `samples.qual_ok` false were kept"."""
    advice: str
    """A sentence for a traps file, which holds no reference. Empty where there is nothing to advise."""
    sql: str = field(default="", compare=False)
    """The query that gives the wrong answer. It is as secret as the reference's."""


def find_slips(study: ReadinessStudy, wrong: Sequence[Result]) -> list[tuple[Slip, ...]]:
    """For each result, the one or two slips that give its answer, or none."""
    raise NotImplementedError
