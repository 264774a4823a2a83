"""A project of synthetic questions that all have one answer, and a scripted model that finds it."""

import json
import time
from pathlib import Path

from benchmarks.meter import cpu_seconds_so_far, measure
from tests.support.scripted import Reply, Request, use

ANSWER = 42
COMMANDS = (f"printf '{ANSWER - 2}\\n2\\n' > eggs; ls", "cat eggs", "awk '{n += $1} END {print n}' eggs")


class Model:
    """Runs the commands, then answers with what the last one printed."""

    def __init__(self) -> None:
        self.arrivals: list[float] = []
        self.answers: list[str] = []
        self.cpu_at_first_request = 0.0

    def __call__(self, request: Request) -> Reply | str:
        self.arrivals.append(time.time())
        if request.number == 0:
            self.cpu_at_first_request = cpu_seconds_so_far()
        if request.turn < len(COMMANDS):
            return use("bash", command=COMMANDS[request.turn])
        self.answers.append(request.tool_results[-1].strip())
        return f"FINAL ANSWER: {self.answers[-1]}"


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
