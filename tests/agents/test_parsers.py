import json
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.agents.claude_code import parse_stream
from leadline.agents.codex import CodexEventReader
from leadline.agents.models.faults import Refused, retry_after
from leadline.core.errors import InputError
from tests.support import needs

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)


def sample(name):
    return needs.shared_data(f"transcripts/{name}.jsonl").read_text().splitlines()


def test_a_finished_session():
    outcome = parse_stream(sample("claude_code_success"))
    assert (outcome.status, outcome.answer, outcome.turns, outcome.seconds) == (
        "finished",
        "FINAL ANSWER: 42",
        2,
        0.102,
    )
    assert [(step.kind, step.tool, step.text) for step in outcome.transcript] == [
        ("model", "", "I will compute it."),
        ("tool", "bash", "42"),
        ("model", "", "FINAL ANSWER: 42"),
    ]
    assert list(outcome.usage.model_dump().values()) == [200, 2000, 4000, 100, pytest.approx(0.0068)]


@pytest.mark.parametrize(
    ("name", "status", "tool_calls", "usd"),
    [
        ("budget", "limit", 2, 0.0068),
        ("sigint", "limit", 1, 0.0034),
        ("killed", "limit", 1, 0.00291),
        ("api_error", "error", 0, 0),
    ],
)
def test_a_session_that_did_not_finish(name, status, tool_calls, usd):
    outcome = parse_stream(sample(f"claude_code_{name}"))
    assert (outcome.status, outcome.tool_calls, outcome.usage.usd) == (status, tool_calls, pytest.approx(usd))
    assert "API Error" not in outcome.answer


def test_a_session_killed_while_the_provider_failed_is_not_the_agents_fault():
    assert parse_stream(sample("claude_code_api_error")[:-2]).status == "error"


def test_an_invented_cost_is_left_out():
    outcome = parse_stream(line.replace('"list"', '"unknown"') for line in sample("claude_code_success"))
    assert outcome.usage.usd == 0
    assert "no known price" in outcome.transcript[-1].text


def test_warnings_line_ends_and_a_byte_order_mark_change_no_result():
    lines = sample("claude_code_success")
    outcome = parse_stream(
        ["\ufeff" + lines[0], "Warning: slow disk", "", *(f"{line}\r\n" for line in lines[1:])]
    )
    assert outcome.model_copy(update={"transcript": outcome.transcript[:-1]}) == parse_stream(lines)
    assert outcome.transcript[-1].text == "Lines that could not be read: 1."


@pytest.mark.parametrize("lines", [[], ["a,b"], ['{"type": "turn.started"}']])
def test_another_kind_of_file_is_refused_by_name(lines):
    with pytest.raises(InputError, match=r"R1\.jsonl is not Claude Code's output"):
        parse_stream(lines, "R1.jsonl")


def test_a_damaged_result_is_not_taken_for_a_killed_session():
    lines = sample("claude_code_success")
    with pytest.raises(InputError, match=f"line {len(lines)}: the session's result is damaged"):
        parse_stream([*lines[:-1], lines[-1][:-5]])


@given(st.data())
def test_a_session_cut_anywhere_is_never_finished(data):
    text = "\n".join(sample("claude_code_success")[:-1])
    assert parse_stream(text[: data.draw(st.integers(300, len(text) - 1))].splitlines()).status == "limit"


@given(st.data())
def test_any_value_in_any_place_gives_an_outcome_that_can_be_stored(data):
    events = [json.loads(line) for line in sample("claude_code_success")]
    place = data.draw(st.sampled_from(events))
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not (isinstance(place[key], dict | list) and place[key] and data.draw(st.booleans())):
            break
        place = place[key]
    place[key] = data.draw(JSON)
    try:
        outcome = parse_stream(map(json.dumps, events))
    except InputError as refusal:
        assert "result is damaged" in str(refusal)
        return
    assert outcome.model_validate_json(outcome.model_dump_json()) == outcome


@pytest.mark.parametrize(
    ("name", "answer", "calls"),
    [("success", "FINAL ANSWER: 42", 1), ("killed", None, 1), ("api_error", None, 0)],
)
def test_codex_events(name, answer, calls):
    events = CodexEventReader()
    steps = [step for line in sample(f"codex_{name}") for step in events.feed(line)]
    assert [(step.arguments, step.text) for step in steps] == [({"command": "echo $((6*7))"}, "42\n")] * calls
    assert (events.answer, bool(events.failure)) == (answer, name == "api_error")


@given(st.integers(0, 9), st.integers(1, 59_999))
def test_the_wait_that_an_errors_message_names(minutes, milliseconds):
    seconds = milliseconds / 1000
    forms = {
        f"{milliseconds}ms": seconds,
        f"{seconds}s": seconds,
        f"{minutes}m{seconds}s": 60 * minutes + seconds,
    }
    for written, wait in forms.items():
        body = json.dumps(
            {"code": "rate_limit_exceeded", "message": f"Please try again in {written}. Visit us."}
        )
        assert Refused(body).wait == pytest.approx(wait)


@given(JSON)
def test_any_error_body_has_a_status(value):
    assert (
        400 <= Refused(json.dumps({"error": {"code": value, "type": value, "message": value}})).status < 600
    )


def test_retry_after_in_each_of_its_forms():
    assert [retry_after({"retry-after": each}) for each in ("2.5", "-1", "nan", "soon")] == [
        2.5,
        0,
        None,
        None,
    ]
    assert retry_after({"retry-after": formatdate(time.time() + 100, usegmt=True)}) == pytest.approx(
        90, abs=10
    )
