"""Checks, lists and edits the files in `conf/`, and `params.yaml`."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError

from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.data.yaml_files import check_config_file, check_params_file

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


@contextmanager
def edited(path: Path) -> Iterator[Any]:
    """A YAML file's content, to change in place. Its comments and quotes are kept."""
    editor, before, after = YAML(), io.StringIO(), io.StringIO()
    editor.preserve_quotes, editor.width = True, 110
    try:
        content = editor.load(path.read_text(encoding="utf-8-sig")) or {}
    except DuplicateKeyError as error:
        raise InputError(
            f"{path}, line {error.problem_mark.line + 1}: this key reads as the same number as an earlier "
            "one, as 2026.1 and 2026.10 do. Put both in quotes."
        ) from None
    editor.dump(content, before)
    yield content
    editor.dump(content, after)
    if after.getvalue() != before.getvalue():
        write_atomically(path, after.getvalue())
