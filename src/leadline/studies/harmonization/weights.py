"""Versioned weights for the composite scores, and the pass marks."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, model_validator

from leadline.core.hashing import hash_json
from leadline.core.records import Frozen
from leadline.core.results import Score

Share = Annotated[float, Field(ge=0, le=1)]
Group = dict[str, Share]


class PassMarks(Frozen):
    output_equivalence: Share
    column_agreement: Share = Field(description="Each column must reach it, so that none hides in the mean")


class Weights(Frozen):
    version: str
    pass_marks: PassMarks
    curator: Group
    output_equivalence: Group
    harmonizer: Group
    end_to_end: Group

    @cached_property
    def digest(self) -> str:
        return hash_json(self.model_dump())

    @model_validator(mode="after")
    def _groups_sum_to_one(self) -> Self:
        for name, group in self:
            if isinstance(group, dict) and not math.isclose(total := sum(group.values()), 1):
                raise ValueError(f"the weights under `{name}` sum to {total:g}; make them sum to 1")
        return self


def composite(weights: Group, scores: Mapping[str, Score]) -> Score:
    """The weighted mean of the scores that apply. The weight of the others is shared out among them."""
    values = {name: scores[name].value for name in weights if name in scores}
    parts = [(weights[name], value) for name, value in values.items() if value is not None]
    total = math.fsum(weight for weight, _ in parts)
    if not total:
        return Score.not_applicable("none of its parts applies")
    left_out = [name for name in weights if values.get(name) is None]
    mean = math.fsum(weight * value for weight, value in parts) / total
    return Score.of(mean, f"without {', '.join(left_out)}" if left_out else "")
