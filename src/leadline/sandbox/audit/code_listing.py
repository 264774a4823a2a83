"""A trial's `code.md`: what it ran, wrote and fetched, in order and without output."""

import re
from pathlib import PurePosixPath

from leadline.core.records import Outcome, Step
from leadline.sandbox.audit.steps import Action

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
