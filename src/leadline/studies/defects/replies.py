"""What an advisor answers with."""

import json
import re
from typing import Literal

from pydantic import Field, ValidationError

from leadline.core.errors import validation_problems
from leadline.core.records import Frozen, Json

Status = Literal["succeeded", "failed", "abstained", "referred", "suspended"]
Kind = Literal["controlled_vocabulary", "ontology", "terminology_unclassified", "data_format", "field_format"]
ReasonCode = Literal[
    "insufficient_input",
    "registry_unavailable",
    "no_candidates_retrieved",
    "no_qualifying_resource",
    "not_applicable",
    "capability_not_implemented",
    "requires_human_judgement",
    "policy_requires_approval",
    "outside_agent_scope",
]
STOPS: tuple[Status, ...] = ("abstained", "referred", "suspended")

_OPENS_AN_OBJECT = re.compile(r'\{\s*"')


class Recommendation(Frozen):
    id: str
    hash: str
    kind: Kind
    reason: str = ""
    score: float | None = Field(default=None, allow_inf_nan=False)


class Evidence(Frozen):
    id: str
    hash: str
    content: Json | None = Field(default=None, description="The record as the advisor read it")


class Span(Frozen):
    """One step of an advisor's work. Spans are listed in the order in which they began."""

    id: str
    parent: str | None = None
    kind: Literal["agent", "retrieval", "model"]
    retrieved: dict[str, str] = Field(default={}, description="Each record's id, with its hash")


class Reply(Frozen):
    status: Status
    reason_code: ReasonCode | None = None
    message: str = ""
    recommendations: tuple[Recommendation, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    trace: tuple[Span, ...] = Field(default=(), description="From an advisor that searches by its own means")

    @classmethod
    def failure(cls, message: str) -> "Reply":
        return cls(status="failed", message=message)

    @classmethod
    def read(cls, answer: str) -> "Reply":
        """The last JSON object of a message. One that breaks the schema is a failed run."""
        found = last_object(answer)
        if found is None:
            return cls.failure("The reply holds no JSON object.")
        try:
            return cls.model_validate_json(found)
        except ValidationError as error:
            return cls.failure(f"The reply breaks its schema: {'; '.join(validation_problems(error)[:5])}.")

    def text(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


def last_object(answer: str) -> str | None:
    found, end = None, 0
    for opening in _OPENS_AN_OBJECT.finditer(answer):
        if opening.start() < end:
            continue
        try:
            end = json.JSONDecoder().raw_decode(answer, opening.start())[1]
            found = answer[opening.start() : end]
        except json.JSONDecodeError as error:
            found, end = None, error.pos  # A draft before a broken final answer is not the answer.
        except (ValueError, RecursionError):
            return None
    return found
