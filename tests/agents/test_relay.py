"""The relay's rules, for requests that the pinned CLIs do not make by themselves."""

import pytest

from leadline.agents.anthropic_loop import AnthropicAgent, MessagesReply
from leadline.agents.coding_clis.relay import Relay
from leadline.core.conditions import Condition, Network
from leadline.core.errors import RunStopped, TrialError
from leadline.core.running.workspace import Workspace
from tests.support.scripted import KEY, ScriptedServer

MODEL = "claude-sonnet-5-5"
REQUEST = {"model": MODEL, "messages": [{"role": "user", "content": "Hello"}]}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
NETWORK = Network(allow=("*.example.org", "data.example.com:8443"), as_of="2026-01-01")


def saying(block):
    return {"messages": [{"role": "user", "content": [block]}]}


@pytest.fixture
def relay(server, bench, tmp_path, doubler):
    def relay(changes, headers=(), network=None, **fields):
        condition = Condition(tools=(doubler,), network=network)
        workspace = Workspace(
            key="k", folder=tmp_path, condition=condition, sandbox=bench.sandbox, ledger=bench.ledger
        )
        return Relay(AnthropicAgent(id=MODEL, **fields), MessagesReply, workspace)(
            REQUEST | changes, dict(headers)
        )

    return relay


@pytest.mark.parametrize(
    "changes",
    [
        {"model": "claude-opus-5-5"},
        {"tools": [SEARCH]},
        {"tools": [{"type": "namespace", "tools": [{"type": "code_interpreter"}]}]},
        saying({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SEARCH}}),
        {"mcp_servers": [{"name": "other"}]},
        {"previous_response_id": "resp_1"},
        {"service_tier": "priority"},
        saying({"type": "document", "source": {"type": "url", "url": "http://127.0.0.1:9/answers.pdf"}}),
        saying({"type": "document", "source": {"type": "file", "file_id": "file_1"}}),
    ],
)
def test_a_request_that_reaches_past_the_condition_is_not_passed_on(relay, server, changes):
    assert (relay(changes).status, server.requests) == (400, [])


def test_a_tools_own_data_is_not_mistaken_for_the_apis(relay):
    tool = {"name": "t", "input_schema": {"properties": {"file_id": {"type": "url"}}}}
    assert relay({"tools": [tool], **saying({"type": "tool_use", "input": {"file_id": "1"}})}).status == 200


def test_with_a_network_web_search_is_held_to_the_allowed_hosts(relay, server):
    assert relay({"tools": [dict(SEARCH)]}, network=NETWORK).status == 200
    assert server.requests[0].body["tools"][0]["allowed_domains"] == ["example.org", "data.example.com"]
    assert relay({"tools": [{"type": "code_execution_20250825"}]}, network=NETWORK).status == 400


def test_a_call_that_is_not_streamed_is_paid_for(relay, bench):
    assert relay({}).content_type == "application/json"
    assert bench.ledger.spend().usd == pytest.approx(0.0004)


def test_only_known_headers_are_passed_on(relay, server):
    relay({}, {"x-api-key": "dummy", "anthropic-version": "2023-06-01", "cookie": "a"})
    headers = server.requests[0].headers
    assert (headers["authorization"], headers["anthropic-version"]) == (f"Bearer {KEY}", "2023-06-01")
    assert not headers.keys() & {"cookie", "x-api-key"}


def test_a_key_that_is_streamed_back_in_pieces_does_not_go_in(relay, server):
    server.script = KEY
    with pytest.raises(TrialError, match="held the API key"):
        relay({"stream": True})


def test_a_cli_that_would_send_another_effort_than_its_label_stops_before_it_pays(relay, server):
    with pytest.raises(RunStopped, match="Use effort=high"):
        relay({"output_config": {"effort": "high"}}, effort="xhigh")
    assert server.requests == []


def test_another_host_gets_no_key_from_the_relay(relay):
    with ScriptedServer() as other:
        assert relay({}, {"x-api-key": "dummy"}, base_url=other.url).status == 200
    assert KEY not in str(other.requests)
