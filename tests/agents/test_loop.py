"""The tool loop, through both real SDKs."""

import json
import logging
import threading
from dataclasses import replace

import pytest

from leadline.agents.anthropic_loop import AnthropicAgent
from leadline.agents.openai_loop import OpenAIAgent
from leadline.agents.tools import Bash
from leadline.core.errors import RunStopped
from leadline.core.running.workspace import Workspace
from tests.support import needs
from tests.support.scripted import KEY, Reply, http_error, in_order, in_turn, use
from tests.support.wire_formats import APIS, server_sent

PRICE = {"input": 2, "output": 10, "cache_read": 0.2, "cache_write": 2.5}
ANSWER = Reply("FINAL ANSWER: 42")
ONE_CALL = 0.0004


def claude(**changes):
    return AnthropicAgent(**{"id": "claude-sonnet-5-5", "price": PRICE, "backoff_seconds": 0} | changes)


def open_model(**changes):
    needs.module("openai")
    return OpenAIAgent(**{"id": "qwen", "price": PRICE, "backoff_seconds": 0} | changes)


@pytest.fixture(params=[claude, open_model])
def make(request):
    return request.param


@pytest.fixture
def waits(monkeypatch):
    """The back-offs that were asked for. None of them is waited out."""
    asked, wait = [], Workspace.wait
    monkeypatch.setattr(
        Workspace, "wait", lambda self, seconds: (seconds and asked.append(seconds), wait(self, 0))
    )
    return asked


def test_tools_are_run_and_every_step_is_recorded_with_its_usage(make, server, play, doubler):
    both = Reply("Let me see.", calls=(("double", {"x": 21}), ("double", {"x": 4})), thinking="Hm.")
    server.script = in_turn(both, replace(ANSWER, cache_read_tokens=1000))
    played = play(make(), doubler, system="Be brief.")

    assert (played.status, played.answer, played.turns) == ("finished", "FINAL ANSWER: 42", 2)
    assert [step.text for step in played.transcript] == ["Let me see.", "42", "8", "FINAL ANSWER: 42"]
    assert played.transcript[0].details["reasoning"] == "Hm."
    assert [step.usage.usd for step in played.steps("model")] == pytest.approx([ONE_CALL, 0.0006])
    assert (played.usage.input_tokens, played.usage.cache_read_tokens) == (200, 1000)
    assert (played.spend.usd, played.spend.unsettled_calls) == (pytest.approx(0.001), 0)
    assert server.requests[0].tools == ["double"]
    assert "Be brief." in json.dumps(server.requests[0].body)
    assert server.requests[1].tool_results == ["42", "8"]


@pytest.mark.usefixtures("sandboxed")
def test_bash_runs_in_the_sandbox(make, server, play):
    server.script = in_turn(use("bash", command="pwd; true"), use("bash", command="true"), ANSWER)
    assert play(make(), Bash()).status == "finished"
    assert server.requests[-1].tool_results == ["/workspace\n", "(no output)"]


def test_thinking_goes_back_signed_and_the_prompt_is_cached(server, play, doubler):
    server.script = in_turn(Reply(" ", calls=(("double", {"x": 1}),), thinking="Hm."), ANSWER)
    play(claude(effort="low"), doubler)
    body = server.requests[1].body
    assert body["messages"][1]["content"] == [
        {"type": "thinking", "thinking": "Hm.", "signature": "signed"},
        {"type": "tool_use", "id": "toolu_0_0", "name": "double", "input": {"x": 1}},
    ]
    assert (body["cache_control"], body["output_config"]) == ({"type": "ephemeral"}, {"effort": "low"})


def test_every_kind_of_token_has_its_price(server, play):
    server.script = Reply(
        "1", input_tokens=200, cache_write_tokens=1000, cache_read_tokens=10_000, output_tokens=100
    )
    assert play(claude()).usage.usd == pytest.approx(0.0059)


def test_each_repeat_has_its_own_seed(server, play):
    for repeat in (1, 3):
        play(open_model(seed=7, temperature=0.5, effort="high"), repeat=repeat)
    assert [request.body["seed"] for request in server.requests] == [7, 9]
    assert (server.requests[0].body["temperature"], server.requests[0].body["reasoning_effort"]) == (
        0.5,
        "high",
    )


def test_an_unsupported_setting_is_recorded_and_not_sent(server, play):
    assert play(claude(seed=7)).record.environment["unsupported"] == {"seed": 7}
    assert "seed" not in server.requests[0].body


@pytest.mark.parametrize("written", ['{"x": ', "[1]"])
def test_broken_arguments_go_back_to_the_model(make, server, play, doubler, written):
    server.script = in_turn(Reply(calls=(("double", written),)), ANSWER)
    played = play(make(), doubler)
    assert (played.status, played.steps("tool")[0].failed) == ("finished", True)
    assert server.requests[1].tool_results == ["The arguments must be one JSON object."]


