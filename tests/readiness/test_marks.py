"""Marks that a careful person would give."""

import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import mark_answer


def scores(answer, reference, kind, **keys):
    question = Question.model_validate({"id": "Q", "kind": kind, "text": "Which?", "sql": "-", **keys})
    reference = json.dumps(list(map(str, reference))) if kind == "list" else reference
    return {
        name: each.value
        for name, each in mark_answer(f"FINAL ANSWER: {answer}", question, reference).scores.items()
    }


def is_right(*given, **keys):
    return scores(*given, **keys)["correct"] == 1


@pytest.mark.parametrize(
    "answer",
    [
        *("<= 250", "=> 250", "n >= 250", "250 or higher", "250 m or deeper", "250 and above", "up to 250"),
        *("exceeds 250", "250 (at least)", "250 (lower bound)", "250 m - 300 m", "250..300", "[250, 300]"),
        *(
            "250 (or 260)",
            "250, maybe 260",
            "250 vs 260",
            r"$\geq 250$",
            r"$250\pi$",
            r"\frac{250}{3}",
            "250√2",
        ),
    ],
)
def test_a_bound_a_range_a_hedge_or_a_part_of_a_formula_is_not_the_number(answer):
    assert not is_right(answer, 250, "number")


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        (r"$1{,}250\,\text{m}$", 1250),
        (r"$16.5^\circ$C", 16.5),
        (r"$\approx 8.6\ \mu$M", 8.6),
        ("33.5° S", -33.5),
        ("117.3 degrees west", -117.3),
        ("-117.3°W", -117.3),
        ("33.5°N", 33.5),
        ("40 W", 40),
        ("250 tows in 1998", 250),
    ],
)
def test_these_are_the_number(answer, reference):
    assert is_right(answer, reference, "number")


def test_degrees_west_are_positive_only_where_they_are_asked_for():
    assert not is_right("117.3°W", 117.3, "number")
    assert is_right("117.3°W", 117.3, "number", text="At what longitude, in degrees west?")


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        *(
            (each, "North")
            for each in ("North-East", "North East", "north west", "the North Sea", "North–South")
        ),
        *(
            (each, "July")
            for each in ("June, July", "July, June", "June and July", "July/August", "July (or June)")
        ),
        *((each, "July") for each in ("June (July)", "June; July was lower", "July, possibly June")),
        *((each, "A") for each in ("B, a deep plot", "A shallow plot, B", "Site B (not A)", "B, A")),
        ("West Virginia", "Virginia"),
        ("Calanus finmarchicus", "Calanus"),
        ("Alder, Birch, Cedar", "Birch"),
    ],
)
def test_a_longer_name_or_a_rival_is_not_the_name(answer, reference):
    assert not is_right(answer, reference, "text")


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        *((each, "July") for each in ("July (21 °C)", "In July", "July 2020", "July—the warmest month")),
        *(
            (each, "July")
            for each in ("Going by the means, July", "The warmest month was July.", "July, at 21 °C")
        ),
        *((each, "A") for each in ("Site A", "site a", "A is the deepest")),
        ("RV New Horizon", "New Horizon"),
        ("North–East", "North-East"),
        ("Hubbs’ lanternfish", "Hubbs' lanternfish"),
        ("Station 90, 412 tows", "90"),
    ],
)
def test_these_are_the_name(answer, reference):
    assert is_right(answer, reference, "text", text="Which was the warmest and deepest?")


def test_the_questions_own_word_and_other_spellings_are_accepted():
    assert is_right("Lake Tahoe", "Tahoe", "text", text="Which lake is deepest?")
    assert is_right("Calif.", "California", "text", also=["CA", "Calif"])
    assert not is_right("CA", "Nevada", "text", also={"California": ["CA"]})


@given(
    st.dates(date(1000, 1, 1)), st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "It was on %Y/%m/%d."])
)
def test_a_date_is_read_in_any_plain_form(day, form):
    assert is_right(day.strftime(form), str(day), "date")


@pytest.mark.parametrize(
    "answer", ["01/02/2024", "before 2024-02-01", "2024-02-01 or 2024-02-02", "February 2024", "2024-02-02"]
)
def test_these_are_not_the_date(answer):
    assert not is_right(answer, "2024-02-01", "date")


def test_a_date_may_have_an_ordinal_or_days_of_tolerance():
    assert is_right("the 1st of February 2024", "2024-02-01", "date")
    assert is_right("2024-02-03", "2024-02-01", "date", tol={"abs": 2})


ITEMS = ["Peru", "Trinidad and Tobago", "Washington, D.C.", "Côte d'Ivoire", "1250", "3.5", "North-East"]
FORMS = [
    ", ".join,
    "; ".join,
    json.dumps,
    repr,
    lambda items: ", ".join(items[:-1]) + " and " + items[-1],
    lambda items: ", ".join(items[:-1]) + ", and " + items[-1] + ".\nThat took 3 queries.",
    lambda items: "".join(f"\n- {each}" for each in items) + "\n\nThat is all.",
    lambda items: "".join(f"\n{number}. {each}" for number, each in enumerate(items, start=1)),
    lambda items: f"\n```json\n{json.dumps(items, indent=2)}\n```",
]


@given(st.lists(st.sampled_from(ITEMS), min_size=2, unique=True), st.sampled_from(FORMS))
def test_a_list_is_read_in_any_form_and_order(items, form):
    assert is_right(form(items), sorted(items), "list")
    assert is_right(form(items), items, "list", ordered=True)
    assert not is_right(form(items), items[::-1], "list", ordered=True)


def test_a_list_has_precision_and_recall():
    found = scores("Peru, Peru, Chile, Cuba", ["Peru", "Chile", "Haiti"], "list")
    assert (found["correct"], found["precision"], found["recall"]) == (0, 0.5, 2 / 3)
    assert is_right("1.04,0.96", [1.0, 1.08], "list", tol={"abs": 0.05})
    assert is_right("1,250, 2,500", [1250, 2500], "list")


@given(st.text() | st.text("ab,;[]()'\"\n- 12/&and", max_size=30), st.sampled_from(["list", "date", "text"]))
def test_no_message_breaks_the_scorer(text, kind):
    assert scores(text, {"list": ["a", 1], "date": "2024-01-01", "text": "a"}[kind], kind)["correct"] in (
        0,
        1,
    )
