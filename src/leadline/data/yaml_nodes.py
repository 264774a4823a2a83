"""YAML as a tree that remembers each value's line and spelling.

The tree is built from the parser's events, so that depth and aliases are counted before they cost anything.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.text import read_text

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]{0,99})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[eE]-[0-9]{3})?")
STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|seq|map)")
TIGHT_COMMENT = re.compile(r" #[^\s#]")
CURES = {
    "mapping values are not allowed": "Put text that holds ': ' in quotes, and check the indentation.",
    "cannot start any token": "Indent with spaces, not tabs. Quote or remove what starts with ` @ or %.",
    "tab character": "Indent with spaces, not tabs.",
    "nesting depth": f"It is nested deeper than the limit of {limits.NESTING}. Flatten it.",
    "escape": "Put text that holds a backslash in single quotes.",
}


@dataclass
class Node:
    line: int
    spelling: str | None = None
    is_text: bool = False
    items: list["Node"] | None = None
    fields: dict[str, "Node"] = field(default_factory=dict)
    size: int = 1
    """How many values it holds once aliases are written out."""
    depth: int = 0

    @property
    def is_mapping(self) -> bool:
        return self.spelling is None and self.items is None

    def value(self, *, as_text: bool = False) -> Any:
        if self.spelling is not None:
            return self.spelling if self.is_text or as_text else _scalar(self.spelling)
        if self.items is not None:
            return [item.value(as_text=as_text) for item in self.items]
        return {key: node.value(as_text=as_text) for key, node in self.fields.items()}

    def child(self, step: str | int) -> "Node | None":
        if isinstance(step, int) and self.items and step < len(self.items):
            return self.items[step]
        return self.fields.get(str(step))


def _scalar(spelling: str) -> Any:
    """Only plain numbers, true, false and null are not text: `no`, `007` and `12:30` are."""
    if spelling.lower() in WORDS:
        return WORDS[spelling.lower()]
    if INTEGER.fullmatch(spelling):
        return int(spelling)
    return float(spelling) if DECIMAL.fullmatch(spelling) else spelling


def read_nodes(path: Path) -> Node:
    return parse_nodes(read_text(path, limits.YAML_BYTES), path)


def parse_nodes(text: str, path: Path) -> Node:
    try:
        return _Composer(path, text).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cures = (cure for sign, cure in CURES.items() if sign in str(error.problem))
        cure = next(cures, "Check the quotes, brackets and indentation at and above that line.")
        if re.search(r"^ *\xa0|:\xa0", text, re.MULTILINE):
            cure = "Replace the file's no-break spaces with plain ones."
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{place} is not valid YAML: {error.problem}. {cure}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise InputError(f"{path}, line {line} holds a control character. Remove it.") from None


class _Composer:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.lines = text.split("\n")
        self.events = yaml.parse(text, Loader=LOADER)
        self.anchors: dict[str, Node] = {}

    def document(self) -> Node:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        documents = (self.node(next(self.events), 0) for _ in starts)
        filled = [node for node in documents if node.spelling != ""]
        if len(filled) > 1:
            raise self.fault(filled[1].line, "a second document starts here. Remove the '---' above it.")
        return filled[0] if filled else Node(1, "")

    def node(self, event: Any, level: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.fault(line, f"no &{event.anchor} is defined above. Quote text that starts with *.")
            return self.anchors[event.anchor]
        if event.tag and not STANDARD_TAG.fullmatch(event.tag):
            raise self.fault(line, f"the tag {event.tag} is not read. Quote text that starts with !.")
        node = self.scalar(event, line) if isinstance(event, yaml.ScalarEvent) else self.nest(event, level)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def scalar(self, event: Any, line: int) -> Node:
        node = Node(line, event.value, is_text=bool(event.style) or (event.tag or "").endswith("str"))
        is_prose = not event.style and " " in event.value
        end = event.end_mark
        if is_prose and end.line < len(self.lines) and TIGHT_COMMENT.match(self.lines[end.line], end.column):
            raise self.fault(line, "the text would end at ' #'. Quote it, or write a comment as ' # '.")
        return node

    def nest(self, start: Any, level: int) -> Node:
        node = Node(start.start_mark.line + 1)
        inner = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            if level + max(node.depth, 1) > limits.NESTING:
                raise self.fault(node.line, f"nested deeper than the limit of {limits.NESTING}. Flatten it.")
            inner.append(self.node(event, level + 1))
            node.size += inner[-1].size
            node.depth = max(node.depth, inner[-1].depth + 1)
            if node.size > limits.YAML_VALUES or node.depth > limits.NESTING:
                limit = f"{limits.YAML_VALUES:,} values or {limits.NESTING} levels"
                raise self.fault(node.line, f"with aliases written out, this passes the limit of {limit}.")
        if isinstance(start, yaml.SequenceStartEvent):
            node.items = inner
        else:
            node.fields = self.fields(inner[::2], inner[1::2])
        return node

    def fields(self, keys: list[Node], values: list[Node]) -> dict[str, Node]:
        fields: dict[str, Node] = {}
        lines: dict[str, int] = {}
        for key, value in zip(keys, values, strict=True):
            if key.spelling is None:
                raise self.fault(key.line, "a key must be text. Quote text that starts with { or [.")
            if key.spelling in lines:
                first = lines[key.spelling]
                raise self.fault(key.line, f"the key '{key.spelling}' repeats line {first}. Keep one.")
            lines[key.spelling] = key.line
            if key.spelling == "<<" and not key.is_text:
                fields = self.merged(value) | fields
            else:
                fields[key.spelling] = value
        return fields

    def merged(self, node: Node) -> dict[str, Node]:
        sources = node.items or [node]
        if not all(source.is_mapping for source in sources):
            raise self.fault(node.line, "'<<' takes a mapping or a list of mappings.")
        return {key: value for source in reversed(sources) for key, value in source.fields.items()}

    def fault(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")
