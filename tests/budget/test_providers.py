"""Each server here plays what its provider's documentation says."""

import json

import pytest

from leadline import InputError
from tests.support import needs
from tests.support.scripted import KEY, Reply, http_error, in_turn, use

ANSWER = "FINAL ANSWER: 10"
ONE = "cases=[Q1]"
looks_once = in_turn(use("bash", command="echo 10"), ANSWER)


def stream(*events):
    return Reply(raw="".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())


def chat(delta, reason, **usage):
    counts = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10} | usage
    return {"choices": [{"delta": delta, "finish_reason": reason}], "usage": counts if reason else None}


def test_openai_sends_tools_to_the_responses_api_and_its_reasoning_goes_back(lab, server):
    first = Reply(calls=(("bash", {"command": "echo 10"}),), thinking="Hm.")
    failures = [http_error(413)]

    def provider(request):
        if "chat" in request.path:
            return http_error(
                400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses."
            )
        if not request.tool_results:
            return first
        return failures.pop() if failures else ANSWER

    server.script = provider
    lab.run("model=openai", "effort=low", ONE)
    assert lab.run("model=openai", "effort=low", ONE).cells[0].scores["correct"].value == 1
    last = server.requests[-1].body
    assert (last["store"], last["include"], last["reasoning"]["effort"]) == (
        False,
        ["reasoning.encrypted_content"],
        "low",
    )
    thought, call, output = last["input"][2:]
    assert (thought["encrypted_content"], call["call_id"], output["output"]) == ("sealed", "call_1_0", "10\n")
    assert len(server.requests) == 4


def test_thinking_outside_completion_tokens_is_charged_and_signatures_go_back(lab, server):
    signed = {"google": {"thought_signature": "abc"}}
    call = {
        "index": 0,
        "id": "c",
        "function": {"name": "bash", "arguments": '{"command": "ls"}'},
        "extra_content": signed,
    }
    pieces = [
        {"type": "reasoning.text", "index": 0, "text": "Hm"},
        {"type": "reasoning.text", "index": 0, "text": "m", "signature": "s"},
    ]
    thoughts = [chat({"reasoning_details": [piece]}, None) for piece in pieces]
    server.script = in_turn(
        stream(*thoughts, chat({"tool_calls": [call]}, "tool_calls", total_tokens=103)), ANSWER
    )
    (result,) = lab.run("model=openai", ONE).results
    assert result.records[0].outcome.transcript[0].usage.output_tokens == 94
    sent = server.requests[1].messages[2]
    assert (sent["tool_calls"][0]["extra_content"], sent["reasoning_details"]) == (
        signed,
        [pieces[1] | {"text": "Hmm"}],
    )


@pytest.mark.slow
def test_thinking_is_asked_for_and_refusals_are_counted_with_their_category(lab, server):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 5}}}
    stop = {"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": {"category": "bio"}}}
    server.script = stream(start, stop, {"type": "message_stop"})
    shown = lab.shell.leadline(
        "run", "model=opus-5-5", "condition=closed", "tracking=off", "max_usd=9"
    ).stdout
    assert "5 refused by the model" in shown
    assert server.requests[0].body["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert (
        "bio"
        in lab.run("model=opus-5-5", "condition=closed").results[0].records[0].outcome.transcript[-1].text
    )


def test_a_gateways_spent_budget_stops_the_run(lab, server):
    server.script = http_error(429, "Budget has been exceeded", error_type="budget_exceeded")
    with pytest.raises(InputError, match="raise its budget"):
        lab.run("concurrency=1")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("words", "name", "message"),
    [
        (
            ["model=openai", "model.max_tokens=99"],
            "max_tokens",
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.",
        ),
        (["model.temperature=0.3"], "temperature", "`temperature` is deprecated for this API version."),
    ],
)
def test_a_setting_that_the_endpoint_refuses_is_respelled_or_left_out(lab, server, words, name, message):
    server.script = lambda request: http_error(400, message) if name in request.body else looks_once(request)
    run = lab.run(*words, ONE)
    assert (run.ok, len(server.requests)) == (True, 3)
    if name == "max_tokens":
        assert server.requests[-1].body["max_completion_tokens"] == 99
    else:
        assert run.results[0].records[0].environment["unsupported"] == {"temperature": 0.3}


@pytest.mark.parametrize("effort", ["xhigh", "max"])
def test_the_highest_efforts_are_sent(lab, server, effort):
    lab.run(f"effort={effort}", ONE)
    assert server.requests[0].body["output_config"] == {"effort": effort}


@pytest.mark.slow
def test_gemini_runs_in_the_same_loop_with_the_same_ledger(lab, server, monkeypatch):
    needs.module("pydantic_ai")
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    failures = [http_error(413), http_error(429)]

    def gemini(request):
        call = {
            "functionCall": {"name": "bash", "args": {"command": "echo 10"}},
            "thoughtSignature": "c2lnbmVk",
        }
        is_first = len(request.body["contents"]) == 1
        usage = {
            "promptTokenCount": 1000,
            "cachedContentTokenCount": 400,
            "candidatesTokenCount": 1,
            "thoughtsTokenCount": 93,
        }
        candidate = {
            "content": {"role": "model", "parts": [call if is_first else {"text": ANSWER}]},
            "finishReason": "STOP",
        }
        return (
            failures.pop()
            if failures and not is_first
            else stream({"candidates": [candidate], "usageMetadata": usage})
        )

    server.script, server.any_path = gemini, True
    words = ("model=gemini", f"model.base_url={server.url}", "model.backoff_seconds=0.01", ONE)
    first, second = lab.run(*words), lab.run(*words)
    usage = second.results[0].usage
    assert (second.cells[0].scores["correct"].value, len(server.requests)) == (1, 4)
    assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens) == (1200, 800, 188)
    assert first.spent_usd + second.spent_usd == pytest.approx(usage.usd) != 0
    assert server.requests[-1].body["contents"][1]["parts"][0]["thoughtSignature"] == "c2lnbmVk"
