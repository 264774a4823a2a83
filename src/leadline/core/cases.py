"""What is asked, and what is kept from the agent."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import Field, JsonValue

from leadline.core.records import Frozen, Json

HELD_OUT = "(held out)"
"""Stands for the id of a case that may not be named."""
NO_ANSWER = "NOT AVAILABLE"
"""The reference of a question that the data cannot answer."""
FLOAT_NOISE = 1e-9
"""Numbers that differ by no more than this share are the same."""


class Input(Frozen):
    """All that an agent is told. It has no field that could hold a reference."""

    prompt: str
    system: str = ""
    data: Json = Field(default={}, description="The same task in structured form, for agents that are code")
    outputs: tuple[str, ...] = Field(default=(), description="Patterns of the workspace files to keep")
    solution: JsonValue = Field(default=None, description="The reference's code, given to a ceiling alone")


class Case(Frozen):
    """One thing to ask, with the reference that its answer is held to. The agent sees only `input`."""

    id: str
    input: Input
    reference: JsonValue
    group: str = Field(description="Cases in one group are one cluster for every interval")
    tags: dict[str, str] = {}
    marking: Json = Field(
        default={}, description="How an answer is held to the reference, such as a tolerance"
    )
    held_out: bool = Field(default=False, description="Reports show it only in totals")
    solution: JsonValue = Field(default=None, description="The code that computes the reference")
    undecided: bool = Field(
        default=False, description="The data under test gives another reference, and nobody has said why"
    )
    follows_release: bool = Field(default=False, description="Its reference rightly differs by release")


class CaseLabels(NamedTuple):
    """What a command can select a case by, besides its id."""

    tags: Mapping[str, str]
    held_out: bool


def same_value(one: object, other: object) -> bool:
    """Whether two references or scores are equal, floating-point noise aside."""
    if isinstance(one, int | float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=FLOAT_NOISE)
    return one == other
