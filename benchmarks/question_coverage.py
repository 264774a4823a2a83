"""Measures the planted defects that 250 drafts notice, with and without the choice by gaps.

    python -m benchmarks.question_coverage [FOLDER]

It measures `climate` and its own questions, or else a folder of tables. Drafting has seed 0.
"""

import json
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

import yaml

from benchmarks.meter import measure
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.readiness import readiness_study
from leadline.studies.readiness.drafting.drafter import Drafter
from tests.support.projects import plain_project

COUNT = 250
OF_A_MEASURE = ("wrong_unit", "sentinel", "swapped_columns")


def share(counts: list[dict]) -> str:
    noticed, planted = (sum(each[key] for each in counts) for key in ("noticed", "planted"))
    return f"{noticed} of {planted} ({noticed / planted:.0%})"


def report(title: str, project: Path, study: str, slices: int) -> None:
    command = ["leadline", "questions", "coverage", "--json", "--seed", 101, "--slices", slices, study]
    cost, output = measure(command, project)
    found = json.loads(output)
    measures = share([counts["whole"] for kind, counts in found["kinds"].items() if kind in OF_A_MEASURE])
    cells = [title, found["questions"], measures, share([found["whole"]]), share([found["sliced"]])]
    print("|", " | ".join(map(str, cells)), f"| {cost.cpu_seconds:.0f} |")
    print("  ", {kind: share([counts["sliced"]]) for kind, counts in found["kinds"].items()}, flush=True)


def compare(project: Path, name: str, slices: int) -> None:
    study, file = f"study={name}", project / "gold" / name / "questions.yml"
    file.write_text("questions: []\n")
    with Drafter(readiness_study(Project.find(project), Request.parse([study]))) as drafter:
        unchosen = list(islice(drafter.checked(drafter.candidates(0)), COUNT))
    cost, output = measure(["leadline", "questions", "draft", "--count", COUNT, "--json", study], project)
    chosen = [each for each in json.loads(output)["drafts"] if not each.get("flags")]
    groups, tiers = (Counter(each[key] for each in chosen) for key in ("group", "tier"))
    print(f"draft: {cost}; {len(groups)} groups; {dict(tiers)}")
    for title, questions in {
        "Drafts, chosen by gaps": [{k: v for k, v in each.items() if k != "reference"} for each in chosen],
        "Drafts, as the templates give them": [
            each.model_dump(mode="json", exclude_defaults=True) for each in unchosen
        ],
    }.items():
        file.write_text(yaml.safe_dump({"questions": questions}))
        report(title, project, study, slices)


def main(folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project")
        if folder:
            init = ["leadline", "init", project, "--release", f"v1={Path(folder).resolve()}"]
            print(f"init: {measure(init, Path(scratch))[0]}")
            compare(project, "main", slices=5)
        else:
            project.mkdir()
            report("Its own", plain_project(project).folder, "study=climate", slices=30)
            compare(project, "climate", slices=30)


if __name__ == "__main__":
    main(*sys.argv[1:])
