"""`history` and `report` in a repository of many commits, a fifth of which hold new scores.

    python -m benchmarks.commits

The oracle is scored once. Each scored commit holds a synthetic copy of that sheet, with six cells of which
about a fifth of the answers are wrong, and a `dvc.lock` of its own. The commits are spread over the releases.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import yaml

from benchmarks.meter import measure
from benchmarks.workload import ANSWER, question_project
from leadline.core.cells import cell_file_name

SHEET = "data/scores/main.json"
SCORED_EVERY, CELLS, LOCKED_STAGES = 5, 6, 7


def synthetic_sheet(real: dict, release: int, seed: int) -> str:
    chance, rows, agents, settings = random.Random(seed), [], {}, {}
    first = real["rows"][0]
    own = [
        row
        for row in real["rows"]
        if (row["model"], row["condition"]) == (first["model"], first["condition"])
    ]
    for model in (f"model-{number}" for number in range(CELLS)):
        cell = cell_file_name(model, "default", first["condition"])
        agents[cell], settings[cell] = {"model": model}, next(iter(real["settings"].values()))
        for row in own:
            is_right = chance.random() < 0.8
            scores = row["scores"] | {"correct": {"value": float(is_right), "reason": "synthetic"}}
            trial = {"trial": f"{chance.getrandbits(64):016x}", "answer": str(ANSWER + (not is_right))}
            rows.append(row | trial | {"model": model, "role": "agent", "scores": scores, "cost_usd": 0.01})
    version = {
        "factors": real["factors"] | {"release": f"week-{release}"},
        "hashes": real["hashes"] | {"release": f"{release:064x}"},
    }
    return json.dumps(real | version | {"agents": agents, "settings": settings, "rows": rows})


def synthetic_lock(seed: int) -> str:
    def pins(folder: str) -> list[dict]:
        return [{"path": f"{folder}/{n}", "hash": "md5", "md5": f"{seed:032x}", "size": n} for n in range(4)]

    stage = {"cmd": "leadline stage run main"}
    stages = {
        f"stage{n}": stage | {"deps": pins("conf"), "outs": pins("plots")} for n in range(LOCKED_STAGES)
    }
    stages["stage0"]["outs"][0]["path"] = "data/transcripts/main"
    return yaml.safe_dump({"schema": "2.0", "stages": stages})


def commit_stream(real: dict, commits: int, releases: int) -> Iterator[str]:
    """In the language of `git fast-import`."""
    for number in range(commits):
        files = {"notes.md": str(number)}
        if number % SCORED_EVERY == 0:
            files[SHEET] = synthetic_sheet(real, number * releases // commits, number)
            files["dvc.lock"] = synthetic_lock(number)
        yield f"commit refs/heads/many\ncommitter A <a@example.org> {number} +0000\ndata 0\n"
        if number == 0:
            yield "from refs/heads/start\n"
        for path, text in files.items():
            yield f"M 100644 inline {path}\ndata {len(text.encode())}\n{text}\n"


def build(folder: Path, commits: int, releases: int, questions: int) -> Path:
    project = question_project(folder, questions)
    for stage in ("run", "report"):
        measure(["leadline", "stage", stage, "main"], project)
    real = json.loads((project / SHEET).read_text())
    (project / SHEET).unlink()
    git = ["git", "-C", str(project), "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for words in ("init -q", "checkout -qb start", "add -A", "commit -qm start"):
        subprocess.run([*git, *words.split()], check=True)
    importing = [*git, "-c", "pack.compression=1", "fast-import", "--quiet"]
    with subprocess.Popen(importing, stdin=subprocess.PIPE, text=True) as importer:
        importer.stdin.writelines(commit_stream(real, commits, releases))
    subprocess.run([*git, "checkout", "-qf", "many"], check=True)
    return project


@click.command(help=__doc__)
@click.option("--commits", default=2000)
@click.option("--releases", default=10)
@click.option("--questions", default=250)
def main(commits: int, releases: int, questions: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = build(Path(scratch), commits, releases, questions)
        for name in ("history", "history again"):
            cost, printed = measure(["leadline", "history", "--json"], project)
            click.echo(f"{name:14}{cost}")
            points = json.loads(printed)["points"]
            if sum(point["version"].startswith("week-") for point in points) != releases * CELLS:
                sys.exit("The history lacks some cell at some release.")
        click.echo(f"{'report':14}{measure(['leadline', 'report'], project)[0]}")


if __name__ == "__main__":
    main()
