"""The files in `conf/`, and `params.yaml`, before Hydra reads them."""

from collections.abc import Sequence
from typing import Any

from leadline.core.storage.project import Project
from leadline.data.config_files import check_config_file, check_params_file
from leadline.operations.config.overrides import key_of, value_of

Config = dict[str, Any]


def check_files(project: Project, words: Sequence[str]) -> None:
    conf = project.root / "conf"
    chosen = [f"{key}/{value_of(words, key)}" for key in map(key_of, words) if (conf / key).is_dir()]
    for name in ("config", *chosen):
        if (path := conf / f"{name}.yaml").is_file():
            check_config_file(path)
    if (params := project.root / "params.yaml").is_file():
        check_params_file(params)


def choices(project: Project, group: str) -> list[str]:
    return sorted(path.stem for path in (project.root / "conf" / group).glob("*.yaml"))
