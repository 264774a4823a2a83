"""Calls Hydra on a project's `conf/`, and explains its errors. No DictConfig leaves this file."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.initialize import get_gh_backup, restore_gh_from_backup
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.core.studies import CUSTOM
from leadline.operations.config.files import Config, check_files, choices
from leadline.operations.config.overrides import key_of, value_of

_one_hydra = threading.RLock()


def quoted(value: object) -> str:
    """Any text as an override's value."""
    return QuotedString(str(value), Quote.single).with_quotes()


def search_path(project: Project) -> str:
    """The override that lets Hydra find `params.yaml` from any working folder."""
    return f"hydra.searchpath=[{quoted(f'file://{project.root}')}]"


def compose_afresh(project: Project, words: Sequence[str]) -> Config:
    with _composing(project, words):
        config = compose("config", [*words, search_path(project)])
        if name := value_of(words, "study"):
            _overlay_params(config, name, words)
        return cast(Config, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def files_used(project: Project, words: Sequence[str]) -> list[str]:
    """The files that these overrides compose, by their names in `conf/`. Hydra's own are left out."""
    with hydra_of(project) as hydra:
        used = hydra.config_loader.compute_defaults_list(
            "config", [*words, search_path(project)], RunMode.RUN
        )
    return [
        each.config_path for each in used.defaults if not each.config_path.startswith(("hydra/", "_dummy"))
    ]


def hydra_settings(project: Project, words: Sequence[str]) -> Config:
    """The `hydra` node. It is not resolved, as parts of it have a value only inside a job."""
    with _composing(project, words):
        config = compose("config", [*words, search_path(project)], return_hydra_config=True)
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
def _composing(project: Project, words: Sequence[str]) -> Iterator[None]:
    check_files(project, words)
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


def _overlay_params(config: DictConfig, name: str, words: Sequence[str]) -> None:
    """`params.yaml` wins over the study's file, and the command line over both."""
    OmegaConf.set_struct(config, False)
    typed = {key: OmegaConf.select(config, key) for key in map(key_of, words) if key.startswith("study.")}
    config.study = OmegaConf.merge(config.study, (config.get("studies") or {}).get(name) or {})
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
