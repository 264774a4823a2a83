"""Has Hydra compose `conf/`, `params.yaml` and a request into plain data, and explains its errors."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.initialize import get_gh_backup, restore_gh_from_backup
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from leadline.agents.models.providers import host_of
from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.core.studies import CUSTOM
from leadline.operations.config.files import Config, check_files, choices
from leadline.operations.config.release_names import restore_names
from leadline.operations.config.request import CELL_GROUPS, Request

DESTINATION = ("model._target_", "model.id", "model.base_url")
"""The keys that say where a model's requests, and so its API key, are sent."""

_one_hydra = threading.RLock()


def quoted(value: object) -> str:
    """Any text as an override's value."""
    return QuotedString(str(value), Quote.single).with_quotes()


def search_path(project: Project) -> str:
    """The override that lets Hydra find `params.yaml` from any working folder."""
    return f"hydra.searchpath=[{quoted(f'file://{project.root}')}]"


def composed(project: Project, request: Request) -> Config:
    return composed_cells(project, request, [{}])[0]


def composed_cells(project: Project, request: Request, cells: Sequence[Mapping[str, str]]) -> list[Config]:
    """The configuration of each cell, which names a file for groups that the request leaves open.

    A model file's `key_variable` is for the host and provider that it names, and follows no other.
    """
    configs = _compose(project, request, cells)
    models = [config.get("model") or {} for config in configs]
    is_redirected = request.without(*DESTINATION) != request and request.get("model.key_variable") is None
    if is_redirected and any(model.get("key_variable") for model in models):
        as_filed: list[Config | None] = [None] * len(models)
        with suppress(InputError):  # A file leaves a field to the overrides, and so names no destination.
            as_filed = [each["model"] for each in _compose(project, request.without(*DESTINATION), cells)]
        for model, filed in zip(models, as_filed, strict=True):
            if not filed or _destination(filed) != _destination(model):
                model.pop("key_variable", None)
    return configs


def _destination(model: Config) -> tuple[str, str, str]:
    target = str(model.get("_target_"))
    provider = str(model.get("id")).partition(":")[0] if target.endswith("PydanticAIAgent") else ""
    return target, provider, host_of(str(model.get("base_url") or ""))


def _compose(project: Project, request: Request, cells: Sequence[Mapping[str, str]]) -> list[Config]:
    """A composition is slow, so one serves all cells: each file is loaded under a spare key of its own."""
    files = dict.fromkeys(choice for cell in cells for choice in cell.items())
    spare_keys = {choice: f"_file{number}" for number, choice in enumerate(files)}
    words = request.without_groups(*(group for group in CELL_GROUPS if not request.get(group))).for_hydra()
    for (group, name), spare in spare_keys.items():
        words.append(f"+{group}@{spare}={name}")
        # A setting such as `model.id=x` applies to each file of its group.
        settings = (each for each in request.overrides if each.group == group and each.key != group)
        words += [each.for_hydra().replace(group, spare, 1) for each in settings]
    with _composing(project, request, files):
        config = compose("config", [*words, search_path(project)])
        OmegaConf.set_struct(config, False)
        if name := request.get("study") or "":
            _overlay_params(project, config, name, request)
        loaded = {choice: config.pop(spare, {}) for choice, spare in spare_keys.items()}
        configs = []
        for cell in cells:
            for group, name in cell.items():
                config[group] = loaded[group, name]
            configs.append(cast(Config, OmegaConf.to_container(config, resolve=True, throw_on_missing=True)))
        return configs


def hydra_settings(project: Project, request: Request) -> Config:
    """The `hydra` node. It is not resolved, as parts of it have a value only inside a job."""
    with _composing(project, request):
        config = compose("config", [*request.for_hydra(), search_path(project)], return_hydra_config=True)
        return cast(Config, OmegaConf.to_container(config.hydra))


@contextmanager
def hydra_of(project: Project) -> Iterator[Any]:
    """Hydra, set to the project's `conf/`. A process has one, so the caller's own is put back afterwards."""
    with _one_hydra:
        callers = get_gh_backup()
        GlobalHydra.instance().clear()
        try:
            with initialize_config_dir(str(project.root / "conf"), job_name="leadline", version_base="1.3"):
                yield GlobalHydra.instance().hydra
        finally:
            restore_gh_from_backup(callers)


@contextmanager
def _composing(project: Project, request: Request, files: Iterable[tuple[str, str]] = ()) -> Iterator[None]:
    check_files(project, [*((each.key, each.value) for each in request.overrides), *files])
    try:
        with hydra_of(project):
            yield
    except MissingConfigException as error:
        raise _no_such_file(project, error) from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        cause = str(error).split("\nTo append to your config")[0] or str(error.__cause__)
        raise InputError(
            f"The configuration (conf/, params.yaml and overrides) is not valid: {cause}"
        ) from None


def _overlay_params(project: Project, config: DictConfig, name: str, request: Request) -> None:
    """`params.yaml` wins over the study's file, and the command line over both."""
    keys = [each.key for each in request.overrides if each.key.startswith("study.")]
    typed = {key: OmegaConf.select(config, key) for key in keys}
    overlay = (config.get("studies") or {}).get(name) or OmegaConf.create()
    restore_names(project, name, config.study, overlay, request)
    config.study = OmegaConf.merge(config.study, overlay)
    for key, value in typed.items():
        OmegaConf.update(config, key, value, merge=False)
    if "_target_" in config.study:
        config.study.setdefault("kind", CUSTOM)  # A model's file may refer to it.


def _no_such_file(project: Project, error: MissingConfigException) -> InputError:
    group, _, name = (error.missing_cfg_file or "").rpartition("/")
    if not group:
        return InputError(str(error).splitlines()[0])
    if group == "hydra/launcher":
        return InputError(
            f"There is no launcher named '{name}' here. Install leadline[joblib] for joblib, or "
            "leadline[slurm] for submitit_slurm and submitit_local."
        )
    return InputError(
        f"There is no {group} named '{name}'. Choose from {', '.join(choices(project, group))}, "
        f"or write conf/{group}/{name}.yaml."
    )
