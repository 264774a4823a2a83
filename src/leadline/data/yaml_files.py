"""YAML files, read without YAML's traps, and checked against a model or for what Hydra would misread.

PyYAML builds the tree of nodes, each with its line and spelling. The types of scalars are decided here.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from yaml import MappingNode, Node, ScalarNode, SequenceNode
from yaml.composer import Composer

from leadline.core.errors import InputError, validation_problems
from leadline.core.records import require_readable
from leadline.data import limits
from leadline.data.text import read_text

Model = TypeVar("Model", bound=BaseModel)

LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
TEXT_TAG, MERGE_TAG = "tag:yaml.org,2002:str", "tag:yaml.org,2002:merge"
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
    "for merging": "'<<' takes a mapping or a list of mappings.",
    "escape": "Put text that holds a backslash in single quotes.",
}
WANTS_TEXT = frozenset({"string_type", "literal_error", "enum", "path_type"})
NAMING_KEYS = ("id", "name")


def read_yaml(path: Path) -> Any:
    """A file's content. Keys are always text, and so are `no`, `007` and dates; `1e-6` is a number."""
    return value_of(read_nodes(path))


def parse_yaml(text: str, where: object, *, as_text: bool = False) -> Any:
    """As `read_yaml`, from text. With `as_text`, every scalar keeps its spelling."""
    return value_of(_compose(text, where), as_text=as_text)


def load_yaml(path: Path, model: type[Model]) -> Model:
    """A file as a model. Where the model wants text, `2026.10` and `true` keep their spelling."""
    return as_model(read_nodes(path), model, path)


def load_stored(path: Path, model: type[Model]) -> Model | None:
    """A file that Leadline wrote, if it exists. The default of the model's `format` is the newest known."""
    if not path.exists():
        return None
    require_readable(path, value_of(root := read_nodes(path)), model.model_fields["format"].default)
    return as_model(root, model, path)


def read_nodes(path: Path) -> Node:
    return _compose(read_text(path, limits.YAML_BYTES), path)


def as_model(root: Node, model: type[Model], path: Path) -> Model:
    if root.value == "":
        raise InputError(f"{path} is empty.")
    while True:
        try:
            return model.model_validate(value_of(root))
        except ValidationError as error:
            if not sum(_keep_spelling(root, detail) for detail in error.errors()):
                raise InputError.first_of(f"{path} is not valid", _problems(root, error)) from None


def yaml_text(content: object, width: int = 80) -> str:
    """YAML that `read_yaml` reads back as it was."""
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=width)


def value_of(node: Node, *, as_text: bool = False) -> Any:
    if isinstance(node, SequenceNode):
        return [value_of(item, as_text=as_text) for item in node.value]
    if isinstance(node, MappingNode):
        return {key.value: value_of(item, as_text=as_text) for key, item in node.value}
    return _scalar(node.value) if is_unquoted(node) and not as_text else node.value


def fields_of(node: Node) -> dict[str, Node]:
    return {key.value: item for key, item in node.value} if isinstance(node, MappingNode) else {}


