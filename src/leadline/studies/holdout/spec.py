"""The keys of a holdout study's files. Its frozen specification says what is measured, and not who."""

import math
import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, StringConstraints, model_validator

from leadline.agents.tools import Bash
from leadline.core.cells import Setting
from leadline.core.errors import Impossible, InputError, validated
from leadline.core.records import Frozen, Json
from leadline.core.studies import StudyConfig
from leadline.core.targets import locate
from leadline.core.trials import AgentSpec
from leadline.studies.holdout.simulator import Simulator
from leadline.studies.holdout.tasks import Task, Variable

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,39}$")]
NEIGHBOURS = 9
LARGEST_SET = 100_000
ALL_NUMBERS = "all"
"""As a table's `inputs`: every other column of numbers, ids too."""


class FrozenReasoner(Frozen):
    """What a reasoner must be to take part. A key that is left out may be overridden."""

    model: str | None = Field(default=None, description="The name of its file in conf/model/")
    provider: str | None = Field(default=None, description="anthropic, openai, claude-code or codex")
    id: str | None = None
    effort: str | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    max_tokens: int | None = None
    seed: int | None = None

    def require(self, contestant: AgentSpec) -> None:
        # An agent's protocol reads like anthropic/1 or @openai/codex/1.
        provider = PurePosixPath(str(contestant.identity.get("protocol"))).parent.name or "unset"
        names = {"model": contestant.model, "effort": contestant.effort, "provider": provider}
        actual = {**contestant.identity, **names}
        for name, frozen in self.model_dump(exclude_none=True).items():
            if actual.get(name) != frozen:
                raise Impossible(
                    f"model={contestant.model} has {name} {actual.get(name, 'unset')}, and the specification "
                    f"freezes reasoner.{name} as {frozen}. Drop the override, or write another specification"
                )


class Spec(Frozen):
    format: Literal[1] = 1
    version: Name
    protocol: Literal["repeat", "generalization", "difficulty"]
    task: Json = Field(
        description="`_target_`, a subclass of `Task`, and its fields; or a `table` and its `label`"
    )
    public_seed: int | None = Field(default=None, description="Without it, a private seed is generated")
    budgets: tuple[Annotated[int, Field(ge=NEIGHBOURS, le=LARGEST_SET)], ...] = Field(min_length=1)
    replicates: PositiveInt = 1
    seed_per_repeat: bool = Field(default=True, description="Otherwise a replicate's repeats share its seed")
    holdout_points: int = Field(default=512, ge=2, le=LARGEST_SET)
    boundary_points: int = Field(default=0, ge=0, le=LARGEST_SET)
    shifts: dict[Name, Json] = Field(default={}, description="For each shift, the task's fields that change")
    goal: float | None = Field(default=None, allow_inf_nan=False, description="The least score to succeed")
    inference_seconds: float = Field(default=300, gt=0, allow_inf_nan=False)
    reasoner: FrozenReasoner = FrozenReasoner()

    @model_validator(mode="after")
    def _fits_its_protocol(self) -> Self:
        if list(self.budgets) != sorted(set(self.budgets)):
            raise ValueError("budgets must rise, with none given twice")
        if self.protocol == "repeat" and len(self.budgets) > 1:
            raise ValueError("the repeat protocol takes one budget")
        if self.protocol == "generalization" and len(self.budgets) < 2:
            raise ValueError("the generalization protocol needs two budgets or more")
        if self.protocol == "difficulty" and not (
            self.boundary_points and self.shifts and self.replicates > 1
        ):
            raise ValueError(
                "the difficulty protocol needs boundary_points, shifts and two replicates or more"
            )
        return self

    def hashed(self) -> dict[str, Any]:
        """What a freeze holds of it. The hash of an earlier freeze survives the keys that `upgrade` adds."""
        values = self.model_dump(mode="json", exclude_defaults=True, exclude={"seed_per_repeat"})
        if values["task"].get("inputs") == ALL_NUMBERS and self.has_table:
            del values["task"]["inputs"]  # The task's own identity holds the inputs.
        return values | ({"seed_per_repeat": True} if self.seed_per_repeat else {})

    @property
    def has_table(self) -> bool:
        return "table" in self.task and "_target_" not in self.task


def build_task(values: Json, where: str) -> Task:
    fields = dict(values)
    if "_target_" not in fields:
        raise InputError(f"{where} needs a _target_, such as my_task.MyTask, or a `table` and its `label`.")
    target = fields.pop("_target_")
    task_type = locate(target)
    if not (isinstance(task_type, type) and issubclass(task_type, Task)):
        raise InputError(f"{where}: {target} is not a subclass of leadline.studies.holdout.tasks.Task.")
    if problems := _task_problems(task_type):
        raise InputError.listing(f"{where}: {target} is not a whole task", problems)
    return validated(task_type, fields, where)


def _task_problems(task_type: type[Task]) -> list[str]:
    lacking = [name for name in ("description", "inputs", "kind") if not getattr(task_type, name, None)]
    if lacking := [*lacking, *sorted(task_type.__abstractmethods__)]:
        return [f"it lacks {', '.join(lacking)}"]
    if not all(isinstance(each, Variable) for each in task_type.inputs):
        return ["each of its inputs must be a Variable(name, low, high)"]
    problems = []
    if task_type.kind not in ("classification", "regression"):
        problems.append("kind must be classification or regression")
    if type(task_type.class_count) is not int or task_type.class_count < 2:
        problems.append("class_count must be a whole number from 2 up")
    taken = {"label"}
    for name, low, high, _ in task_type.inputs:
        if name in taken or not re.fullmatch(r"[A-Za-z_]\w*", name):
            problems.append(f"input '{name}' needs a name of its own, made of letters, digits and _")
        if not -math.inf < low < high < math.inf:
            problems.append(f"input '{name}' needs a finite range, with low below high")
        taken.add(name)
    return problems


class HoldoutConfig(StudyConfig):
    spec: str = Field(description="The path of the frozen specification")
    ablations: dict[str, tuple[str, ...]] = Field(
        default={}, description="For a model, the models that each lack one part of it"
    )


class HoldoutSetting(Setting):
    samples: int = Field(gt=0, description="The budget of simulations: one of the specification's budgets")
    tools: tuple[str, ...] = (Simulator.name, Bash.name)
