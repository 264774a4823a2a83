"""Does a standards advisor recommend the right standards for a damaged profile, and stop when it should?"""

import json
import logging
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from pydantic import Field

from leadline.agents.http_service import is_service
from leadline.core.cases import Case, Input
from leadline.core.cells import Cell, Setting
from leadline.core.conditions import Condition
from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError, validated
from leadline.core.hashing import hash_json, hash_source
from leadline.core.records import Frozen, Json
from leadline.core.results import CORRECT, Grade, Result
from leadline.core.trials import AgentSpec, Trial
from leadline.data.text import read_json, read_text
from leadline.data.yaml_files import load_yaml
from leadline.studies.conditions import make_condition
from leadline.studies.defects import scoring
from leadline.studies.defects.baselines import solution
from leadline.studies.defects.casebook import AdvisorCase, CaseFile, Expectation, SeededStudy
from leadline.studies.defects.conductor import (
    LintedReply,
    Refusal,
    Supervised,
    Variables,
    input_refusal,
    verdict,
)
from leadline.studies.defects.config import StandardsConfig, StandardsSetting
from leadline.studies.defects.profiles import SCHEMA_CLASS, Profile
from leadline.studies.defects.registry import Registry, SearchRegistry
from leadline.studies.defects.replies import Kind, ReasonCode, Reply

log = logging.getLogger(__name__)


class Policy(Frozen):
    profile_id: str = ""
    version: str = ""
    description: str = ""
    agents: dict[str, str] = Field(description="Each agent's name, with its class of action")
    actions_requiring_approval: tuple[str, ...] = ()

    def refusal(self, agent: str, action_class: str) -> Reply | None:
        if agent not in self.agents:
            return Reply.failure(
                f"The policy does not list {agent}. Add `{agent}: {action_class}` to its agents."
            )
        if self.agents[agent] != action_class:
            return Reply.failure(f"The policy lets {agent} {self.agents[agent]}, and not {action_class}.")
        if action_class in self.actions_requiring_approval:
            message = f"The policy asks for a person's approval to {action_class}."
            return Reply(status="referred", reason_code="policy_requires_approval", message=message)
        return None


SYSTEM = f"""\
You advise on data standards. Given a dataset's profile, recommend the terminologies and formats that fit it,
from the registry alone. Recommend no deprecated record, and nothing that the profile gives no ground for.
Abstain if the profile says too little, the registry cannot be searched, or nothing in it fits.

Search with the search_registry tool. If you have a shell in its place, read /data/registry/snapshot.jsonl and
hashes.json, and add what you read to your answer as
"trace": [{{"id": "1", "kind": "retrieval", "retrieved": {{"<id>": "<hash>"}}}}].

End with one JSON object, in one of these forms:
{{"status": "succeeded",
 "recommendations": [{{"id": "<fairsharing_id>", "hash": "<its hash>", "kind": "<kind>", "reason": "<why>"}}],
 "evidence": [{{"id": "<fairsharing_id>", "hash": "<its hash>"}}]}}
{{"status": "abstained", "reason_code": "<code>", "message": "<why>"}}

Cite only records that you retrieved, and list each of them under evidence.
Kinds: {", ".join(get_args(Kind))}. A field_format is for the values of a field, such as dates.
Codes: {", ".join(get_args(ReasonCode))}."""


def task_for(profile: Json) -> Input:
    shown = json.dumps(profile, indent=2, ensure_ascii=False)
    return Input(
        system=SYSTEM, prompt=f"Which standards fit this dataset?\n\n{shown}", data={"profile": profile}
    )


REFUSED = "refused"
"""The stage of a trial that the policy gate or the input check ended."""


