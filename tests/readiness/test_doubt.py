"""An answer is right only if all of it is accounted for."""

import json
import random
import subprocess
import sys

import pytest

from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import mark_answer


def grade(answer, reference, kind=None, text="Which?", **keys):
    kind = kind or ("text" if isinstance(reference, str) else "number")
    question = Question.model_validate({"id": "Q", "kind": kind, "text": text, "sql": "-", **keys})
    return mark_answer(f"FINAL ANSWER: {answer}", question, reference)


def outcome(*given, **keys):
    scores = grade(*given, **keys).scores
    return {(1, 0): "right", (0, 1): "doubtful", (0, 0): "wrong"}[
        scores["correct"].value, scores["doubtful"].value
    ]


DEPTH = {"text": "How deep is the deepest cast, in metres?"}
FRACTION = {"text": "What fraction of tows had eggs?"}
MILLIONS = {"text": "What was the catch, in millions of tonnes?"}
GAP = {"kind": "boolean", "text": "Is there a gap in the record?"}
EITHER = {"text": "Which is more common, anchovy or sardine?"}


@pytest.mark.parametrize(
    ("expected", "answer", "reference", "keys"),
    [
        *(
            ("doubtful", each, "no", GAP)
            for each in ("No idea", "Yes, no doubt", "Yes, there is no gap", "No data")
        ),
        *(("doubtful", each, "no", {}) for each in ("No idea", "Yes, no doubt", "Yes, there is no gap")),
        ("right", "No, there is no gap.", "false", GAP),
        ("right", "Yes, there is a gap", "true", GAP),
        ("doubtful", "Yes, there is no gap", "true", GAP),
        ("wrong", "Yes", "false", GAP),
        ("right", "Yes", "true", {}),
        ("doubtful", "sandy loam", "loam", {"text": "Which soil is at the sandy site?"}),
        ("doubtful", "no significant trend", "significant", {"text": "Is the trend significant?"}),
        *(("doubtful", each, "sardine", EITHER) for each in ("anchovy, sardine", "sardine, with anchovy")),
        ("right", "Sardine is more common", "sardine", EITHER),
        ("wrong", "anchovy", "sardine", EITHER),
        *(("doubtful", each, "Birch", {}) for each in ("It isn't Birch", "Alder beats Birch", "Birch?")),
        *(("doubtful", each, "A", {}) for each in ("A+", "A-", "B (A)")),
        ("doubtful", "B (A)", "B", {}),
        ("doubtful", "Site 4, Site 5", "Site 4", {}),
        ("doubtful", "OR (IN)", "OR", {}),
        *(("doubtful", each, "eggs", {}) for each in ("larvae, eggs", "eggs, with larvae")),
        ("right", "36%", 36, {"text": "What share had eggs?"}),
        ("right", "Mussels and Clams", "Mussels & Clams", {}),
        ("right", "California (CA)", "California", {"also": ["CA"]}),
        ("doubtful", "31 adults + 12 juveniles = 43", 31, {}),
        ("right", "31 adults + 12 juveniles = 43", 43, {}),
        ("right", "19 tows × 4 nets = 76", 76, {}),
        *(("doubtful", each, 2, {}) for each in ("2 and a half", "2 h 20 min", "2 dozen", "2k", "2 (3)")),
        ("right", "Two", 2, {}),
        *(("right", each, 1200, DEPTH) for each in ("1200 m", "1.2 km", "1,200 metres", "1200 m (1.2 km)")),
        *(("doubtful", each, 1200, DEPTH) for each in ("1200 km", "1200 kg", "1200 m (1.3 km)")),
        ("wrong", "1.3 km", 1200, DEPTH),
        ("doubtful", "15 °F", 15, {"unit": "°C"}),
        ("doubtful", "15 °F", 15, {"text": "What is the mean temperature in °C?"}),
        ("right", "59 °F", 15, {"unit": "degC"}),
        ("right", "0.023 °C/yr", 0.23, {"text": "What is the trend, in °C per decade?"}),
        ("right", "8.6 µmol kg⁻¹", 8.6, {"unit": "umol/kg"}),
        ("right", "146 larvae per 10 m²", 146, {"unit": "larvae per 10 m²"}),
        ("doubtful", "146 larvae per 100 m²", 146, {"unit": "larvae per 10 m²"}),
        *(("right", each, 100 / 7, {}) for each in ("14.285714", "14.29", "14.3", "100/7")),
        *(("wrong", each, 100 / 7, {}) for each in ("14", "14.28", "14.30")),
        ("wrong", "14.3", 100 / 7, {"tol": {"abs": 0}}),
        ("right", "12300", 12345.6, {}),
        ("wrong", "12300", 12345, {}),
        ("right", "36%", 0.36, FRACTION),
        ("doubtful", "0.36%", 0.36, FRACTION),
        ("doubtful", "0.36%", 0.36, {}),
        ("right", "0.36%", 0.36, {"text": "What percentage had eggs?"}),
        *(("right", each, 1.2, MILLIONS) for each in ("1.2 million tonnes", "1.2", "1,200,000 t", "1.2 Mt")),
        *(("doubtful", each, 1.2, MILLIONS) for each in ("1.2 billion tonnes", "1.2 tonnes")),
        ("right", "8.100000381469727", 8.1, {}),
        ("right", "8.1", 8.100000381469727, {"tol": {"abs": 0}}),
        ("wrong", "16777216", 16777217, {}),
        ("doubtful", "2024-02-01, I guess", "2024-02-01", {"kind": "date"}),
        ("doubtful", "Peru, probably Chile", '["Chile", "Peru"]', {"kind": "list"}),
        ("wrong", "Peru, Chile, Cuba", '["Chile", "Peru"]', {"kind": "list"}),
        ("right", "Eggs fell after 1998", "Eggs fell after 1998.", {"kind": "statement"}),
        ("doubtful", "Eggs rose", "Eggs fell after 1998.", {"kind": "statement"}),
        ("wrong", "NOT AVAILABLE", "Eggs fell after 1998.", {"kind": "statement"}),
    ],
)
def test_an_answer_is_right_wrong_or_doubtful(expected, answer, reference, keys):
    assert outcome(answer, reference, **keys) == expected
    assert outcome(grade(answer, reference, **keys).answer, reference, **keys) == expected


