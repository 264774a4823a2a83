"""The files in `conf/`, and `params.yaml`, before Hydra reads them."""

from collections.abc import Iterable
from typing import Any

import yaml

from leadline.core.storage.project import Project
from leadline.data.config_files import check_config_file, check_params_file

Config = dict[str, Any]


def check_files(project: Project, chosen: Iterable[tuple[str, str]] = ()) -> None:
    """Refuse YAML that Hydra would misread. `chosen` holds groups, each with the name of a file."""
    conf = project.root / "conf"
    for name in ("config", *(f"{group}/{name}" for group, name in chosen if (conf / group).is_dir())):
        if (path := conf / f"{name}.yaml").is_file():
            check_config_file(path)
    if (params := project.root / "params.yaml").is_file():
        check_params_file(params)


def pipeline_studies(project: Project) -> list[str]:
    """The studies that `params.yaml` lists. The first is the default."""
    check_files(project)
    params = project.root / "params.yaml"
    content = yaml.safe_load(params.read_bytes()) if params.is_file() else None
    return list(map(str, (content or {}).get("studies") or {}))


def choices(project: Project, group: str) -> list[str]:
    return sorted(path.stem for path in (project.root / "conf" / group).glob("*.yaml"))
