"""Keeps the names of releases as text, where YAML and DVC would read `2026.10` as the number 2026.1."""

import re
from contextlib import suppress
from pathlib import Path

from omegaconf import DictConfig, OmegaConf
from ruamel.yaml.scalarstring import SingleQuotedScalarString
from yaml import Node

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.data.yaml_files import RELEASE_KEYS, fields_of, is_unquoted, line_of, read_nodes, value_of
from leadline.operations.config.files import edited
from leadline.operations.config.request import Request

PLAIN_TEXT = re.compile(r"(?!(yes|no|on|off|y|n|true|false|null)$)[a-z].*", re.IGNORECASE)


def as_yaml_text(name: str) -> str:
    """For `edited`: in quotes, unless every reader of YAML takes it for text."""
    return name if PLAIN_TEXT.fullmatch(name) else SingleQuotedScalarString(name)


def restore_names(
    project: Project, study: str, own: DictConfig, overlay: DictConfig, request: Request
) -> None:
    """Put the files' spellings into what Hydra read from a study's file and its entry in `params.yaml`."""
    if "releases" not in [*own, *overlay]:
        return
    _restore(own, _fields(project.root / "conf" / "study" / f"{study}.yaml"))
    entry = _params_entry(project, study)
    entry = {key: node for key, node in entry.items() if request.get(f"studies.{study}.{key}") is None}
    _restore(overlay, entry)
    if "release" in entry and _may_be_respelled(entry["release"]):
        listed = [name for each in (own, overlay) for name in each.get("releases") or ()]
        overlay.release = _name_meant(entry["release"], list(map(str, dict.fromkeys(listed))))


def mend_params(project: Project, study: str, release: str | None) -> None:
    """Write back the name that `dvc exp run -S` respelled, so that the experiment records the right one."""
    node = _params_entry(project, study).get("release")
    if release and node and _may_be_respelled(node) and node.value != release:
        with edited(project.root / "params.yaml") as params:
            params["studies"][study]["release"] = as_yaml_text(release)


def _fields(path: Path) -> dict[str, Node]:
    return fields_of(read_nodes(path)) if path.is_file() else {}


def _params_entry(project: Project, study: str) -> dict[str, Node]:
    studies = _fields(project.root / "params.yaml").get("studies")
    entry = fields_of(studies).get(study) if studies else None
    return fields_of(entry) if entry else {}


def _restore(config: DictConfig, fields: dict[str, Node]) -> None:
    for key in RELEASE_KEYS:
        if key in fields and value_of(fields[key]) is not None:
            config[key] = value_of(fields[key], as_text=True)
    if "releases" in fields and fields_of(fields["releases"]) and OmegaConf.is_dict(config.releases):
        read = dict(config.releases.items_ex(resolve=False))
        if not all(isinstance(name, str) for name in read):
            written = value_of(fields["releases"])
            misread = [next(iter(OmegaConf.create(f"{name}: 0"))) for name in written]
            inherited = {name: each for name, each in read.items() if name not in (*written, *misread)}
            config.releases = inherited | written


def _may_be_respelled(node: Node) -> bool:
    """Whether it is spelled as DVC writes a number or a boolean, whatever was typed after `-S`."""
    value = value_of(node)
    return is_unquoted(node) and isinstance(value, int | float) and node.value == str(value).lower()


def _name_meant(node: Node, listed: list[str]) -> str:
    fitting = [name for name in listed if _reading(name) == node.value or name == node.value]
    if len(fitting) > 1:
        raise InputError(
            f"params.yaml, line {line_of(node)}: release {node.value} may be {' or '.join(fitting)}, which "
            f"DVC reads alike. Quote it, as in: dvc exp run -S \"studies.NAME.release='{fitting[-1]}'\""
        )
    return str(fitting[0] if fitting else node.value)


def _reading(name: str) -> str:
    """How DVC writes a name that it took for a number or a boolean."""
    for number in (int, float):
        with suppress(ValueError):
            return str(number(name))
    return name.lower()