def test_a_doubt_says_what_is_not_accounted_for():
    assert "'sandy' is not accounted for" in grade("sandy loam", "loam").scores["correct"].reason


def test_an_answer_in_the_models_reasoning_is_no_answer():
    question = Question(id="Q", kind="number", text="How many?", answer="5")
    found = mark_answer("<think>\nFINAL ANSWER: 5\n</think>\nI could not work it out.", question, 5)
    assert (found.answer, found.scores["correct"].value) == (None, 0)


PARTS = {"mean": {"kind": "number"}, "lake": {"kind": "text"}, "fish": {"kind": "list"}}
WHOLE = {"mean": 100 / 7, "lake": "Tahoe", "fish": ["cod", "eel"]}


@pytest.mark.parametrize(
    ("answer", "expected", "right"),
    [
        ("mean: 14.29; lake: Tahoe; fish: eel, cod", "right", 3),
        ("\n- **Mean**: 14.29\n- Lake: Tahoe\n- Fish: eel and cod", "right", 3),
        ("@mean[14.29] @lake[Tahoe], @fish[cod, eel]", "right", 3),
        (json.dumps(WHOLE), "right", 3),
        (f"\n```json\n{json.dumps(WHOLE, indent=2)}\n```", "right", 3),
        ("mean: 15; lake: Tahoe; fish: eel, cod", "wrong", 2),
        ("mean: 14.29; lake: NOT AVAILABLE", "wrong", 1),
        ("mean: 14.29 or 15; lake: Tahoe; fish: eel, cod", "doubtful", 2),
        ("mean: 14.29; mean: 15; lake: Tahoe; fish: eel, cod", "doubtful", 2),
        ("It is not mean: 14.29; lake: Tahoe; fish: eel, cod", "doubtful", 3),
    ],
)
def test_each_part_is_marked_by_its_kind(answer, expected, right):
    keys = {"reference": json.dumps(WHOLE), "kind": "parts", "parts": PARTS}
    found = grade(answer, **keys)
    assert (outcome(answer, **keys), found.scores["parts_right"].value) == (expected, right / 3)
    assert grade(found.answer, **keys) == found


HARMLESS = ["{}", "**{}**", "{}.", "The answer is {}", "{} (n = 412)", "{}, based on the data", "`{}`"]
HARMFUL = [
    *("not {it}", "it isn't {it}", "{it} or {rival}", "{rival}, {it}", "{it}, {rival}", "{it} ({rival})"),
    *("{rival} ({it})", "{rival}, not {it}", "{it}/{rival}", "{it} and {rival}", "{it}; {rival}", "{it}?"),
    *("less than {it}", "{it} {word}", "{word} {it}", "{it} ({word})", "{word}: {it}", "{rival}"),
    *("{it} is wrong", "{it} - {rival}", "{it} to {rival}", "{it}: {rival}", "{it} {unit}", "{rival} {unit}"),
]


@pytest.mark.parametrize(
    ("reference", "value", "rival", "keys"),
    [
        (1200, "1200", "1300", DEPTH),
        (15.25, "15.25 °C", "17.5", {"unit": "°C"}),
        (0.36, "0.36", "0.63", FRACTION),
        ("sardine", "sardine", "anchovy", EITHER),
        ("Nino 3", "Nino 3", "Nino 4", {"text": "Which Nino region is warmest?"}),
        ("true", "yes", "no", GAP),
        ("2024-02-01", "2024-02-01", "2024-03-05", {"kind": "date"}),
    ],
)
def test_no_wrapping_makes_a_wrong_answer_right(reference, value, rival, keys):
    chance = random.Random(0)
    for _ in range(200):
        dress = chance.choice(HARMLESS)
        assert outcome(dress.format(value), reference, **keys) == "right", dress
        answer = chance.choice([value, rival])
        for form in chance.choices(HARMFUL, k=chance.randint(1, 2)):
            word = "".join(chance.choices("abdeilnorstu", k=8))
            answer = form.format(it=answer, rival=rival, word=word, unit=chance.choice(["km", "°F", "%"]))
        assert outcome(dress.format(answer), reference, **keys) != "right", answer


def test_pint_is_not_loaded_for_the_questions_own_unit():
    code = (
        "import sys; from leadline.studies.readiness.scoring import Question, mark_answer\n"
        "question = Question(id='Q', kind='number', text='Depth?', unit='m', answer='5')\n"
        "for each in ('5', '5 m'):\n"
        "    assert mark_answer('FINAL ANSWER: ' + each, question, 5).scores['correct'].value\n"
        "assert 'pint' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
