"""A check of the YAML files that Hydra reads, for what it would misread or refuse without saying where."""

import re
from collections.abc import Iterator
from pathlib import Path

from yaml import MappingNode, Node, SequenceNode

from leadline.core.errors import InputError
from leadline.data.yaml_files import fields_of, is_unquoted, line_of, read_nodes, value_of

OCTAL_OR_BASE_60 = re.compile(r"[-+]?(0[0-7]+|[1-9]\d*(:[0-5]?\d)+)")
# Other keys that take text refuse these themselves.
CHANGED_NAME = re.compile(r"\d+\.\d+0|\d+e\d+|yes|no|on|off", re.IGNORECASE)


def check_config_file(path: Path) -> Node:
    if not _is_utf8(path):
        raise InputError(f"{path} is not UTF-8, and Hydra reads nothing else. Save it as UTF-8.")
    root = read_nodes(path)
    if not _holds_settings(root):
        raise InputError(f"{path} must hold lines of `key: value`.")
    for key, node in _unquoted("", root):
        text = node.value
        if OCTAL_OR_BASE_60.fullmatch(text) or (key == "name" and CHANGED_NAME.fullmatch(text)):
            raise InputError(
                f"{path}, line {line_of(node)}: Hydra would not read {text} as written. Quote it."
            )
    return root


def check_params_file(path: Path) -> None:
    studies = fields_of(check_config_file(path)).get("studies")
    for node in (studies, *fields_of(studies).values()) if studies else ():
        if not _holds_settings(node):
            raise InputError(f"{path}, line {line_of(node)}: write it as studies: {{NAME: {{repeats: 1}}}}.")


def _holds_settings(node: Node) -> bool:
    return isinstance(node, MappingNode) or value_of(node) is None


def _is_utf8(path: Path) -> bool:
    try:
        return "\0" not in path.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        return False


def _unquoted(key: str, node: Node) -> Iterator[tuple[str, Node]]:
    if is_unquoted(node):
        yield key, node
    items = node.value if isinstance(node, SequenceNode) else ()
    for inner in (*fields_of(node).items(), *((key, item) for item in items)):
        yield from _unquoted(*inner)