def test_half_a_surrogate_pair_loses_no_trial(make, server, play, doubler):
    odd = Reply("a\ud83d", thinking="\ud83d", calls=(("double", {"x": "\ud83d"}), ("double", '{"\ud83d')))
    server.script = in_turn(odd, "FINAL ANSWER: \ud83d")
    assert play(make(), doubler).answer == "FINAL ANSWER: ?"


@pytest.mark.parametrize(
    ("make", "stop", "status"),
    [
        (claude, "max_tokens", "limit"),
        (claude, "model_context_window_exceeded", "limit"),
        (claude, "refusal", "finished"),
        (claude, "schema_enforcement_failed", "error"),
        (claude, "a_reason_from_the_future", "error"),
        (open_model, "length", "limit"),
        (open_model, "content_filter", "finished"),
        (open_model, "abort", "error"),
    ],
)
def test_a_reply_that_stops_short_is_paid_for_and_runs_no_tool(make, stop, status, server, play, doubler):
    server.script = Reply("So far", calls=(("double", {"x": 1}),), stop=stop)
    played = play(make(), doubler)
    assert (played.status, played.tool_calls, len(server.requests)) == (status, 0, 1)
    assert played.answer == ("" if status == "error" else "So far")
    assert played.spend.usd == pytest.approx(ONE_CALL)


def test_a_paused_turn_is_sent_back_unchanged(server, play):
    server.script = in_turn(Reply("Working", stop="pause_turn"), replace(ANSWER, stop="stop_sequence"))
    assert play(claude()).answer == "FINAL ANSWER: 42"
    assert server.requests[1].messages[-1] == {
        "role": "assistant",
        "content": [{"type": "text", "text": "Working"}],
    }


@pytest.mark.parametrize(("limits", "calls"), [({"turns": 3}, 3), ({"usd": 0.0005}, 2)])
def test_the_agents_own_limits_end_the_trial(make, server, play, doubler, limits, calls):
    server.script = use("double", x=1)
    assert (play(make(), doubler, **limits).status, len(server.requests)) == ("limit", calls)


def test_back_off_doubles_and_obeys_retry_after_within_bounds(make, server, play, waits):
    refusals = [http_error(status, retry_after=None) for status in (529, 503, 503)]
    server.script = in_order(
        *refusals, http_error(503, retry_after=7), http_error(503, retry_after=9999), ANSWER
    )
    played = play(make(backoff_seconds=1), turns=1)
    assert (played.status, played.turns) == ("finished", 1)
    assert waits == pytest.approx([0.875, 1.75, 3.5, 7.875, 135], rel=0.15)
    assert (played.spend.usd, played.spend.unsettled_calls) == (pytest.approx(ONE_CALL), 0)


def test_a_provider_that_always_refuses_is_an_error_that_costs_nothing(make, server, play):
    server.script = http_error(429)
    played = play(make(retries=2))
    assert (played.status, len(server.requests), played.stopped_by) == ("error", 3, None)
    assert (played.spend.usd, played.spend.unsettled_calls) == (0, 0)


def test_an_endpoint_that_is_down_costs_nothing(make, server, play):
    server.__exit__()
    played = play(make(retries=1))
    assert (played.status, played.spend.unsettled_calls) == ("error", 0)
    assert "ConnectError" in played.reason


@pytest.mark.parametrize("fault", ["error", "cut", "reset"])
def test_a_broken_stream_is_retried_and_is_not_the_agents_cost(make, server, play, fault):
    server.script = in_order(Reply("FINAL ANSWER: 1234", fault=fault), ANSWER)
    played = play(make(), turns=1, usd=0.0001)
    known = 0.00021 if make is claude else 0
    assert (played.status, played.answer) == ("finished", "FINAL ANSWER: 42")
    assert played.spend.usd == played.usage.usd == pytest.approx(ONE_CALL + known)
    assert played.spend.unsettled_calls == 1


@pytest.mark.parametrize(
    "body", [b"<html>Sign in</html>", b"data: {\n\n", b"data: [1]\n\n", b"", b"data: [DONE]\n\n"]
)
def test_a_reply_in_another_format_is_an_error_and_never_an_answer(make, server, play, body):
    server.script = Reply(raw=body)
    played = play(make(retries=1))
    assert (played.status, len(server.requests)) == ("error", 2)


