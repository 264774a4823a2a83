"""What the command line says of the paid trials. The maker pins it, and the tests compare it."""

import hashlib
import json

import yaml

STUDIES = ("climate", "soil", "beam", "beam-repeat", "standards")
PAID = ("scripted", "scripted-openai", "own-class", "own-function")
EVERY_STUDY = f"study={','.join(STUDIES)}"
NEVER_RUN = [
    {"model": "sonnet-5-5", "effort": "high"},
    *({"model": name} for name in ("opus-5-5", "haiku-5-5", "openai", "claude-code", "codex", "own-command")),
]


def cell_of(row):
    return " ".join(row[name] for name in ("study", "model", "effort", "condition"))


def paid_plan(project):
    """For each paid cell, how many trials are reused and how many would run, follow-ups included."""
    plan = project.json("plan", "-m", EVERY_STUDY)
    cells = {
        cell_of(cell): {"stored": cell["reused"] + cell["rescored"], "run": cell["run"]}
        for cell in plan["cells"]
        if cell["model"] in PAID
    }
    return {"cells": cells, "limit_usd": plan["limit_usd"], "spent_usd": round(plan["spent_usd"], 9)}


def paid_results(project):
    return {
        f"{cell_of(row)} {row['case']}": {name: value for name, value in row.items() if value is not None}
        for row in project.json("results", EVERY_STUDY)
        if row["model"] in PAID
    }


def paid_metrics(project):
    return {
        f"{study} {cell}": numbers
        for study in STUDIES
        for cell, numbers in json.loads((project.folder / f"metrics/{study}.json").read_text()).items()
        if cell.partition("_")[0] in PAID
    }


def first_keys(project, study):
    """For each cell, a hash of the keys of all its cases, with shipped models and coding CLIs as well.

    It runs no trial, and it rewrites the project's `params.yaml`.
    """
    path = project.folder / "params.yaml"
    studies = yaml.safe_load(path.read_text())["studies"]
    paid = [each for each in studies[study]["models"] if each["model"] in PAID]
    studies[study]["models"] = paid + [each | {"conditions": paid[0]["conditions"]} for each in NEVER_RUN]
    path.write_text(yaml.safe_dump({"studies": studies}))
    # Any other endpoint than a provider's own would enter the keys.
    project.leadline("stage", "plan", study, ANTHROPIC_BASE_URL="", OPENAI_BASE_URL="")
    cells = json.loads((project.folder / f"data/plans/{study}.json").read_text())["cells"]
    return {cell: f"{len(keys)} keys, {_digest(keys)}" for cell, keys in cells.items()}


def _digest(keys):
    return hashlib.sha256(json.dumps(keys, sort_keys=True).encode()).hexdigest()[:16]
