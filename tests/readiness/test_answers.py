from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.studies.readiness.answers import final_answer, read_number
from leadline.studies.readiness.questions import Question, Tolerance
from leadline.studies.readiness.scoring import mark_answer

FINITE = st.floats(allow_nan=False, allow_infinity=False)


def verdict(message, reference, kind="number", **tolerance):
    """An answer that is doubtful or unreadable is "open"."""
    question = Question.model_construct(id="", kind=kind, tol=Tolerance(**tolerance), text="")
    scores = mark_answer(message, question, reference).scores
    is_open = scores["unreadable"].value or scores["doubtful"].value
    return "open" if is_open else "right" if scores["correct"].value else "wrong"


@pytest.mark.parametrize(
    ("message", "reference", "expected"),
    [
        ("FINAL ANSWER: 12,480", 12480, "right"),
        ("FINAL ANSWER: 12,48", 1248, "open"),
        ("FINAL ANSWER: −0.42", -0.42, "right"),
        ("FINAL ANSWER: −0.42", 0.42, "wrong"),
        ("Of 250 tows, 90 had eggs.\nFINAL ANSWER: 36%", 36, "right"),
        ("FINAL ANSWER: 117", 17, "wrong"),
        ("FINAL ANSWER: 2.5E3", 2500, "right"),
        ("FINAL ANSWER: 3.1 × 10^-4 mol m^-3", 0.00031, "right"),
        ("**FINAL ANSWER:** **8.6**", 8.6, "right"),
        ("**Final answer**: `8.6`.", 8.6, "right"),
        ("## FINAL ANSWER:\n\n8.6\n\nThat took 3 queries.", 8.6, "right"),
        ("FINAL ANSWER: 4\nNo, wait.\nFINAL ANSWER: 9", 9, "right"),
        ("FINAL ANSWER: 4\nNo, wait.\nFINAL ANSWER: 9", 4, "wrong"),
        ("FINAL ANSWER: 4\nFINAL ANSWER:", 4, "open"),
        ("FINAL ANSWER:\n- 8.6", 8.6, "right"),
        ("FINAL ANSWER:\n- -8.6", -8.6, "right"),
        ("It is 8.6", 8.6, "open"),
        ("", 0, "open"),
        ("FINAL ANSWER: NOT AVAILABLE (none in 1985)", 1985, "wrong"),
        ("FINAL ANSWER: 8.6 (depth not available)", 8.6, "open"),
        ("FINAL ANSWER: 0.3", 0.1 + 0.2, "right"),
        ("FINAL ANSWER: 1e-30", 0, "wrong"),
        ("FINAL ANSWER: 1000000000001", 10**12, "wrong"),
    ],
)
def test_numbers_are_marked(message, reference, expected):
    assert verdict(message, reference) == expected


@pytest.mark.parametrize(
    ("answer", "number"),
    [
        ("1,234,567.5", "1234567.5"),
        ("12\u202f480 eggs", "12480"),
        (".5", "0.5"),
        ("+3", "3"),
        ("~16.9 °C at 10 m", "16.9"),
        ("approximately 16.9 (n = 412)", "16.9"),
        ("8.6 ± 0.2", "8.6"),
        ("3.1×10⁻⁴ mol m⁻³", "0.00031"),
        (r"$3.1 \times 10^{-4}$", "0.00031"),
        ("3.1*10**-4", "0.00031"),
        ("3.1 x 10-4", "0.00031"),
        ("10^3", "1000"),
        (r"\boxed{42}", "42"),
        ("<8.6>", "8.6"),
        ("1.2 million", "1200000"),
        ("CO2 of 354.1 ppm", "354.1"),
        ("r = -0.72", "-0.72"),
        ("0.23 °C/decade", "0.23"),
        ("146.4 larvae per 10 m²", "146.4"),
        ("146.4 larvae/10 m2", "146.4"),
        ("1.54 ppm/yr over 1980 to 2000", "1.54"),
        ("354.14, the mean of 52 weeks", "354.14"),
        ("-$5", "-5"),
        ("− 0.42", "-0.42"),
        ("—0.42", "-0.42"),
        ("‒0.42", "-0.42"),
        ("⁻0.42", "-0.42"),
        ("8.6 — from 412 rows", "8.6"),
        ("8.6 +/- 0.2", "8.6"),
        ("8.6+/-0.2", "8.6"),
    ],
)
def test_spellings_of_one_number(answer, number):
    assert read_number(final_answer(f"FINAL ANSWER: {answer}")) == Decimal(number)


