"""For a project's own tests."""

import contextlib
from pathlib import Path
from typing import Any


def assert_gate(study: str, *overrides: str, project: Path | str = ".", **rules: Any) -> None:
    """Fail as `leadline gate study=STUDY` would, with its report as the message.

    `rules` are `stochastic`, `alpha`, `tolerance` and `better`, such as `better={"mae": "lower"}`.
    """
    from leadline.comparison.gate.verdicts import Rules
    from leadline.comparison.gate.wording import verdict_markdown
    from leadline.core.storage.project import Project
    from leadline.operations.gate import Gate

    __tracebackhide__ = True
    with contextlib.chdir(Project.find(Path(project)).root):
        verdict = Gate([f"study={study}", *overrides]).check(Rules(**rules))
    if not verdict.passed:
        raise AssertionError(verdict_markdown(verdict))
