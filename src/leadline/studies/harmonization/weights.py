"""Versioned weights for the composite scores, and the pass marks."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from leadline.core.hashing import hash_json
from leadline.core.records import Frozen
from leadline.core.results import Score

Share = Annotated[float, Field(ge=0, le=1)]
Group = dict[str, Share]

# The names in data-harmonization-eval's metrics_weights.yaml, each with ours.
ORIGINAL_GROUPS = {
    "skill1_weights": "curator",
    "output_equivalence_submetrics": "output_equivalence",
    "skill2_weights": "harmonizer",
    "end_to_end_weights": "end_to_end",
}
ORIGINAL_PARTS = {
    "decision_accuracy": "decision",
    "file_selection_f1": "file_f1",
    "timeseries_accuracy": "time_series",
    "interval_error": "interval",
    "location_resolution": "location_source",
    "qc_flag_accuracy": "qc_flag",
    "manipulation_detection": "manipulation",
    "exemplar_match_quality": "exemplar_match",
    "deferral_calibration": "deferral",
    "row_alignment_f1": "row_f1",
    "cell_agreement_overall": "cell_agreement",
    "datetime_accuracy": "datetime",
    "coordinate_accuracy": "coordinates",
    "depth_accuracy": "depth",
    "unit_conversion_accuracy": "units",
    "semantic_mapping_f1": "mapping_f1",
    "code_executability": "executability",
    "documentation_completeness": "documentation",
    "ontology_validity": "vocabulary",
    "task_success": "correct",
    "skill1_contribution": "curator_composite",
    "skill2_contribution": "harmonizer_composite",
    "error_propagation": "no_propagation",
}


class PassMarks(Frozen):
    output_equivalence: Share
    column_agreement: Share = Field(default=0.95, description="Of each column's cells that hold a value")
    row_precision: Share = Field(default=0.95, description="Invented and repeated rows count against it")
    row_recall: Share = 0.95
    repeated_rows: int = Field(
        default=0, ge=0, description="How many rows may repeat a key that the gold does not"
    )


class ScoreWeights(Frozen):
    version: str
    pass_marks: PassMarks
    curator: Group
    output_equivalence: Group
    harmonizer: Group
    end_to_end: Group

    @cached_property
    def digest(self) -> str:
        """Marks that are newer than 0.1.0 count only if changed, so that older files keep their hashes."""
        marks = self.pass_marks.model_dump(exclude_defaults=True)
        return hash_json(
            self.model_dump() | {"pass_marks": marks | {"column_agreement": self.pass_marks.column_agreement}}
        )

    @model_validator(mode="before")
    @classmethod
    def _may_be_in_the_original_form(cls, content: Any) -> Any:
        if not (isinstance(content, dict) and "skill1_weights" in content):
            return content
        groups = {
            group: {
                ORIGINAL_PARTS.get(name, name): weight for name, weight in (content.get(key) or {}).items()
            }
            for key, group in ORIGINAL_GROUPS.items()
        }
        mark = (content.get("success_thresholds") or {}).get("output_equivalence_min", 0.95)
        own = {"output_equivalence": mark, **content.get("pass_marks", {})}
        return {"version": content.get("version"), "pass_marks": own, **groups}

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
