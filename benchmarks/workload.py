"""A project of synthetic questions that all have one answer."""

import json
from pathlib import Path

from benchmarks.meter import measure

ANSWER = 42


def question_project(folder: Path, count: int) -> Path:
    """`questions.jsonl`, beside the project, has the same questions for the peers."""
    (folder / "release").mkdir(parents=True)
    rows = "".join(f"s{n},{eggs}\n" for n in range(count) for eggs in (ANSWER - 2, 2))
    (folder / "release" / "tows.csv").write_text("station,eggs\n" + rows)
    questions = [
        {
            "id": f"Q{n}",
            "tier": "retrieval",
            "kind": "number",
            "tol": {"abs": 0},
            "text": f"How many eggs were caught at station s{n}?",
            "sql": f"select sum(eggs) from tows where station = 's{n}'",
        }
        for n in range(count)
    ]
    (folder / "questions.yml").write_text(json.dumps({"questions": questions}))
    samples = ({"id": each["id"], "input": each["text"], "target": str(ANSWER)} for each in questions)
    (folder / "questions.jsonl").write_text("".join(json.dumps(sample) + "\n" for sample in samples))
    sources = ["--questions", folder / "questions.yml", "--release", f"v1={folder / 'release'}"]
    measure(["leadline", "init", folder / "project", *sources], folder / "release")
    return folder / "project"
