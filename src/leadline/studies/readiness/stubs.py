"""Replaces the held-out entries of a questions file by stubs, and leaves the rest as it was written."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from leadline.core.records import Json
from leadline.data.yaml_files import LOADER, yaml_text
from leadline.studies.readiness.questions import JSON_LINES, Question, QuestionFile

COMMENTS_ABOVE = re.compile(r"(?:^[ \t]*#.*\n)+(?=[ \t]*-\s*\Z)", re.MULTILINE)


def with_stubs(text: str, questions: Sequence[Question], path: Path) -> str:
    """`questions` are those that the text lists. The comments above and within an entry go with it."""
    if path.suffix.lower() in JSON_LINES:
        lines = zip(filter(str.strip, text.split("\n")), questions, strict=True)
        return "".join(f"{json.dumps(_stub(each)) if each.held_out else line}\n" for line, each in lines)
    root = next(node for node in yaml.compose_all(text, LOADER) if node.value)
    if isinstance(root, yaml.MappingNode):
        root = next(value for key, value in root.value if key.value == "questions")
    for node, question in reversed(list(zip(root.value, questions, strict=True))):
        if question.held_out:
            start, end = node.start_mark.index, len(text[: _end(node)].rstrip())
            stub = json.dumps(_stub(question), ensure_ascii=False)
            inner_comments = rf"\A(?:[ \t]+#.*)?(?:\s*\n[ \t]{{{node.start_mark.column},}}#.*)*"
            text = COMMENTS_ABOVE.sub("", text[:start]) + stub + re.sub(inner_comments, "", text[end:])
    return text


def written_afresh(file: QuestionFile, path: Path) -> str:
    """The file with stubs, for when its own text cannot be kept, as when entries share YAML anchors."""
    entries = [_stub(each) if each.held_out else entry_of(each) for each in file.questions]
    return as_text(entries, path, file.release)


def entry_of(question: Question) -> Json:
    return question.model_dump(mode="json", exclude_defaults=True, exclude={"script"})


def as_text(entries: Sequence[Json], path: Path, release: str | None = None) -> str:
    """A questions file in the format that its name says."""
    if path.suffix.lower() in JSON_LINES:
        return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in entries)
    content = {**({"release": release} if release else {}), "questions": list(entries)}
    if path.suffix.lower() == ".json":
        return json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    return yaml_text(content, width=110)


def _stub(question: Question) -> Json:
    return {"id": question.id, "held_out": True}


def _end(node: yaml.Node) -> int:
    """A block's own end lies at the start of whatever follows, past any comments on that."""
    if not isinstance(node, yaml.CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    last = node.value[-1]
    return _end(last[1] if isinstance(last, tuple) else last)
