"""Reads a tool step in the same way whichever agent made it."""

import json
from dataclasses import dataclass
from typing import Literal

from leadline.core.records import Step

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