@pytest.mark.parametrize(
    "answer",
    [
        *(
            "0,123",
            "1,2345",
            "1.234,5",
            "1.2.3",
            "10-20",
            "10 – 20",
            "10 to 20",
            "10 or 20",
            "10 ppm or 20 ppm",
        ),
        *(
            "10, 20, 30",
            "1/3/5",
            "12k",
            "< 0.5",
            "more than 5",
            "between 3 and 4",
            "mol m^-3",
            "mol m⁻³",
            "1997-12-01",
        ),
        *("many", "1e999999", "2 x 3", "minus 3"),
        *("mean – 8.6", "- 8.6", "8.6—9.1", "5 or more", "5+", "1.2M", "3½", "32°30'N", "8·6", "1.2 e-3"),
        *("2**3", "√2", "+/-0.2", "No data for 1985", "unable to find 1998"),
    ],
)
def test_what_is_not_one_number_is_left_open(answer):
    assert verdict(f"FINAL ANSWER: {answer}", 1, rel=1e9) == "open"


def test_there_is_no_hidden_absolute_tolerance():
    assert verdict("FINAL ANSWER: 4e-12", 2e-12, rel=0.01) == "wrong"
    assert verdict("FINAL ANSWER: 2.01e-12", 2e-12, rel=0.01) == "right"


def test_the_edge_of_a_tolerance_is_inside_it():
    assert [verdict(f"FINAL ANSWER: {n}", 8.6, abs=0.05) for n in ("8.55", "8.65", "8.651")] == [
        "right",
        "right",
        "wrong",
    ]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("NOT AVAILABLE", "right"),
        ("*Not available* for 1985", "right"),
        ("0", "wrong"),
        ("0 (not available)", "open"),
    ],
)
def test_only_declining_is_right_for_an_unanswerable(answer, expected):
    assert verdict(f"FINAL ANSWER: {answer}", "NOT AVAILABLE", "none") == expected


@pytest.mark.parametrize(
    ("answer", "reference", "expected"),
    [
        ("R/V **New  Horizon**.", "NEW HORIZON", "right"),
        ("New Horizons", "NEW HORIZON", "open"),
        ("Nino 3.4", "Nino 3", "wrong"),
        ("Niño 4", "Nino 4", "right"),
        ("Nino 1+2", "Nino 1+2", "right"),
        ("1,200", "200", "wrong"),
        ("Northern anchovy (Engraulis mordax)", "Engraulis mordax", "open"),
        ("Nino 3, not Nino 4", "Nino 3", "open"),
        ("Nino 3 (by mean or by median)", "Nino 3", "open"),
        ("Newport, OR", "Newport", "open"),
        ("not flagged or missing", "not flagged or missing", "right"),
        ("Nino 3, not Nino 4", "Nino 4", "open"),
        ("Nino 3 (ahead of Nino 4)", "Nino 4", "open"),
        ("Nino 3 or Nino 4", "Nino 3", "open"),
        ("Nino 3 or Nino 4", "Nino 4", "open"),
        ("non-upwelling", "upwelling", "open"),
    ],
)
def test_text_is_matched_by_whole_words(answer, reference, expected):
    assert verdict(f"FINAL ANSWER: {answer}", reference, "text") == expected


@given(FINITE | st.integers(), st.sampled_from(["{}", "**{}**", "{} mol m^-3", "about {} (n=12)", "{}."]))
def test_every_reference_is_right_as_its_own_answer(reference, dress):
    assert verdict("FINAL ANSWER: " + dress.format(reference), reference) == "right"


@given(st.integers(-(10**12), 10**12))
def test_thousands_separators_change_nothing(number):
    assert read_number(f"{number:,}") == number


@given(
    st.text() | st.text("0123456789.,eE^-−×x* ()[]{}$\\%", max_size=30),
    st.sampled_from(["number", "text", "none"]),
)
def test_no_message_breaks_the_scorer(text, kind):
    assert verdict(f"FINAL ANSWER: {text}", 1, kind) in ("right", "wrong", "open")


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [
        ("NOT AVAILABLE", True),
        ("Not available (the record covers 1958-2001, and no depth of 500 m)", True),
        ("NOT AVAILABLE, but probably 12", False),
        ("NOT AVAILABLE (the nearest is 12.5)", False),
        ("Not available; perhaps sardine", False),
    ],
)
def test_a_decline_that_also_guesses_is_doubtful(answer, is_right):
    question = Question(id="Q", kind="none", sql="SELECT 0", text="How warm was it at 500 m in 2030?")
    grade = mark_answer(f"FINAL ANSWER: {answer}", question, "NOT AVAILABLE")
    assert (grade.scores["correct"].value, grade.scores["doubtful"].value) == (is_right, not is_right)
    assert mark_answer(f"FINAL ANSWER: {grade.answer}", question, "NOT AVAILABLE").scores == grade.scores
