"""From composed configuration to validated objects: studies, agents and scorers."""

import inspect
import logging
from collections.abc import Sequence
from functools import partial
from typing import Literal

from pydantic import Field

from leadline.core.agents import Agent
from leadline.core.cells import Setting
from leadline.core.errors import Impossible, InputError, user_code, validated
from leadline.core.execution import Sandbox
from leadline.core.phrases import listed
from leadline.core.plans import AnyStudy, Scorer
from leadline.core.records import Frozen, Json
from leadline.core.storage.project import Project
from leadline.core.studies import AbstractStudy
from leadline.core.targets import locate
from leadline.core.trials import AgentSpec
from leadline.operations.config.files import Config
from leadline.studies.conditions import current_versions

KINDS = ("readiness", "harmonization", "holdout", "defects")

log = logging.getLogger(__name__)


class Options(Frozen):
    """The keys of `conf/config.yaml` that say how to run. None of them is in a trial's key."""

    cases: tuple[str, ...] | None = None
    concurrency: int = Field(default=8, gt=0)
    tracking: bool = True
    sandbox: Literal["auto", "bubblewrap", "sandbox-runtime", "none"] = "auto"
    shards: int = Field(default=1, gt=0)
    shard: int = Field(default=0, ge=0)
    replay: str | None = Field(default=None, description="A release whose stored replies may be reused")
    redo: Literal["limit", "crashed", "outdated", "replayed"] | None = Field(
        default=None, description="Which trials to run again"
    )


def build_options(config: Config) -> Options:
    if "max_usd" in config:
        raise InputError(
            "max_usd is set in conf/ or params.yaml, where a clone would spend it unasked. Remove it, "
            "and give it on the command line or as LEADLINE_MAX_USD."
        )
    given = {key: value for key, value in config.items() if key in Options.model_fields}
    options = validated(Options, given, "The command line or conf/config.yaml")
    if options.replay and options.redo == "replayed":
        raise InputError("redo=replayed buys fresh trials, and replay= reuses stored ones. Give only one.")
    if options.shard >= options.shards:
        raise InputError(f"shard={options.shard} needs shards={options.shard + 1} or more. The first is 0.")
    return options


def build_study(
    name: str, values: Config, project: Project, sandbox: Sandbox, only: Sequence[str] | None = None
) -> AnyStudy:
    where = f"study={name} (conf/study/{name}.yaml, params.yaml and overrides)"
    values = {**values, "name": name}
    kind = str(values.get("kind"))
    if not (target := values.pop("_target_", None)):
        if kind not in KINDS:
            raise InputError(
                f"{where}: kind must be readiness, harmonization, holdout or defects, not {kind}. "
                "For a study of your own, name its class as _target_."
            )
        target = f"leadline.studies.{kind}.study.{kind.title()}Study"
    gold = f"gold/{name}"
    if not project.path(gold).exists() and any(str(each).startswith(f"{gold}/") for each in values.values()):
        raise InputError(
            f"{where} names files in {gold}/, and there is no such folder. Put them there, or restore it "
            f"from "
            f"git. For a working study to start from, run `leadline new {kind} OTHER-NAME`."
        )
    study_type = locate(target)
    if not (isinstance(study_type, type) and issubclass(study_type, AbstractStudy)):
        raise InputError(f"{where}: {target} is not a subclass of leadline.Study.")
    if inspect.isabstract(study_type):
        raise InputError(f"{where}: {target} must define {listed(sorted(study_type.__abstractmethods__))}.")
    config = validated(study_type.config_type, values, where)
    with user_code(target):
        return study_type(config, project, sandbox, only)


def build_setting(name: str, values: Config, study: AnyStudy) -> Json:
    values = {"kind": study.config.kind, **study.setting_type.adapted(values)}
    if values["kind"] != study.config.kind:
        raise Impossible(f"condition={name} is for {values['kind']} studies")
    setting: Setting = validated(study.setting_type, values, f"condition={name}")
    return setting.model_copy(update={"versions": current_versions(study, setting)}).model_dump(mode="json")


def build_contestant(name: str, values: Config, effort: str, study: AnyStudy) -> AgentSpec:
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
    for own in agent.own_files():
        if gold := study.gold_within(own):
            raise InputError(
                f"model={name} lists {own} as its own, and so could read the gold in {gold}. "
                "List only the agent's files."
            )
    return AgentSpec.of(agent, label, values.get("effort") or "default", baselines_vary=study.baselines_vary)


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
