"""YAML files, read without YAML's traps and checked against a model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from leadline.core.errors import InputError, validation_problems
from leadline.data.yaml_nodes import Node, read_nodes

Model = TypeVar("Model", bound=BaseModel)

WANTS_TEXT = frozenset({"string_type", "literal_error", "enum", "path_type"})
NAMING_KEYS = ("id", "name")
PROBLEMS_SHOWN = 20


def read_yaml(path: Path) -> Any:
    """A file's content. Keys are always text, and so are `no`, `007` and dates; `1e-6` is a number."""
    return read_nodes(path).value()


def load_yaml(path: Path, model: type[Model]) -> Model:
    """A file as a model. Where the model wants text, `2026.10` and `true` keep their spelling."""
    return as_model(read_nodes(path), model, path)


def as_model(root: Node, model: type[Model], path: Path) -> Model:
    if root.spelling == "":
        raise InputError(f"{path} is empty.")
    while True:
        try:
            return model.model_validate(root.value())
        except ValidationError as error:
            if not sum(_respell(root, detail) for detail in error.errors()):
                raise InputError.listing(f"{path} is not valid", _problems(root, error)) from None


def yaml_text(content: object, width: int = 80) -> str:
    """YAML that `read_yaml` reads back as it was."""
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=width)


class _Dumper(yaml.SafeDumper):
    """It also quotes text such as `1E3`, which is a number to us and not to PyYAML."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_text = isinstance(Node(0, text).value(), str)
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_text else "'")


_Dumper.add_representer(str, _Dumper.represent_text)


def _respell(root: Node, detail: Mapping[str, Any]) -> bool:
    node = _trail(root, detail["loc"])[-1]
    if detail["type"] not in WANTS_TEXT or node.spelling is None or node.is_text or node.value() is None:
        return False
    node.is_text = True
    return True


def _trail(root: Node, location: Sequence[str | int]) -> list[Node]:
    """The nodes on the way to an error. Steps that are not in the file, such as a union's, are passed."""
    trail = [root]
    for step in location:
        if child := trail[-1].child(step):
            trail.append(child)
    return trail


def _problems(root: Node, error: ValidationError) -> list[str]:
    problems = []
    for detail, problem in zip(error.errors(), validation_problems(error), strict=True):
        if detail["type"] == "too_short" and len(detail["input"]) >= detail["ctx"]["min_length"]:
            continue  # Only for want of the items that were wrong.
        trail = _trail(root, detail["loc"])
        names = [name for node in trail[1:] if (name := _name(node))]
        place = ", ".join([f"line {trail[-1].line}", *names[-1:]])
        problems.append(f"{place}: {problem}" if detail["loc"] else problem)
    hidden = len(problems) - PROBLEMS_SHOWN
    return problems[:PROBLEMS_SHOWN] + ([f"and {hidden} more"] if hidden > 0 else [])


def _name(node: Node) -> str | None:
    spellings = ((key, node.fields[key].spelling) for key in NAMING_KEYS if key in node.fields)
    return next((f"{key} {spelling}" for key, spelling in spellings if spelling), None)
