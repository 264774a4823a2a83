"""The workload as an Inspect AI task. Its `local` sandbox isolates nothing."""

from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import pattern
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash


@task
def questions(path: str) -> Task:
    return Task(
        dataset=json_dataset(path),
        solver=[use_tools(bash(timeout=60)), generate()],
        scorer=pattern(r"FINAL ANSWER: (\S+)"),
        sandbox="local",
    )
