"""Measures how often `leadline why` names the right slip, a wrong one, or one for a random answer.

    python -m benchmarks.why FOLDER SET [--list] [--cpu]

The folder holds `calcofi/providers/`. The set is the name of one in `benchmarks/wrong_solutions/`.
`--list` prints each solution's cause. `--cpu` measures only the time for 250 questions.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from decimal import Decimal
from itertools import cycle, islice
from pathlib import Path

import sqlglot
import yaml

from benchmarks.meter import measure
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import open_study
from leadline.studies.readiness.why.slips import find_slips
from tests.support.needs import REPOSITORY
from tests.support.small_study import study_on
from tests.support.wrong_answers import answered

SETS = Path(__file__).with_name("wrong_solutions")
RANDOM_ANSWERS = 20
"""For each solution that is a number."""
QUESTIONS = 250


def with_one_column(question: dict) -> dict:
    """Leadline refuses a reference that also selects what it is ordered by, so that moves to ORDER BY."""
    tree = sqlglot.parse_one(question["sql"], "duckdb")
    if len(tree.selects) == 1:
        return question
    first, *others = tree.selects
    meanings = {each.alias: each.unalias() for each in others}
    for key in tree.args["order"].expressions:
        key.set("this", meanings.get(key.this.name, key.this))
    return question | {"sql": tree.select(first, append=False).sql("duckdb")}


def given(solution: dict) -> tuple[str, ...]:
    """SQL comes with its code as the transcript, and pandas with the answer alone."""
    return (
        solution["question"],
        solution["answer"],
        *([solution["code"]] if solution["language"] == "sql" else []),
    )


def verdict(slips, solution: dict, kinds: list[str]) -> str:
    columns = {each.lower() for each in solution["columns"]}
    fit = [each.kind in kinds and columns & set(map(str.lower, each.columns)) for each in slips]
    return "none" if not slips else "right" if all(fit) else "wrong"


def report(label: str, verdicts: list[str]) -> None:
    counts = Counter(verdicts)
    shares = (
        f"{each} {counts[each]} ({counts[each] / len(verdicts):.0%})" for each in ("right", "wrong", "none")
    )
    print(f"{label}, {len(verdicts)} solutions: {', '.join(shares)}")


def random_answers(study, solutions: list[dict]):
    """Within 20% of the reference, with as many digits as the solution's answer has."""
    draw = random.Random(0)
    for solution in solutions:
        question, reference = study.answer_key[solution["question"]]
        for _ in range(RANDOM_ANSWERS if question.kind == "number" else 0):
            value, digits = (
                reference * draw.uniform(0.8, 1.2),
                len(Decimal(solution["answer"]).as_tuple().digits),
            )
            yield (
                question.id,
                round(value) if isinstance(reference, int) else f"{Decimal(f'{value:.{digits - 1}e}'):f}",
            )


def accuracy(study, solutions: list[dict], kinds: dict[str, list[str]]) -> None:
    def verdicts(chosen: list[dict], answers) -> list[str]:
        found = find_slips(study, answered(study, answers))
        marks = [verdict(slips, each, kinds[each["id"]]) for slips, each in zip(found, chosen, strict=True)]
        for each, mark, slips in zip(chosen, marks, found, strict=True) if "--list" in sys.argv else ():
            print(" ", each["id"], mark, [(slip.kind, *slip.columns) for slip in slips])
        return marks

    marks = verdicts(solutions, map(given, solutions))
    report("All", marks)
    for language in ("sql", "pandas"):
        report(
            language,
            [mark for mark, each in zip(marks, solutions, strict=True) if each["language"] == language],
        )
    in_sql = [each for each in solutions if each["language"] == "sql"]
    report("sql, without the transcript", verdicts(in_sql, [given(each)[:2] for each in in_sql]))
    wrong = [each for each in answered(study, random_answers(study, solutions)) if not each.value()]
    explained = sum(map(bool, find_slips(study, wrong)))
    print(f"Random wrong answers with a cause: {explained} of {len(wrong)} ({explained / len(wrong):.1%})")


def cpu(folder: Path, data: Path, questions: list[dict], solutions: list[dict]) -> None:
    """Each solution gets copies of its question, which share no cached result as their SQL differs."""
    by_id, copies, answers = {each["id"]: each for each in questions}, [], []
    for n, solution in enumerate(islice(cycle(solutions), QUESTIONS)):
        own = by_id[solution["question"]]
        copies.append(own | {"id": f"Q{n}", "text": f"{own['text']} ({n})", "sql": f"{own['sql']} -- {n}"})
        answers.append([f"Q{n}", *given(solution)[1:]])
    study = study_on(folder, data, copies)
    study.cases()  # The run that bought the trials has computed the references.
    (folder / "answers.json").write_text(json.dumps(answers))
    for label in ("first time", "again"):
        cost, _ = measure([sys.executable, "-m", "benchmarks.why", "--trace", folder], REPOSITORY)
        print(f"{QUESTIONS} questions, {label}: {cost}")


def trace(folder: Path) -> None:
    study = open_study(Project.find(folder / "lab"), Request())
    find_slips(study, answered(study, json.loads((folder / "answers.json").read_text())))


def main(shared: Path, name: str) -> None:
    written, kinds = (yaml.safe_load((SETS / f"{each}.yml").read_text()) for each in (name, f"{name}_kinds"))
    questions, data = list(map(with_one_column, written["questions"])), shared.resolve() / "calcofi/providers"
    with tempfile.TemporaryDirectory() as folder:
        if "--cpu" in sys.argv:
            cpu(Path(folder), data, questions, written["solutions"])
        else:
            accuracy(study_on(Path(folder), data, questions), written["solutions"], kinds)


if __name__ == "__main__":
    trace(Path(sys.argv[2])) if sys.argv[1] == "--trace" else main(Path(sys.argv[1]), sys.argv[2])
