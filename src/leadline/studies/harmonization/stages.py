"""The trials of one fold: curator, harmonizer, and the execution of the harmonizer's code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from leadline.agents.tools import Bash
from leadline.core.agents import is_offline
from leadline.core.cases import Case, Input
from leadline.core.conditions import Condition, Limits, Mount, Python, text_mount
from leadline.core.records import Json
from leadline.core.trials import AgentSpec, Trial
from leadline.studies.harmonization import prompts
from leadline.studies.harmonization.config import HarmonizationSetting, Prompts
from leadline.studies.harmonization.folds import Fold
from leadline.studies.harmonization.memo import json_text
from leadline.studies.harmonization.outputs import CURATOR, EXECUTION, HARMONIZER, SINGLE_CALL
from leadline.studies.harmonization.programs import (
    BUNDLE,
    LOCATIONS,
    MAPPING,
    TABLE,
    Interpreter,
    Program,
    Rerun,
    TrustedRerun,
)
from leadline.studies.skills import Skill

HARMONIZER_OUTPUTS = ("*.py", MAPPING, TABLE, LOCATIONS)


@dataclass(frozen=True)
class Materials:
    """What every fold of a study shares."""

    curator: Skill
    harmonizer: Skill
    schema_text: str
    cache: Path
    condition: Callable[[HarmonizationSetting, Sequence[Mount]], Condition] = lambda setting, mounts: (
        Condition(tuple(mounts), tuple(Bash() for _ in setting.tools), setting.limits, setting.network)
    )
    python: Python | None = None
    """The study's own, for the programs that agents write."""
    wording: Prompts = field(default_factory=Prompts)


@dataclass(frozen=True)
class Stages:
    materials: Materials
    fold: Fold
    case: Case
    setting: HarmonizationSetting
    contestant: AgentSpec
    repeat: int

    def curator(self) -> Trial:
        prompt = prompts.curator_prompt(
            self.fold, exemplars=self.setting.exemplars, wording=self.materials.wording.curator
        )
        solution: Json = {BUNDLE: json_text(gold_bundle(self.fold))}
        return self._skilled(CURATOR, self.materials.curator, prompt, (BUNDLE,), solution)

    def harmonizer(self, bundle: Mount) -> Trial:
        prompt = prompts.harmonizer_prompt(
            self.fold, exemplars=self.setting.exemplars, wording=self.materials.wording.harmonizer
        )
        gold = self.fold.target.gold
        solution: Json = {**(gold.program or {}), MAPPING: json_text(gold.entry)} if gold else {}
        return self._skilled(
            HARMONIZER, self.materials.harmonizer, prompt, HARMONIZER_OUTPUTS, solution, bundle
        )

    def harmonizer_on_gold_bundle(self) -> Trial:
        bundle = {BUNDLE: json_text(gold_bundle(self.fold))}
        return self.harmonizer(text_mount("bundle", bundle, self.materials.cache))

    def single_call(self) -> Trial:
        schema_text = self.materials.schema_text
        prompt = prompts.single_call_prompt(
            self.fold,
            schema_text,
            exemplars=self.setting.exemplars,
            wording=self.materials.wording.harmonizer,
        )
        task = Input(prompt=prompt, data=prompts.task_data(SINGLE_CALL, self.fold))
        return self._trial(SINGLE_CALL, task, Condition(limits=self.setting.limits))

    def execution(self, program: Program) -> Trial:
        """Its key leaves out who wrote the code, and in which repeat, so equal programs run once."""
        role = self.contestant.role
        interpreter = self.fold.corpus.interpreter if role == "ceiling" else Interpreter()
        runner = (TrustedRerun if is_offline(role) else Rerun)(interpreter=interpreter)
        task = Input(prompt="Run the program.", data=dict(program), outputs=(TABLE, LOCATIONS))
        limits = Limits(**self.setting.limits.model_dump(exclude={"turns", "usd", "output_characters"}))
        condition = Condition(mounts=(self.fold.target.raw,), limits=limits, python=self.materials.python)
        case = self.case.model_copy(update={"input": task})
        return Trial(case, condition, AgentSpec.of(runner, "rerun"), stage=EXECUTION)

    def _skilled(
        self, stage: str, skill: Skill, prompt: str, outputs: tuple[str, ...], solution: Json, *extra: Mount
    ) -> Trial:
        cache, setting = self.materials.cache, self.setting
        mounts = [self.fold.target.raw, skill.mount, *extra]
        mounts.append(text_mount("target", {"schema.yaml": self.materials.schema_text}, cache))
        if setting.exemplars:
            mounts.append(text_mount("exemplars", self.fold.exemplars, cache))
        data = prompts.task_data(stage, self.fold) | {"skill": skill.name, "skill_version": skill.version}
        task = Input(prompt=prompt, system=prompts.system_prompt(skill), data=data, outputs=outputs)
        return self._trial(stage, task, self.materials.condition(setting, mounts), solution)

    def _trial(self, stage: str, task: Input, condition: Condition, solution: JsonValue = None) -> Trial:
        case = self.case.model_copy(update={"input": task, "solution": solution})
        return Trial(case, condition, self.contestant, self.repeat, stage, writes_code=stage != CURATOR)


def gold_bundle(fold: Fold) -> Json:
    """As a correct curator would write it in this fold, where it cannot point to a hidden dataset."""
    gold = fold.target.gold
    if gold is None:
        return {}
    visible = gold.labels.exemplar in {each.index for each in fold.pool}
    return {
        name: part for name, part in gold.bundle.items() if visible or name != "similar_dataset_reference"
    }
