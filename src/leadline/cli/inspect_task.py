"""A seeded-defect study as an Inspect task: inspect eval leadline/seeded_defects --model none

Inspect loads this module for every evaluation, so Leadline itself is loaded only when the task is asked for.
"""

from inspect_ai import Task, task


@task
def seeded_defects(study: str = "standards", agent: str | None = None, overrides: str = "") -> Task:
    """`agent` names a file of conf/model/. `overrides` are Leadline's own, with spaces between them."""
    from leadline.operations.inspect_task import task_for

    return task_for([f"study={study}", *([f"model={agent}"] if agent else []), *overrides.split()])
