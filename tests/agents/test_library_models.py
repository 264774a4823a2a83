"""Models that are reached through pydantic-ai, and the faults that every client shares."""

import json
import threading
import time
from dataclasses import replace

import pytest

from leadline.agents.models.calls import UNSETTLED
from leadline.agents.models.providers import OPENAI
from leadline.agents.openai_loop import OpenAIAgent
from leadline.agents.pydantic_ai_loop import PydanticAIAgent
from leadline.core.conditions import ToolResult
from leadline.core.errors import InputError, RunStopped
from leadline.core.records import Step
from leadline.core.running.workspace import ReusableSteps, Workspace
from tests.agents.conftest import Doubler
from tests.agents.test_loop import ANSWER, ONE_CALL, PRICE, claude, open_model
from tests.support import needs, scripted
from tests.support.scripted import KEY, Reply, http_error, in_order, in_turn, use
from tests.support.wire_formats import APIS, server_sent

CREATED = {"type": "response.created", "response": {"id": "r", "model": "m", "status": "in_progress"}}
CLAUDE_BEGINS = {
    "type": "message_start",
    "message": {"id": "m", "model": "m", "content": [], "usage": {"input_tokens": 100, "output_tokens": 1}},
}


@pytest.fixture(autouse=True)
def library():
    needs.module("pydantic_ai")


@pytest.fixture
def hosted(server, monkeypatch):
    """Makes agents for which the loopback server is OpenAI's own host."""
    monkeypatch.setattr(OpenAIAgent, "provider", replace(OPENAI, own_url=f"{server.url}/v1"))
    return lambda **changes: open_model(**{"id": "gpt-6.1-sol"} | changes)


@pytest.fixture
def gemini(server, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    server.any_path = True
    usual = {"id": "google:gemini-3.1-pro-preview", "base_url": server.url, "key_variable": "LAB_KEY"}
    return lambda **changes: PydanticAIAgent(**usual | {"backoff_seconds": 0, "price": PRICE} | changes)


def stream(*events, **more):
    return Reply(raw=b"".join(map(server_sent, events)), **more)


def failed(code, message="No."):
    response = CREATED["response"] | {
        "status": "failed",
        "output": [],
        "error": {"code": code, "message": message},
    }
    return stream(CREATED, {"type": "response.failed", "response": response})


def refusal(status, /, **error):
    return Reply(status=status, raw=json.dumps({"error": error}).encode())


def chunk(delta, reason=None):
    usage = {"prompt_tokens": 100, "completion_tokens": 20} if reason else None
    return {"choices": [{"delta": delta, "finish_reason": reason}], "usage": usage}


def gemini_says(text, reason="STOP", **more):
    candidate = {"content": {"role": "model", "parts": [{"text": text}] * bool(text)}, "finishReason": reason}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20}
    return stream({"candidates": [candidate], "usageMetadata": usage}, **more)


@pytest.mark.parametrize(
    "limit",
    [
        failed("rate_limit_exceeded", "Please try again in 300ms."),
        stream(CREATED, {"type": "error", "code": "rate_limit_exceeded", "message": "Try again in 0.3s."}),
        stream(
            CREATED,
            {
                "type": "error",
                "error": {"type": "tokens", "code": "rate_limit_exceeded", "message": "Try again in 0.3s."},
            },
        ),
    ],
)
def test_a_rate_limit_inside_a_stream_is_free_and_its_wait_is_kept(hosted, server, play, limit):
    times = []
    server.script = lambda request: times.append(time.monotonic()) or in_order(limit, ANSWER)(request)
    played = play(hosted())
    assert (played.status, played.spend.unsettled_calls) == ("finished", 0)
    assert played.spend.usd == pytest.approx(ONE_CALL)
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize("kind", ["overloaded_error", "rate_limit_error"])
def test_claudes_overload_before_any_output_keeps_no_reservation(server, play, kind):
    server.script = in_order(stream(CLAUDE_BEGINS, {"type": "error", "error": {"type": kind}}), ANSWER)
    played = play(claude())
    assert (played.status, played.spend.unsettled_calls) == ("finished", 0)


@pytest.mark.parametrize("make", [claude, open_model])
@pytest.mark.parametrize(
    ("fault", "unsettled"),
    [
        *((http_error(status), 1) for status in (408, 499, 500, 502, 504, 524)),
        (Reply(status=503, raw=b"upstream connect error or disconnect/reset before headers"), 1),
        *((http_error(status), 0) for status in (429, 503, 529)),
    ],
)
def test_a_failed_call_is_free_only_if_it_was_turned_away(make, server, play, fault, unsettled):
    server.script = in_order(fault, ANSWER)
    played = play(make())
    assert (played.status, played.spend.unsettled_calls) == ("finished", unsettled)


