"""Adds a small working study to a project, from the files under `starters/`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError
from leadline.core.hashing import files_under
from leadline.core.storage.project import Project
from leadline.core.studies import CUSTOM
from leadline.core.template import template_path
from leadline.operations.config.building import KINDS
from leadline.operations.config.files import edited

GUIDE = "REPLACE.yaml"
"""In each starter: the files that the user will replace, each with what it should hold."""


@dataclass(frozen=True)
class NewStudy:
    name: str
    files: Sequence[str]
    """Those that were written, from the project's folder."""
    to_replace: dict[str, str]


def new_study(kind: str, name: str, *, project: Path | str = ".") -> NewStudy:
    """Add a study on synthetic data that runs offline, and list it in `params.yaml`.

    Args:
        kind: readiness, harmonization, holdout, defects or custom.

    Raises:
        InputError: The kind or the name is bad, or a file is in the way. Nothing is written.
    """
    found = Project.find(project)
    if kind not in (*KINDS, CUSTOM):
        raise InputError(
            f"There is no kind of study named {kind}. Choose from {', '.join(KINDS)} and {CUSTOM}."
        )
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name) or yaml.safe_load(name) != name:
        raise InputError(
            f"'{name}' cannot name a study. Start with a letter, and use letters, digits, - and _."
        )
    starter = files_under(template_path(f"starters/{kind}"))
    texts = {_named(file, name): _named(path.read_text("utf-8"), name) for file, path in starter.items()}
    to_replace = yaml.safe_load(texts.pop(GUIDE))
    if taken := [file for file in texts if (found.root / file).exists()]:
        raise InputError(f"{taken[0]} exists. Give the study another name.")
    study = yaml.safe_load(texts[f"conf/study/{name}.yaml"])
    # A project that was made for its own data has only the models and conditions of readiness studies.
    shared = [f"conf/model/{each['model']}.yaml" for each in study["models"]]
    shared += [f"conf/condition/{each}.yaml" for each in study["conditions"]]
    for file in shared:
        if file not in texts and not (found.root / file).exists():
            texts[file] = template_path(file).read_text("utf-8")
    with edited(found.root / "params.yaml") as params:
        params["studies"] = params.get("studies") or {}
        params["studies"][name] = {"repeats": 1}
        for file, text in texts.items():
            write_atomically(found.root / file, text)
    return NewStudy(name, list(texts), to_replace)


def _named(text: str, name: str) -> str:
    """A module's name can hold no hyphen, and a skill's no underscore."""
    names = {"my-study": name, "my_study": name.replace("-", "_"), "my-skill": name.lower().replace("_", "-")}
    return re.sub("|".join(names), lambda found: names[found[0]], text)