class StandardsStudy(SeededStudy[AdvisorCase]):
    config: StandardsConfig
    config_type: type[Any] = StandardsConfig
    setting_type: type[Any] = StandardsSetting
    case_file_type = CaseFile[AdvisorCase]
    headline = {name: name for name in scoring.NAMES}
    aliases = {CORRECT: "outcome_matches"}
    findings_target = "leadline.studies.defects.report.advisor_findings"

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.project.path(self.config.snapshot))

    @cached_property
    def _policy(self) -> Policy:
        return load_yaml(self.project.path(self.config.policy), Policy)

    @cached_property
    def _variables(self) -> Variables:
        return Variables.matching(self.config.environment)

    def _read_base(self, path: Path) -> Json:
        profile = read_json(path)
        if not isinstance(profile, dict):
            raise InputError(f"{path} must hold one JSON object, with keys such as title and fields.")
        profile = {"schema_class": SCHEMA_CLASS, **profile}
        validated(Profile, profile, path)
        return dict(profile)

    def _expectation_problems(self, case: AdvisorCase) -> Iterator[str]:
        for named in (*case.expect.include, *case.expect.exclude):
            if named not in self.registry.standards:
                yield f"{named} is not in the registry snapshot. Check the id."
            elif named in case.expect.include and self.registry.standards[named].deprecated:
                yield f"{named} is deprecated, and so always wrong. Take it out of `include`."

    def _case(self, case: AdvisorCase, base: Json) -> Case:
        return Case(
            id=case.id,
            input=task_for(self._broken(case, base)),
            reference=case.expect.model_dump(mode="json", exclude_defaults=True),
            group=case.base,
            tags={"base": case.base, "defect": case.defect, "backend": case.backend},
            solution=solution(case.expect, self.registry.standards),
        )

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial | None:
        available, setting = case.tags["backend"] == "snapshot", self.setting(cell)
        deployed = is_service(cell.contestant.identity)
        if deployed and not available:
            return None  # We cannot take a service's own registry down.
        # What has already run elsewhere cannot be refused. Stored as a refusal, it would escape the linter.
        if not cell.contestant.imported and (
            reply := self._policy_refusal(cell) or input_refusal(case.input.data["profile"])
        ):
            return Trial(case, Condition(), AgentSpec.of(Refusal(reply=reply), "conductor"), repeat, REFUSED)
        condition = Condition(limits=setting.limits) if deployed else self._with_registry(setting, available)
        return Trial(case, condition, self._supervised(cell.contestant), repeat)

    def _policy_refusal(self, cell: Cell) -> Reply | None:
        name, contestant = cell.base_model, cell.contestant
        reply = self._policy.refusal(
            name, str(contestant.identity.get("action_class") or self.config.action_class)
        )
        if reply and contestant.agent:
            log.warning("%s is not run. %s (%s)", name, reply.message, self.config.policy)
        return reply

    def _with_registry(self, setting: Setting, available: bool) -> Condition:
        mounts = [self.registry.mount(self.project.cache)] if available else []
        return make_condition(self, setting, mounts, [SearchRegistry(self.registry if available else None)])

    def _supervised(self, contestant: AgentSpec) -> AgentSpec:
        """A model or coding CLI is left as it is: no variable steers it, and its faults are not its own."""
        if {"id", "effort"} <= contestant.identity.keys():
            return contestant
        recorded = {"variables": self._variables.recorded} if self._variables.recorded else {}
        agent = contestant.agent and Supervised(advisor=contestant.agent, variables=self._variables)
        return contestant.model_copy(update={"agent": agent, "identity": contestant.identity | recorded})

    def grade(self, result: Result) -> Grade:
        outcome, expect = result.records[0].outcome, Expectation.model_validate(result.case.reference)
        refused = result.trial.stage == REFUSED
        found = LintedReply(Reply.read(outcome.answer)) if refused else verdict(outcome, self.registry.hashes)
        reply, standards = found.reply, self.registry.standards
        scores = scoring.scores(found, expect, standards)
        return Grade(
            answer=scoring.outcome(reply),
            scores={CORRECT: scores["outcome_matches"], **scores},
            details={
                "stopping": scoring.stopping(reply, expect),
                "recommended": list(dict.fromkeys(each.id for each in scoring.credited(reply))),
                "wrong": dict(scoring.wrong_recommendations(reply, expect, standards)),
                "reasons": "\n".join(
                    f"{each.id} ({each.kind}): {each.reason}" for each in reply.recommendations
                ),
            },
        )

    def data_sources(self) -> dict[str, str]:
        return super().data_sources() | {"Registry": self.config.snapshot}

    def hashes(self) -> dict[str, str]:
        profiles = hash_json({case.id: case.input.data["profile"] for case in self.checked_cases})
        return {
            "cases": hash_source(self._path),
            "profiles": profiles,
            "snapshot": self.registry.digest,
            "policy": hash_json([self._policy.model_dump(mode="json"), self.config.action_class]),
        }

    def factors(self) -> dict[str, str]:
        return dict(self._variables.recorded)

    def pin(self, folder: Path) -> None:
        write_atomically(folder / "snapshot.jsonl", read_text(self.project.path(self.config.snapshot)))
