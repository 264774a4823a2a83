"""Measures the marker against people's marks of short answers to trivia questions.

    python benchmarks/judged_answers.py FOLDER

The folder holds the NQ301 files of ehsk/OpenQA-eval (MIT), whose annotators made the marks. Each answer is
marked as `text`, with the question's gold answers as its spellings.
GPT-4's stored rulings then stand in for a model's.
"""

import csv
import json
import sys
from pathlib import Path

from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import mark_answer


def acceptable(path: Path) -> dict[tuple[str, str], bool]:
    with path.open(newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {(row["Question"], row["Model answer"]): row["Acceptable?"] == "Yes" for row in rows}


def report(label: str, marks: dict[tuple[str, str], bool], people: dict[tuple[str, str], bool]) -> None:
    for name, truth in (("false accepts", False), ("false rejects", True)):
        errors = [marks[each] != truth for each in people if people[each] == truth]
        print(f"{label}, {name}: {sum(errors)} of {len(errors)} ({sum(errors) / len(errors):.1%})")


def main(folder: Path) -> None:
    people, model = (acceptable(folder / f"NQ301_{each}.tsv") for each in ("human", "gpt-4"))
    lines = (folder / "NQ301_text-davinci-003_zeroshot.jsonl").read_text().splitlines()
    gold = {each["question"]: each["answer"] for each in map(json.loads, lines)}
    marked, ruled, doubtful = {}, {}, 0
    for key in people:
        text, answer = key
        reference, *also = gold[text]
        question = Question(id="Q", kind="text", text=text, answer=reference, also=tuple(also))
        scores = mark_answer(f"FINAL ANSWER: {answer}", question, reference).scores
        marked[key] = bool(scores["correct"].value)
        ruled[key] = model.get(key, False) if scores["doubtful"].value else marked[key]
        doubtful += bool(scores["doubtful"].value)
    print(f"{len(people)} answers, {doubtful} doubtful, {len(people.keys() - model.keys())} with no ruling")
    report("marker", marked, people)
    report("with rulings", ruled, people)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
