"""The ceiling of a seeded-defect study. It shows whether the labels can be met at all."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

from leadline.core.agents import Agent, Role
from leadline.core.cases import Input
from leadline.core.records import Json
from leadline.core.running.workspace import Workspace
from leadline.studies.defects.advising import Query, is_for_dates, kind_of, search, success
from leadline.studies.defects.casebook import Expectation
from leadline.studies.defects.registry import MOST_HITS, Standard
from leadline.studies.defects.replies import Kind, Recommendation, Reply


class Oracle(Agent):
    """It is told the outcome and the records to recommend, and must still retrieve and cite them."""

    role: ClassVar[Role] = "ceiling"
    kinds: ClassVar[tuple[str, ...]] = ("defects",)

    def run(self, task: Input, workspace: Workspace) -> str:
        told: Any = task.solution
        if "findings" in told:  # A study with no registry.
            return json.dumps(told)
        if told["status"] != "succeeded":
            return Reply(status=told["status"], reason_code=told["reason_code"]).text()
        return success(
            [
                (hit, Recommendation(id=wanted, hash=hit.hash, kind=_kind(hit.standard)))
                for wanted, name in told["names"].items()
                for hit in search(workspace, Query(name), MOST_HITS) or []
                if hit.standard.id == wanted
            ]
        ).text()


def solution(expect: Expectation, standards: Mapping[str, Standard]) -> Json:
    """The records that the case names, and a permitted one for each wanted kind that those leave out."""
    records = [standards[key] for key in expect.include]
    permitted = [each for each in standards.values() if not each.deprecated and each.id not in expect.exclude]
    for kind in expect.kinds_present:
        if kind not in map(_kind, records):
            records += [each for each in permitted if _kind(each) == kind][:1]
    names: Json = {each.id: each.name for each in records}
    return {"status": expect.status, "reason_code": expect.reason_code, "names": names}


def _kind(standard: Standard) -> Kind:
    return "field_format" if is_for_dates(standard) else kind_of(standard)
