"""A check of the YAML files that Hydra reads, for what it would misread or refuse without saying where."""

import re
from collections.abc import Iterator
from pathlib import Path

from leadline.core.errors import InputError
from leadline.data.yaml_nodes import Node, read_nodes

OCTAL_OR_BASE_60 = re.compile(r"[-+]?(0[0-7]+|[1-9]\d*(:[0-5]?\d)+)")
# Other keys that take text refuse these themselves.
CHANGED_NAME = re.compile(r"\d+\.\d+0|\d+e\d+|yes|no|on|off", re.IGNORECASE)


def check_config_file(path: Path) -> Node:
    if not _is_utf8(path):
        raise InputError(f"{path} is not UTF-8, and Hydra reads nothing else. Save it as UTF-8.")
    root = read_nodes(path)
    if not root.is_mapping and root.value() is not None:
        raise InputError(f"{path} must hold lines of `key: value`.")
    for key, node in _unquoted("", root):
        text = node.spelling or ""
        if OCTAL_OR_BASE_60.fullmatch(text) or (key == "name" and CHANGED_NAME.fullmatch(text)):
            raise InputError(f"{path}, line {node.line}: Hydra would not read {text} as written. Quote it.")
    return root


def _is_utf8(path: Path) -> bool:
    try:
        return "\0" not in path.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        return False


def _unquoted(key: str, node: Node) -> Iterator[tuple[str, Node]]:
    if node.spelling and not node.is_text:
        yield key, node
    for inner in (*node.fields.items(), *((key, item) for item in node.items or ())):
        yield from _unquoted(*inner)
