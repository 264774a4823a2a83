"""Claude's own API, its gateways and its clouds. Each server plays what its source says."""

import json
from dataclasses import replace

import pytest

from leadline.agents.anthropic_loop import AnthropicAgent, MessagesReply
from leadline.agents.claude_clouds import BedrockAgent, VertexAgent
from leadline.agents.models.prices import Tokens
from leadline.agents.openai_loop import OpenAIAgent
from leadline.core.errors import InputError
from leadline.core.trials import AgentSpec
from leadline.stats.efforts import effort_used
from tests.support.scripted import KEY, Reply, http_error, in_turn, use
from tests.support.wire_formats import APIS, server_sent

ANSWER = "FINAL ANSWER: 42"
MARK = {"type": "ephemeral"}
looks_once = in_turn(use("double", x=21), ANSWER)


def claude(**changes):
    return AnthropicAgent(**{"id": "claude-sonnet-5-5", "backoff_seconds": 0} | changes)


def events(request, reply):
    return APIS["/v1/messages"].events(replace(request, body={"model": "m"} | request.body), reply)


def raw(stream):
    return Reply(raw=b"".join(map(server_sent, stream)))


@pytest.mark.parametrize(("taken", "requests"), [("authorization", 2), ("x-api-key", 3)])
def test_a_gateway_gets_the_key_in_the_one_header_that_it_takes(server, play, doubler, taken, requests):
    def gateway(request):
        sent = request.headers.keys() & {"authorization", "x-api-key"}
        return looks_once(request) if sent == {taken} else http_error(401)

    server.script = gateway
    played = play(claude(), doubler)
    assert (played.answer, len(server.requests), played.spend.unsettled_calls) == (ANSWER, requests, 0)
    assert server.requests[-1].headers[taken].removeprefix("Bearer ") == KEY


@pytest.mark.parametrize(
    ("effort", "tokens"), [("default", 32_000), ("high", 32_000), ("xhigh", 128_000), ("max", 128_000)]
)
def test_the_longest_reply_follows_the_effort(server, play, effort, tokens):
    played = play(claude(effort=effort))
    assert server.requests[0].body["max_tokens"] == played.record.keyed["agent"]["max_tokens"] == tokens
    assert played.record.environment["effort_sent"] == effort
    assert claude(effort=effort, max_tokens=32_000).identity()["max_tokens"] == 32_000