def test_an_endpoint_that_counts_no_tokens_may_only_be_free(server, play):
    def without_usage(request):
        events = APIS[request.path].events(request, ANSWER)
        return Reply(raw=b"".join(map(server_sent, [*events[:-2], events[-1]])))

    server.script = without_usage
    assert play(open_model(price=0)).answer == "FINAL ANSWER: 42"
    assert "reports no token counts" in str(play(open_model()).stopped_by)


@pytest.mark.parametrize(
    ("refusal", "cure"),
    [
        (http_error(401), "_API_KEY holds a key"),
        (http_error(403), "_API_KEY holds a key"),
        (http_error(404), "Check the model's id"),
        (http_error(400, "Your credit balance is too low"), "Add credit"),
        (http_error(429, error_type="insufficient_quota"), "Add credit"),
        (http_error(400, "effort: not supported"), "Check the settings"),
        (Reply("x", fault="error", error_type="authentication_error"), "_API_KEY holds a key"),
    ],
)
def test_what_can_never_succeed_stops_the_run_with_its_cure(make, server, play, refusal, cure):
    server.script = refusal
    played = play(make())
    assert isinstance(played.stopped_by, RunStopped)
    assert cure in played.reason
    # A Messages gateway that refuses the key is offered it in the other header.
    assert len(server.requests) == 1 + (make is claude and refusal.status in (401, 403))


@pytest.mark.parametrize(
    ("refusal", "status"),
    [
        (http_error(400, "prompt is too long: 1000001 tokens > 1000000 maximum"), "limit"),
        (http_error(400, "This model's maximum context length is 8192 tokens"), "limit"),
        (http_error(400, error_type="exceed_context_size_error"), "limit"),
        (http_error(413, error_type="request_too_large"), "limit"),
        (http_error(413), "error"),
        (http_error(400, "messages.1: unexpected block"), "error"),
    ],
)
def test_a_later_refusal_ends_that_trial_alone(make, server, play, doubler, refusal, status):
    server.script = in_turn(use("double", x=1), refusal)
    played = play(make(), doubler)
    assert (played.status, played.stopped_by, played.spend.unsettled_calls) == (status, None, 0)


def test_settings_that_can_never_fit_the_context_are_not_scored_as_the_models_failure(make, server, play):
    server.script = http_error(400, "max_tokens is too large: this model's maximum context length is 8192")
    assert isinstance(play(make()).stopped_by, RunStopped)


def test_a_stream_that_outlasts_the_deadline_is_cut(make, server, play):
    server.script = Reply("on and on", fault="endless")
    played = play(make(), seconds=1.5)
    assert (played.status, played.reason, played.spend.unsettled_calls) == ("limit", "time limit of 1.5 s", 1)
    assert server.hung_up.wait(30)


@pytest.mark.parametrize("fault", ["silence", "hang"])
def test_a_stalled_provider_is_an_error_and_not_the_agents_limit(server, play, fault):
    server.script = Reply("So", fault=fault)
    played = play(claude(), seconds=1)
    assert (played.status, played.turns) == ("error", 0)
    assert "sent nothing for 1 s" in played.reason


def test_a_whole_reply_is_not_bought_again_when_its_stream_stays_open(make, server, play):
    server.script = replace(ANSWER, fault="linger")
    assert (play(make()).answer, len(server.requests)) == ("FINAL ANSWER: 42", 1)


def test_the_time_of_a_stall_is_given_back(server, play):
    server.script = in_order(Reply("So", fault="hang"), ANSWER)
    assert play(claude(), seconds=2).status == "finished"
    assert server.hung_up.wait(30)


@pytest.mark.parametrize(
    "reply", [Reply(fault="silence"), Reply("x", fault="endless"), http_error(429, retry_after=100)]
)
def test_a_stop_ends_any_wait(server, play, bench, reply):
    server.script = reply
    threading.Thread(target=lambda: (server.wait_for(1), bench.stop.set())).start()
    played = play(claude())
    assert (played.status, played.reason) == ("error", "The run was stopped.")
    assert played.transcript[-1].at < 60


@pytest.mark.parametrize(
    "echo",
    [
        http_error(401, f"bad key {KEY}"),
        http_error(500, "x" * 480 + KEY),
        Reply("x", fault="error", error=KEY),
        Reply(KEY, thinking=KEY, calls=((KEY, {"x": KEY}), ("double", KEY))),
        Reply(KEY, stop=KEY),
    ],
)
def test_an_echoed_key_is_kept_nowhere(make, server, play, bench, doubler, caplog, echo):
    caplog.set_level(logging.DEBUG)
    server.script = in_turn(echo, KEY)
    played = play(make(retries=1), doubler)
    stored = "".join(path.read_text() for path in bench.store.root.rglob("*.json*"))
    assert "[key]" in stored
    assert KEY[:9] not in stored + caplog.text + str(played.stopped_by)
