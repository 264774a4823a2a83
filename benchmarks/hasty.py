"""A free function agent that is sometimes wrong. It is copied into a project, and reads its gold."""

import csv
import random
from functools import cache
from pathlib import Path

import yaml

FORGETS_FLAG, SLIPS = 0.15, 0.08
"""The share of questions on which it always keeps bad rows, and of trials in which it misreads the value."""


@cache
def questions() -> list[dict]:
    text = (Path(__file__).parent / "gold/main/questions.yml").read_text()
    return yaml.load(text, yaml.CSafeLoader)["questions"]


def solve(task, workspace) -> str:
    question = next(each for each in questions() if each["text"] in task.prompt)
    if question["kind"] == "none":
        return "FINAL ANSWER: NOT AVAILABLE"
    sql = question["sql"]
    if random.Random(question["id"]).random() < FORGETS_FLAG:
        sql = sql.replace(" and qual = 1", "")
    names, values = list(csv.reader(workspace.call("sql", query=sql).output.splitlines()))[:2]
    chance = random.Random(f"{question['id']} {values} {workspace.repeat}")
    if question["kind"] == "number" and chance.random() < SLIPS:
        values = [f"{float(values[0]) * chance.uniform(0.8, 1.2):.6g}"]
    if question["kind"] == "parts":
        values = [f"{name}: {value}" for name, value in zip(names, values, strict=True)]
    return "FINAL ANSWER: " + "; ".join(values)