@pytest.mark.parametrize(("fault", "unsettled"), [(http_error(500), 0), (failed("server_error"), 1)])
def test_a_providers_own_fault_is_free_unless_the_model_had_begun(hosted, server, play, fault, unsettled):
    server.script = in_order(fault, ANSWER)
    assert play(hosted()).spend.unsettled_calls == unsettled


@pytest.mark.parametrize("code", ["bio_policy", "cyber_policy", "misalignment_policy_violation"])
@pytest.mark.parametrize("in_stream", [False, True])
def test_a_providers_filter_is_a_refusal(hosted, server, play, code, in_stream):
    server.script = failed(code) if in_stream else refusal(400, type="invalid_request_error", code=code)
    played = play(hosted())
    assert (played.status, played.stopped_by, len(server.requests)) == ("finished", None, 1)
    assert played.steps("model")[0].details["refusal"].startswith(code)
    assert (played.spend.usd, played.spend.unsettled_calls) == (0, 0)


def test_claudes_filter_is_a_refusal_and_a_bad_request_is_not(server, play):
    server.script = http_error(400, "Output blocked by content filtering policy")
    assert play(claude()).status == "finished"
    server.script = refusal(400, code="invalid_prompt", message="Invalid Responses API request")
    assert isinstance(play(open_model()).stopped_by, RunStopped)


def test_a_gateway_is_asked_to_cache_for_claude_and_gets_its_thinking_back(server, play, doubler):
    pieces = [{"type": "thinking", "thinking": "H"}, {"type": "thinking", "thinking": "m", "signature": "s"}]
    call = {"index": 0, "id": "c", "function": {"name": "double", "arguments": '{"x": 1}'}}
    thoughts = [chunk({"thinking_blocks": [piece]}) for piece in pieces]
    server.script = in_turn(stream(*thoughts, chunk({"tool_calls": [call]}, "tool_calls")), ANSWER)
    assert play(open_model(id="anthropic/claude-opus-5-5"), doubler).status == "finished"
    _, said, result = server.requests[1].messages
    assert said["thinking_blocks"] == [{"type": "thinking", "thinking": "Hm", "signature": "s"}]
    assert result["content"] == [{"type": "text", "text": "2", "cache_control": {"type": "ephemeral"}}]


def test_pydantic_ai_asks_claude_to_cache_and_sends_only_the_agents_key(
    gemini, server, play, doubler, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "another-secret")
    assert play(gemini(id="anthropic:claude-opus-5-5"), doubler).status == "finished"
    assert "cache_control" in json.dumps(server.requests[0].body)
    assert "another-secret" not in str(server.requests[0].headers)


def test_another_host_gets_nothing_from_openais_variables(server, play, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "a-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: a-secret\nAuthorization: Bearer a-secret")
    address = {"base_url": f"{server.url}/v1", "price": 0}
    for agent in (open_model(**address), PydanticAIAgent(id="openai:gpt-6.1-sol", **address)):
        assert play(agent).status == "finished"
        assert "a-secret" not in str(server.requests[-1].headers)


def test_geminis_key_goes_to_no_other_provider_or_host(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "geminis")
    monkeypatch.setenv("OPENAI_API_KEY", "openais")
    assert PydanticAIAgent(id="google:gemini-3.1-pro-preview").key() == "geminis"
    assert PydanticAIAgent(id="openai-chat:gpt-6.1-sol").key() == "openais"
    assert (
        PydanticAIAgent(id="google:gemini-3.1-pro-preview", base_url="http://127.0.0.1:9").key()
        == "not-a-key"
    )
    with pytest.raises(InputError, match="DEEPSEEK_API_KEY"):
        PydanticAIAgent(id="deepseek:deepseek-chat").key()


def test_an_address_keeps_its_query_and_password(server, play):
    play(open_model(base_url=server.url.replace("//", "//me:pw@") + "/v1?api-version=1", price=0))
    (request,) = server.requests
    assert (request.path, request.headers["authorization"]) == (
        "/v1/chat/completions?api-version=1",
        "Basic bWU6cHc=",
    )


@pytest.mark.parametrize(("quota", "requests"), [("RequestsPerDay", 1), ("RequestsPerMinute", 3)])
def test_geminis_daily_quota_stops_the_run(gemini, server, play, quota, requests):
    details = [{"violations": [{"quotaId": quota}]}]
    server.script = refusal(429, code=429, status="RESOURCE_EXHAUSTED", message="Quota", details=details)
    played = play(gemini(retries=2))
    assert (len(server.requests), isinstance(played.stopped_by, RunStopped)) == (requests, requests == 1)


