"""A provider's key goes only to that provider, or to the host that its own variable names."""

import pytest

from leadline.agents.anthropic_loop import AnthropicAgent
from leadline.agents.openai_loop import OpenAIAgent
from leadline.core.storage.project import Project
from leadline.operations.config.composition import composed
from leadline.operations.config.request import Request
from tests.support import needs
from tests.support.scripted import KEY, Reply, ScriptedServer
from tests.support.small_study import small_project

PAID = {"input": 2, "output": 10}


@pytest.fixture
def other():
    with ScriptedServer() as other:
        yield other


@pytest.fixture(params=["anthropic", "openai"])
def at(request):
    needs.module(request.param)
    kind, path = (AnthropicAgent, "") if request.param == "anthropic" else (OpenAIAgent, "/v1")
    return lambda host, **fields: kind(id="any", base_url=host.url + path, retries=0, **fields)


@pytest.mark.parametrize("price", [0, PAID])
def test_another_host_gets_none_of_the_providers_credentials(at, server, other, play, monkeypatch, price):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}")
    assert play(at(other, price=price)).status == "finished"
    assert KEY not in str(other.requests)


def test_another_host_gets_the_key_that_is_named_for_it(at, server, other, play, monkeypatch):
    monkeypatch.setenv("THEIRS", "their-own-key")
    play(at(other, price=PAID, key_variable="THEIRS"))
    assert other.requests[0].headers["authorization"] == "Bearer their-own-key"
    assert KEY not in str(other.requests)


def test_a_host_that_wants_a_key_stops_the_run_with_the_cure(at, server, other, play):
    other.script = Reply(status=401)
    assert "model.key_variable" in str(play(at(other, price=PAID)).stopped_by)


def test_the_host_of_the_providers_own_variable_gets_its_key(at, server, play):
    play(at(server, price=PAID))
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_redirect_is_not_followed(server, other, play):
    server.script = Reply(status=307, headers={"location": f"{other.url}/v1/messages"})
    assert (play(AnthropicAgent(id="any", price=0)).status, other.requests) == ("error", [])


@pytest.mark.parametrize(
    ("url", "is_own"),
    [
        ("https://API.anthropic.com/", True),
        ("http://api.anthropic.com", False),
        ("https://api.anthropic.com:8443", False),
        ("https://api.anthropic.com.example.org", False),
        ("https://api.anthropic.com@example.org", False),
        ("https://example.org/api.anthropic.com", False),
    ],
)
def test_a_host_is_its_scheme_name_and_port(url, is_own):
    assert (AnthropicAgent(id="any", base_url=url).key() == KEY) is is_own


@pytest.mark.parametrize(
    ("words", "variable"),
    [
        (["model=library"], "MINE"),
        (["model=library", "model.id=google:other"], "MINE"),
        (["model=library", "model.id=openai:gpt"], None),
        (["model=library", "++model.base_url=http://127.0.0.1:9"], None),
        (["model=library", "model.id=openai:gpt", "model.key_variable=THEIRS"], "THEIRS"),
        (["model=gateway", "model.id=qwen3:8b", "model.base_url=http://127.0.0.1:8/v2"], "MINE"),
        (["model=gateway", "model.base_url=http://127.0.0.1:9/v1"], None),
        (["model=gateway", "model.base_url=null"], None),
    ],
)
def test_a_files_key_follows_no_other_provider_or_host(tmp_path, words, variable):
    small_project(tmp_path)
    files = {
        "library": "_target_: leadline.agents.pydantic_ai_loop.PydanticAIAgent\nid: google:gemini",
        "gateway": "_target_: leadline.agents.openai_loop.OpenAIAgent\nid: a\nbase_url: http://127.0.0.1:8/v1",
    }
    for name, text in files.items():
        (tmp_path / f"conf/model/{name}.yaml").write_text(f"{text}\nkey_variable: MINE\n")
    assert (
        composed(Project(tmp_path, tmp_path), Request.parse(words))["model"].get("key_variable") == variable
    )
