"""Reads a trial's tool steps whichever agent made them, and lists their code."""

import json
import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from leadline.core.records import Outcome, Step

Kind = Literal["shell", "sql", "read", "write", "edit", "fetch", "search", "planning", "other"]

KINDS: dict[str, Kind] = {
    **dict.fromkeys(("bash", "shell", "exec_command", "command_execution", "write_stdin"), "shell"),
    **dict.fromkeys(("read", "glob", "grep", "ls", "view_image", "read_file"), "read"),
    **dict.fromkeys(("edit", "multiedit", "notebookedit", "apply_patch", "file_change"), "edit"),
    **dict.fromkeys(("websearch", "web_search"), "search"),
    **dict.fromkeys(("todowrite", "update_plan", "todo_list", "toolsearch"), "planning"),
    **dict.fromkeys(("bashoutput", "killshell", "taskoutput", "taskstop"), "planning"),
    "sql": "sql",
    "write": "write",
    "webfetch": "fetch",
}
CODE_ARGUMENTS: dict[Kind, tuple[str, ...]] = {
    "shell": ("command", "cmd", "chars"),
    "sql": ("query",),
    "write": ("content",),
    "edit": ("new_string", "new_source", "patch", "input"),
    "fetch": ("url",),
    "search": ("query",),
}
PATH_ARGUMENTS = ("file_path", "notebook_path", "path")


@dataclass(frozen=True)
class Action:
    kind: Kind
    path: str
    """The file or folder that the tool was pointed at, if any."""
    code: str
    """The command, query, file content or address. For any other call, its arguments as JSON."""

    @classmethod
    def of(cls, step: Step) -> "Action":
        kind = KINDS.get(step.tool.lower(), "other")
        rest = dict(step.arguments)
        path = next((str(rest.pop(name)) for name in PATH_ARGUMENTS if name in rest), "")
        for name in CODE_ARGUMENTS.get(kind, ()):
            if isinstance(code := rest.get(name), str):
                return cls(kind, path, code)
        return cls(kind, path, json.dumps(rest, indent=2, ensure_ascii=False) if rest else "")


NO_TRANSCRIPT = "No transcript was imported."
LANGUAGES = {"shell": "bash", "sql": "sql", "other": "json", "read": "json"}
SUFFIX_LANGUAGES = {".py": "python", ".sh": "bash", ".sql": "sql", ".r": "r", ".json": "json"}


def code_listing(outcome: Outcome, *, imported: bool = False) -> str:
    """Each call is numbered by its place among the trial's tool calls, as in the audit."""
    if imported and not outcome.transcript:
        return NO_TRANSCRIPT + "\n"
    calls = (step for step in outcome.transcript if step.kind == "tool")
    sections = [_section(number, step) for number, step in enumerate(calls, start=1)]
    return "\n\n".join(sections or ["This trial called no tool."]) + "\n"


def _section(number: int, step: Step) -> str:
    action = Action.of(step)
    title = [f"## {number}.", step.tool if step.tool.isalnum() else _inline(step.tool)]
    title += [_inline(action.path)] if action.path else []
    title += ["(failed)"] if step.failed else []
    blocks = [" ".join(title)]
    if action.kind == "edit" and isinstance(old := step.arguments.get("old_string"), str):
        removed = [f"-{line}" for line in old.splitlines()]
        blocks.append(
            _fenced("\n".join([*removed, *(f"+{line}" for line in action.code.splitlines())]), "diff")
        )
    elif action.code:
        by_suffix = SUFFIX_LANGUAGES.get(PurePosixPath(action.path).suffix.lower(), "text")
        blocks.append(_fenced(action.code, LANGUAGES.get(action.kind, by_suffix)))
    return "\n\n".join(blocks)


def _fenced(code: str, language: str) -> str:
    fence = _backticks(code, at_least=3)
    return "\n".join([fence + language, code.removesuffix("\n"), fence])


def _inline(text: str) -> str:
    fence = _backticks(text, at_least=1)
    line = " ".join(text.split()) or "?"
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def _backticks(text: str, at_least: int) -> str:
    """More of them than the text ever has in a row."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