def test_geminis_full_context_is_a_limit(gemini, server, play):
    message = "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."
    server.script = refusal(400, code=400, status="INVALID_ARGUMENT", message=message)
    assert play(gemini()).status == "limit"


@pytest.mark.parametrize("reason", ["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"])
def test_geminis_malformed_call_is_a_failed_turn(gemini, server, play, doubler, reason):
    server.script = in_order(gemini_says("", reason), gemini_says("42"))
    played = play(gemini(), doubler)
    assert (played.answer, played.turns, played.usage.usd) == ("42", 2, pytest.approx(2 * ONE_CALL))
    assert "could not be read" in json.dumps(server.requests[1].body)
    server.script = gemini_says("", reason)
    assert play(gemini(), doubler, turns=3).status == "limit"


@pytest.mark.parametrize(
    ("reason", "status"), [("OTHER", "finished"), ("MISSING_THOUGHT_SIGNATURE", "error")]
)
def test_geminis_other_endings_are_bought_once(gemini, server, play, reason, status):
    server.script = gemini_says("42", reason)
    played = play(gemini())
    assert (played.status, len(server.requests)) == (status, 1)
    assert played.steps("model")[0].details["stop_reason"] == reason


def test_gemini_is_asked_for_its_thoughts(gemini, server, play):
    server.script = gemini_says("42")
    assert play(gemini(effort="low")).record.environment["effort_sent"] == "low"
    play(gemini())
    low, default = (
        json.dumps(each.body["generationConfig"]).lower().replace("_", "") for each in server.requests
    )
    assert '"thinkinglevel": "low"' in low
    assert '"includethoughts": true' in default
    assert "level" not in default


@pytest.mark.parametrize(
    ("name", "effort", "levels"),
    [
        ("google:gemini-3.1-pro-preview", "xhigh", "default, low, medium, high"),
        ("google:gemini-3-pro-preview", "medium", "default, low, high"),
        ("google:gemini-2.5-pro", "max", "default, minimal, low, medium, high"),
        ("openai:gpt-5.5", "max", "default, low, medium, high, xhigh"),
        ("openai:gpt-4.1", "low", "default"),
    ],
)
def test_an_effort_that_the_model_lacks_is_refused(gemini, name, effort, levels):
    with pytest.raises(InputError, match=f"Choose from {levels}\\.$"):
        gemini(id=name, effort=effort).check_ready()


def test_openais_own_host_is_asked_for_summaries_and_gets_no_seed(hosted, server, play):
    server.script = replace(ANSWER, thinking="Hm.")
    played = play(hosted(effort="max", seed=7, temperature=0.5), system="Be brief.")
    (request,) = server.requests
    assert (request.path, request.body["store"]) == ("/v1/responses", False)
    assert request.body["reasoning"].items() >= {"effort": "max", "summary": "auto"}.items()
    assert [each["content"] for each in request.messages] == ["Be brief.", "What is it?"]
    assert played.steps("model")[0].details["reasoning"] == "Hm."
    assert played.record.environment["unsupported"] == {"seed": 7, "temperature": 0.5}
    with pytest.raises(InputError, match="no effort max"):
        hosted(id="gpt-5", effort="max").check_ready()


def test_an_account_that_may_not_see_summaries_runs_without(hosted, server, play):
    server.script = in_order(http_error(400, "You must be verified to generate reasoning summaries."), ANSWER)
    assert play(hosted()).status == "finished"
    assert "summary" not in server.requests[1].body["reasoning"]


@pytest.fixture
def slow_start(monkeypatch, hosted, server, play):
    """The server sends its second event again and again for 3 seconds, as one that is still reasoning."""
    play(hosted())  # A first call loads the SDK, which on a busy machine would pass for silence.
    server.requests.clear()
    write = scripted._Handler._write

    def slowly(handler, event):
        for _ in range(30 * (event["type"] == "response.in_progress")):
            write(handler, {"type": "keepalive"})
            threading.Event().wait(0.1)
        write(handler, event)

    monkeypatch.setattr(scripted._Handler, "_write", slowly)


@pytest.mark.usefixtures("slow_start")
@pytest.mark.filterwarnings("ignore:Handling of this event")
def test_a_model_that_reasons_with_only_keep_alive_events_is_waited_for(hosted, server, play):
    assert (play(hosted(stall_seconds=2)).status, len(server.requests)) == ("finished", 1)


