"""Model-written answers and labels, made without sight of the marker."""

import json
from pathlib import Path

import pytest
import yaml

from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import mark_answer

CASES = yaml.safe_load(Path(__file__).with_name("blind_marks.yml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["answer"][:60])
def test_an_answer_gets_the_mark_that_its_writer_expected(case):
    keys = {key: value for key, value in case.items() if key in Question.model_fields and key != "answer"}
    reference = case["reference"]
    reference = json.dumps(reference) if isinstance(reference, list | dict | bool) else reference
    scores = mark_answer(
        f"FINAL ANSWER: {case['answer']}", Question(id="Q", sql="-", **keys), reference
    ).scores
    found = "right" if scores["correct"].value else "doubtful" if scores["doubtful"].value else "wrong"
    allowed = ("wrong", "doubtful") if case["expected"] == "not right" else (case["expected"],)
    assert found in allowed, (
        f"{case['text']} {reference} | {case['answer']} | {case['expected']} | {scores['correct'].reason}"
    )