@pytest.mark.parametrize(
    "name", ["opus-5", "opus-5-6", "sonnet-5-6", "fable-5-2", "mythos-preview", "opus-6"]
)
def test_a_model_that_thinks_unasked_is_asked_for_its_thoughts(server, play, name):
    agent = claude(id=f"claude-{name}", price=0)
    play(agent)
    assert server.requests[0].body["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert agent.identity() == agent.model_copy(update={"thinking": True}).identity()


@pytest.mark.parametrize("name", ["opus-4-8", "sonnet-4-6", "3-5-sonnet-20241022"])
def test_making_another_model_think_is_another_trial(server, play, name):
    plain, thinking = (play(claude(id=f"claude-{name}", price=0, thinking=each)) for each in (False, True))
    assert ["thinking" in request.body for request in server.requests] == [False, True]
    assert thinking.record.keyed["agent"] == plain.record.keyed["agent"] | {"thinking": True}


def test_where_the_caching_mark_is_refused_at_the_top_it_goes_on_the_last_block(server, play, doubler):
    refusal = http_error(400, "cache_control: Extra inputs are not permitted")
    server.script = lambda request: refusal if "cache_control" in request.body else looks_once(request)
    assert play(claude(), doubler).answer == ANSWER
    for request in server.requests[1:]:
        assert request.messages[-1]["content"][-1]["cache_control"] == MARK
        assert json.dumps(request.body).count("cache_control") == 1
    assert len(server.requests) == 3


def test_a_server_that_takes_no_caching_mark_gets_none(server, play, doubler):
    refusal = http_error(400, "cache_control: Extra inputs are not permitted")
    server.script = lambda request: refusal if "cache_control" in str(request.body) else looks_once(request)
    assert (play(claude(), doubler).answer, len(server.requests)) == (ANSWER, 4)


def test_inference_in_the_us_alone_costs_a_tenth_more_and_is_reserved(server, play):
    def in_the_us(request):
        stream = events(request, Reply(ANSWER))
        stream[0]["message"]["usage"]["inference_geo"] = "us"
        return raw(stream)

    server.script = in_the_us
    played = play(claude())
    assert played.spend.usd == claude().usd_of(played.steps("model")[0]) == pytest.approx(0.00044)
    assert claude().worst_usd({"max_tokens": 1000}, b"") == pytest.approx(0.011)


@pytest.mark.parametrize("written", ["{x: 1}", '{"x": 1} and more', '{"x": 2'])
def test_arguments_that_the_sdk_would_refuse_or_complete_go_back_to_the_model(server, play, doubler, written):
    server.script = in_turn(Reply(calls=(("double", written),)), ANSWER)
    played = play(claude(), doubler)
    assert (played.steps("tool")[0].arguments, len(server.requests)) == ({"text": written}, 2)


def test_a_reply_is_stored_as_the_released_version_stored_it(server, play, doubler):
    server.script = in_turn(Reply("So.", calls=(("double", {"x": 1}),), thinking="Hm."), ANSWER)
    stored = play(claude(), doubler).transcript[0].details
    content = [
        {"type": "thinking", "thinking": "Hm.", "signature": "signed"},
        {"type": "text", "text": "So."},
        {"type": "tool_use", "id": "toolu_0_0", "name": "double", "input": {}, "partial_json": '{"x": 1}'},
    ]
    body = {"type": "message", "model": "claude-sonnet-5-5", "stop_reason": "tool_use", "content": content}
    assert body in stored.values()
    (reply := MessagesReply()).feed(body)
    assert reply.content == server.requests[1].messages[1]["content"]


def test_bedrock_gets_a_bearer_token_alone_and_has_its_own_prices(server, play, doubler, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-bedrock-token")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", server.url)
    server.script = looks_once
    played = play(BedrockAgent(id="anthropic.claude-opus-5-5", region="us-east-1"), doubler)
    assert (played.answer, played.spend.usd) == (ANSWER, pytest.approx(2 * 0.00088))
    assert server.requests[0].headers["authorization"] == "Bearer dummy-bedrock-token"
    assert KEY not in str(server.requests)


@pytest.mark.parametrize(("region", "usd"), [("global", 0.0004), ("us-east5", 0.00044)])
def test_vertex_is_reached_by_project_and_region(server, play, monkeypatch, region, usd):
    monkeypatch.setenv("VERTEX_ACCESS_TOKEN", "dummy-vertex-token")
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", f"{server.url}/v1")
    server.script, server.any_path = lambda request: raw(events(request, Reply(ANSWER))), True
    played = play(VertexAgent(id="claude-sonnet-5-5", region=region, project="lab"))
    assert (played.answer, played.spend.usd) == (ANSWER, pytest.approx(usd))
    [request] = server.requests
    model = "publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict"
    assert request.path == f"/v1/projects/lab/locations/{region}/{model}"
    assert request.headers["authorization"] == "Bearer dummy-vertex-token"


@pytest.mark.parametrize(
    ("kind", "fields", "cure"),
    [
        (BedrockAgent, {}, "AWS_BEARER_TOKEN_BEDROCK"),
        (VertexAgent, {}, "model.project=NAME"),
        (VertexAgent, {"project": "lab"}, "VERTEX_ACCESS_TOKEN"),
        (BedrockAgent, {"sign_in": True, "base_url": "http://127.0.0.1:9"}, "only at the cloud's own host"),
    ],
)
def test_a_cloud_is_not_tried_without_what_it_needs(monkeypatch, kind, fields, cure):
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK", raising=False)
    monkeypatch.delenv("VERTEX_ACCESS_TOKEN", raising=False)
    with pytest.raises(InputError, match=cure):
        kind(id="claude-sonnet-5-5", region="global", **fields).check_ready()


def test_a_price_may_come_from_another_list_and_a_given_one_keeps_the_listed_share_of_cache_reads():
    assert claude(id="anthropic.claude-opus-5-5", price_list="aws").usage(Tokens(10**6)).usd == 4.4
    given = claude(id="claude-opus-5-5", price={"input": 4, "output": 20})
    assert given.usage(Tokens(cache_read=10**6)).usd == pytest.approx(0.2)


def test_flex_is_half_the_price_where_it_served_and_is_not_keyed():
    standard, flex = OpenAIAgent(id="gpt-6.1-sol"), OpenAIAgent(id="gpt-6.1-sol", service_tier="flex")
    tokens = Tokens(1000, 0, 1000, 1000)
    assert flex.identity() == standard.identity()
    assert flex.usage(replace(tokens, service_tier="flex")).usd == pytest.approx(
        standard.usage(tokens).usd / 2
    )
    assert flex.usage(tokens) == standard.usage(tokens)
    assert flex.worst_usd({}, b"{}") == standard.worst_usd({}, b"{}")


@pytest.mark.parametrize(("kind", "name"), [(AnthropicAgent, "claude-opus-5-5"), (OpenAIAgent, "gpt-4o")])
def test_flex_is_refused_where_there_is_none(kind, name):
    with pytest.raises(InputError, match=r"(?i)no flex"):
        kind(id=name, service_tier="flex").check_ready()


@pytest.mark.parametrize(
    ("name", "asked", "used"),
    [
        ("claude-sonnet-5-5", "default", "high"),
        ("claude-opus-5-5", "default", "medium"),
        ("claude-opus-5-5", "low", "low"),
        ("qwen", "default", "default"),
    ],
)
def test_the_default_effort_goes_by_its_level_where_that_is_known(name, asked, used):
    assert effort_used(AgentSpec.of(claude(id=name, effort=asked), "any", asked)) == used
