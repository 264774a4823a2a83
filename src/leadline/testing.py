"""For a project's own tests."""

from pathlib import Path
from typing import Any

import leadline


def assert_gate(study: str, *overrides: str, project: Path | str = ".", **rules: Any) -> None:
    """Raise `AssertionError` with the gate's report unless `leadline.run_gate` passes. It takes the same."""
    from leadline.core.storage.project import Project
    from leadline.report.gate import verdict_markdown

    __tracebackhide__ = True
    verdict = leadline.run_gate(f"study={study}", *overrides, project=Project.find(project).root, **rules)
    if not verdict.passed:
        raise AssertionError(verdict_markdown(verdict))