def test_a_stall_names_its_setting(server, play):
    server.script = Reply("So", fault="hang")
    assert "model.stall_seconds" in play(open_model(stall_seconds=0.3)).reason


def test_a_reply_cut_at_the_time_limit_marks_the_cost_as_a_lower_bound(server, play):
    server.script = Reply("on and on", fault="endless")
    assert play(open_model(), seconds=0.5).transcript[-1].details == {UNSETTLED: True}


@pytest.mark.parametrize(("served", "share"), [("flex", 0.5), ("default", 1), (None, 1)])
def test_a_flex_call_is_priced_by_the_tier_that_served_it(hosted, server, play, served, share):
    def provider(request):
        *events, last = APIS[request.path].events(request, ANSWER)
        tier = served if request.body.get("service_tier") == "flex" else "default"
        return stream(*events, last | {"response": last["response"] | {"service_tier": tier}})

    server.script = provider
    standard, flex = hosted(price=None), hosted(price=None, service_tier="flex")
    played = play(flex)
    assert played.usage.usd == pytest.approx(share * play(standard).usage.usd)
    assert flex.usd_of(played.steps("model")[0]) == pytest.approx(played.usage.usd)
    assert flex.identity() == standard.identity()


def test_gemini_is_asked_for_flex_and_its_queue_is_not_the_agents_time(gemini, server, play):
    served = gemini_says("42", headers={"x-gemini-service-tier": "flex"})
    server.script = lambda request: time.sleep(1.2) or served
    played = play(gemini(service_tier="flex"), seconds=0.8)
    assert (played.status, server.requests[0].body["serviceTier"]) == ("finished", "flex")
    assert played.steps("model")[0].details["service_tier"] == "flex"


class Lister(Doubler):
    def run(self, arguments, workspace):
        return ToolResult(output="12.5 " * 2000)


@pytest.mark.parametrize(("counted", "status"), [(300, "error"), (2048, "error"), (9000, "finished")])
def test_a_server_that_drops_part_of_the_prompt_stops_the_run(server, play, counted, status):
    server.script = in_turn(
        replace(use("double", x=1), input_tokens=800), replace(ANSWER, input_tokens=counted)
    )
    played = play(open_model(price=0), Lister())
    assert (played.status, "larger context window" in str(played.stopped_by)) == (status, status == "error")
    assert ("reply" in played.steps("model")[-1].details) == (status == "finished")


@pytest.mark.parametrize("index", [{"index": 0}, {}])
def test_calls_that_share_an_index_stay_apart(server, play, doubler, index):
    calls = [
        piece
        for x in (1, 2)
        for piece in (
            {**index, "id": f"c{x}", "function": {"name": "double", "arguments": '{"x"'}},
            {**index, "function": {"arguments": f": {x}}}"}},
        )
    ]
    server.script = in_turn(
        stream(*(chunk({"tool_calls": [each]}) for each in calls), chunk({}, "stop")), ANSWER
    )
    play(open_model(), doubler)
    assert server.requests[1].tool_results == ["2", "4"]


FUNCTION = {"name": "double", "arguments": '{"x": 21}'}
STORED_CHAT = {
    "role": "assistant",
    "content": "Let me see.",
    "tool_calls": [{"id": "c", "type": "function", "function": FUNCTION, "extra_content": {"signed": "a"}}],
    "reasoning_content": "Hm.",
    "reasoning_details": [{"type": "reasoning.encrypted", "data": "sealed"}],
}
STORED_ITEMS = [
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
    {"type": "function_call", "id": "fc_1", "call_id": "c", **FUNCTION},
]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_trial_stored_in_openais_own_formats_goes_on(server, play, doubler, monkeypatch, api):
    stored = (
        {"object": "chat.completion", "choices": [{"message": STORED_CHAT, "finish_reason": "tool_calls"}]}
        if api == "chat"
        else {"object": "response", "incomplete_details": {"reason": "completed"}, "output": STORED_ITEMS}
    )
    steps = [
        Step(kind="model", details={"reply": stored | {"model": "qwen"}}),
        Step(kind="tool", tool="double", arguments={"x": 21}, text="42"),
    ]
    begin = Workspace.__init__
    monkeypatch.setattr(
        Workspace, "__init__", lambda self, **given: begin(self, **given | {"past": ReusableSteps(steps)})
    )
    assert play(open_model(), doubler).status == "finished"
    (request,) = server.requests
    sent = json.loads(json.dumps(request.messages[1:-1]).replace(":21}", ": 21}"))
    assert (sent, request.tool_results) == ([STORED_CHAT] if api == "chat" else STORED_ITEMS, ["42"])