def is_unquoted(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style and node.tag != TEXT_TAG


def line_of(node: Any) -> int:
    return int(node.start_mark.line) + 1


def _scalar(spelling: str) -> Any:
    """Only plain numbers, true, false and null are not text: `no`, `007` and `12:30` are."""
    if spelling.lower() in WORDS:
        return WORDS[spelling.lower()]
    if INTEGER.fullmatch(spelling):
        return int(spelling)
    return float(spelling) if DECIMAL.fullmatch(spelling) else spelling


def _compose(text: str, where: object) -> Node:
    try:
        loader: Any = partial(_Loader, where=where)
        filled: list[Node] = [node for node in yaml.compose_all(text, loader) if node.value != ""]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cures = (cure for sign, cure in CURES.items() if sign in str(error.problem))
        cure = next(cures, "Check the quotes, brackets and indentation at and above that line.")
        if re.search(r"^ *\xa0|:\xa0", text, re.MULTILINE):
            cure = "Replace the file's no-break spaces with plain ones."
        place = f"{where}, line {mark.line + 1}" if mark else where
        raise InputError(f"{place} is not valid YAML: {error.problem}. {cure}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise InputError(f"{where}, line {line} holds a control character. Remove it.") from None
    if len(filled) > 1:
        raise _fault(where, filled[1], "a second document starts here. Remove the '---' above it.")
    return filled[0] if filled else ScalarNode("", "")


class _Loader(Composer, LOADER):  # type: ignore[misc]
    """PyYAML's composer, with a check of each node as it is built, before aliases are written out."""

    yaml_implicit_resolvers = {"<": [(MERGE_TAG, re.compile("<<$"))]}
    DEFAULT_SCALAR_TAG = ""

    def __init__(self, text: str, where: object) -> None:
        LOADER.__init__(self, text)
        Composer.__init__(self)
        self.where, self.lines, self.level = where, text.split("\n"), 0
        # Of each finished node, with its aliases written out.
        self.sizes: dict[Node, int] = {}
        self.depths: dict[Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            if self.anchors.get(event.anchor) not in self.sizes:
                cause = f"no &{event.anchor} is defined above. Quote text that starts with *."
                raise _fault(self.where, event, cause)
            return super().compose_node(parent, index)
        if event.tag and not STANDARD_TAG.fullmatch(event.tag):
            cause = f"the tag {event.tag} is not read. Quote text that starts with !."
            raise _fault(self.where, event, cause)
        if self.level > limits.NESTING:
            raise _fault(self.where, event, f"nested deeper than the limit of {limits.NESTING}. Flatten it.")
        self.anchors.pop(event.anchor, None)  # YAML lets an anchor be defined again, and PyYAML does not.
        self.level += 1
        node: Any = super().compose_node(parent, index)
        self.level -= 1
        self._check_size(node)
        if isinstance(node, MappingNode):
            self._check_keys(node)
            self.flatten_mapping(node)
        elif isinstance(node, ScalarNode) and not node.style and " " in node.value:
            end: Any = node.end_mark
            if end.line < len(self.lines) and TIGHT_COMMENT.match(self.lines[end.line], end.column):
                cause = "the text would end at ' #'. Quote it, or write a comment as ' # '."
                raise _fault(self.where, node, cause)
        return node

    def _check_size(self, node: Node) -> None:
        inner = node.value if isinstance(node, SequenceNode) else []
        if isinstance(node, MappingNode):
            inner = [each for pair in node.value for each in pair]
        self.sizes[node] = 1 + sum(self.sizes[each] for each in inner)
        self.depths[node] = max((self.depths[each] + 1 for each in inner), default=0)
        if max(self.sizes[node], len(self.sizes)) > limits.YAML_VALUES or self.depths[node] > limits.NESTING:
            limit = f"{limits.YAML_VALUES:,} values or {limits.NESTING} levels"
            raise _fault(self.where, node, f"with aliases written out, this passes the limit of {limit}.")

    def _check_keys(self, node: MappingNode) -> None:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if not isinstance(key, ScalarNode):
                raise _fault(self.where, key, "a key must be text. Quote text that starts with { or [.")
            if first := lines.get(key.value):
                raise _fault(self.where, key, f"the key '{key.value}' repeats line {first}. Keep one.")
            lines[key.value] = line_of(key)


def _fault(where: object, node: object, cause: str) -> InputError:
    return InputError(f"{where}, line {line_of(node)}: {cause}")


class _Dumper(yaml.SafeDumper):
    """It also quotes text such as `1E3`, which is a number to us and not to PyYAML."""

    def represent_text(self, text: str) -> ScalarNode:
        is_text = isinstance(_scalar(text), str)
        return self.represent_scalar(TEXT_TAG, text, style=None if is_text else "'")


_Dumper.add_representer(str, _Dumper.represent_text)


def _keep_spelling(root: Node, detail: Mapping[str, Any]) -> bool:
    """Mark as text a number or a boolean where the model wants text. Returns whether the error was that."""
    node = _trail(root, detail["loc"])[-1]
    if detail["type"] not in WANTS_TEXT or not is_unquoted(node) or value_of(node) is None:
        return False
    node.tag = TEXT_TAG
    return True


def _trail(root: Node, location: Sequence[str | int]) -> list[Node]:
    """The nodes on the way to an error. Steps that are not in the file, such as a union's, are passed."""
    trail = [root]
    for step in location:
        node = trail[-1]
        if not isinstance(node, SequenceNode):
            trail += [child] if (child := fields_of(node).get(str(step))) else []
        elif isinstance(step, int) and step < len(node.value):
            trail.append(node.value[step])
    return trail


def _problems(root: Node, error: ValidationError) -> list[str]:
    problems = []
    for detail, problem in zip(error.errors(), validation_problems(error), strict=True):
        if detail["type"] == "too_short" and len(detail["input"]) >= detail["ctx"]["min_length"]:
            continue  # Only for want of the items that were wrong.
        trail = _trail(root, detail["loc"])
        names = [name for node in trail[1:] if (name := _name(node))]
        place = ", ".join([f"line {line_of(trail[-1])}", *names[-1:]])
        problems.append(f"{place}: {problem}" if detail["loc"] else problem)
    return problems


def _name(node: Node) -> str | None:
    named = ((key, fields_of(node).get(key)) for key in NAMING_KEYS)
    return next(
        (f"{key} {name.value}" for key, name in named if isinstance(name, ScalarNode) and name.value), None
    )


OCTAL_OR_BASE_60 = re.compile(r"[-+]?(0[0-7]+|[1-9]\d*(:[0-5]?\d)+)")
# Other keys that take text refuse these themselves.
CHANGED_NAME = re.compile(r"\d+\.\d+0|\d+e\d+|yes|no|on|off", re.IGNORECASE)
RELEASE_KEYS = ("release", "earlier")
"""Their values are read by their spelling, whatever Hydra makes of them."""


def check_config_file(path: Path) -> Node:
    if not _is_utf8(path):
        raise InputError(f"{path} is not UTF-8, and Hydra reads nothing else. Save it as UTF-8.")
    root = read_nodes(path)
    if not _holds_settings(root):
        raise InputError(f"{path} must hold lines of `key: value`.")
    for key, node in _unquoted("", root):
        text = node.value
        if key in RELEASE_KEYS:
            continue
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
