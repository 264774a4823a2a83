"""From composed configuration to validated objects: studies, agents and scorers."""

import logging
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from leadline.core.agents import Agent
from leadline.core.errors import Impossible, InputError
from leadline.core.execution import Sandbox
from leadline.core.plans import AnyStudy, Scorer
from leadline.core.records import Frozen, Json
from leadline.core.storage.project import Project
from leadline.core.targets import locate
from leadline.core.trials import Contestant
from leadline.operations.config.composition import Config

ModelT = TypeVar("ModelT", bound=BaseModel)

log = logging.getLogger(__name__)


class Options(Frozen):
    """The keys of `conf/config.yaml` that say how to run. None of them is in a trial's key."""

    cases: tuple[str, ...] | None = None
    concurrency: int = Field(default=8, gt=0)
    tracking: bool = True
    sandbox: Literal["auto", "bubblewrap", "sandbox-runtime", "none"] = "auto"
    shards: int = Field(default=1, gt=0)
    shard: int = Field(default=0, ge=0)


def validated(model: type[ModelT], values: Mapping[str, Any], where: str) -> ModelT:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError.invalid(where, error) from None


def build_options(config: Config) -> Options:
    if "max_usd" in config:
        raise InputError(
            "max_usd is set in conf/ or params.yaml, where a clone would spend it unasked. Remove it, "
            "and give it on the command line or as LEADLINE_MAX_USD."
        )
    given = {key: value for key, value in config.items() if key in Options.model_fields}
    options = validated(Options, given, "The command line or conf/config.yaml")
    if options.shard >= options.shards:
        raise InputError(f"shard={options.shard} needs shards={options.shard + 1} or more. The first is 0.")
    return options


def build_study(name: str, values: Config, project: Project, sandbox: Sandbox) -> AnyStudy:
    where = f"study={name} (conf/study/{name}.yaml, params.yaml and overrides)"
    values = {**values, "name": name}
    kind = str(values.get("kind"))
    if not (target := values.pop("_target_", None)):
        if not kind.isidentifier() or not find_spec(f"leadline.studies.{kind}"):
            raise InputError(
                f"{where}: kind must be readiness, harmonization, holdout or defects, not {kind}."
            )
        target = f"leadline.studies.{kind}.study.{kind.title()}Study"
    study_type = locate(target)
    study: AnyStudy = study_type(validated(study_type.config_type, values, where), project, sandbox)
    return study


def build_setting(name: str, values: Config, study: AnyStudy) -> Json:
    if values.get("kind", study.config.kind) != study.config.kind:
        raise Impossible(f"condition={name} is for {values['kind']} studies")
    values = {"kind": study.config.kind, **values}
    setting: Json = validated(study.setting_type, values, f"condition={name}").model_dump(mode="json")
    return setting


def build_contestant(name: str, values: Config, effort: str, study: AnyStudy) -> Contestant:
    values = dict(values)
    label, efforts = str(values.pop("name", name)), values.pop("efforts", None)
    agent_type = _agent_type(name, values.pop("_target_", None), study)
    if efforts is not None and effort not in efforts:
        raise Impossible(f"model={name} has only the efforts {', '.join(efforts)}")
    if effort != "default":
        if "effort" in agent_type.model_fields:
            values["effort"] = effort
        else:
            log.info("Skipped effort=%s for model=%s, which has no effort setting.", effort, name)
    agent = validated(agent_type, values, f"model={name}")
    _refuse_gold_in_view(name, agent, study)
    return Contestant.of(agent, label, values.get("effort") or "default")


def _refuse_gold_in_view(name: str, agent: Agent, study: AnyStudy) -> None:
    for listed in agent.own_files():
        for place in (*study.gold_paths(), *study.project.results_of(study.config.name)):
            shown, gold = listed.resolve(), place.resolve()
            if shown.is_relative_to(gold) or gold.is_relative_to(shown):
                raise InputError(
                    f"model={name} lists {listed} as its own, and so could read the gold in {place}. "
                    "List only the agent's files."
                )


def _agent_type(name: str, target: str | None, study: AnyStudy) -> type[Agent]:
    if not target:
        raise InputError(f"conf/model/{name}.yaml needs a _target_. See conf/model/sonnet-5-5.yaml.")
    unfit = Impossible(f"model={name} does not take part in {study.config.kind} studies")
    try:
        found = locate(target)
    except InputError:
        # A shipped name such as `oracle` points into the study's own kind, which may have no such agent.
        if target.startswith(f"leadline.studies.{study.config.kind}.baselines."):
            raise unfit from None
        raise
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise InputError(
            f"model={name}: {target} is not a subclass of leadline.Agent. For a plain function, "
            "set _target_ to leadline.agents.function.FunctionAgent."
        )
    if found.kinds is not None and study.config.kind not in found.kinds:
        raise unfit
    return found


def build_scorers(study: AnyStudy) -> dict[str, Scorer]:
    scorers: dict[str, Scorer] = {}
    for name, values in study.config.scorers.items():
        if "_target_" not in values or name in study.headline:
            raise InputError(f"The scorer '{name}' needs a _target_, and a name that the study does not use.")
        settings = {key: value for key, value in values.items() if key != "_target_"}
        scorers[name] = partial(locate(values["_target_"]), **settings)
    return scorers
