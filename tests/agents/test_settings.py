"""What is in a paid key, and what is refused before anything is spent."""

import subprocess
import sys

import pytest
from genai_prices.data import providers
from pydantic import ValidationError

from leadline.agents.anthropic_loop import AnthropicAgent
from leadline.agents.claude_code import ClaudeCode
from leadline.agents.http_service import ServiceAgent
from leadline.agents.models.prices import Tokens, list_price
from leadline.agents.openai_loop import OpenAIAgent
from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.core.user_modules import modules_of


@pytest.fixture(autouse=True)
def own_endpoints(monkeypatch):
    """No test here makes a call."""
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.delenv("OPENAI_BASE_URL")


def claude(**changes):
    return AnthropicAgent(**{"id": "claude-haiku-5-5"} | changes)


def test_the_identity_never_changes_by_accident():
    expected = {"protocol": "anthropic/1", "id": "claude-haiku-5-5", "effort": "low", "max_tokens": 32000}
    assert claude(effort="low").identity() == expected
    expected = {"protocol": "openai/1", "id": "gpt-5", "effort": "default", "temperature": 0.0, "seed": 0}
    assert OpenAIAgent(id="gpt-5", temperature=0, seed=0, top_k=5).identity() == expected


@pytest.mark.parametrize(
    "change",
    [
        {"price": 0},
        {"retries": 1, "stall_seconds": 5, "backoff_seconds": 3},
        {"key_variable": "OTHER"},
        {"base_url": "https://API.anthropic.com/"},
        {"seed": 1, "temperature": 0.3},
    ],
)
def test_what_the_model_cannot_see_is_not_keyed(change):
    assert claude(**change).identity() == claude().identity()


def test_another_endpoint_is_keyed_with_its_sampling_and_without_credentials(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://me:secret@127.0.0.1:9/llm/?token=secret")
    extra = claude(temperature=0.3).identity().items() - {("max_tokens", 32000), ("effort", "default")}
    assert dict(extra) == {
        "protocol": "anthropic/1",
        "id": "claude-haiku-5-5",
        "endpoint": "http://127.0.0.1:9/llm",
        "temperature": 0.3,
    }


def test_planning_loads_no_sdk_and_needs_no_key():
    code = (
        "import sys, leadline.agents.claude_code, leadline.agents.codex\n"
        "from leadline.agents.anthropic_loop import AnthropicAgent\n"
        "AnthropicAgent(id='x').identity()\n"
        "print({'anthropic', 'openai', 'httpx2', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], env={}, text=True) == "set()\n"


@pytest.mark.parametrize(
    ("changes", "key", "message"),
    [
        ({}, " ", "Set the environment variable ANTHROPIC_API_KEY"),
        ({}, "sk-\nbroken", "holds a character that no key has"),
        ({"id": "claude-unheard-of"}, "key", "model.price.input=2"),
        ({"base_url": "localhost:8000"}, "key", "model.base_url is not a web address"),
        ({"base_url": "http://localhost:port"}, "key", "model.base_url is not a web address"),
        ({"key_variable": "sk-pasted-by-mistake"}, "key", None),
    ],
)
def test_what_cannot_start_is_refused(monkeypatch, changes, key, message):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(InputError if message else ValidationError, match=message):
        claude(**changes).check_ready()


def test_a_free_local_model_needs_no_key_and_no_budget(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    agent = claude(id="local", price=0, base_url="http://127.0.0.1:9")
    agent.check_ready()
    assert not agent.costs_money()


@pytest.mark.parametrize(
    "price", [3, "free", {"input": 2}, {"input": -1, "output": 1}, {"input": "nan", "output": 1}]
)
def test_a_price_that_could_break_the_budget_is_refused(price):
    with pytest.raises(ValidationError):
        claude(price=price)


@pytest.mark.parametrize(
    ("changes", "tokens", "usd"),
    [
        ({}, Tokens(input=100_000, output=1000), 0.0105),
        ({}, Tokens(input=1, cache_read=100_000, output=1000), 0.0075005),
        ({}, Tokens(cache_write=3000, hour_cache_write=1000), 0.00045),
        ({"price": {"input": 2, "output": 10}}, Tokens(200, 1000, 10_000, 100), 0.0059),
        ({"price": {"input": 2, "output": 10}}, Tokens(cache_write=1000, hour_cache_write=1000), 0.004),
    ],
)
def test_each_request_is_priced_at_its_own_tier(changes, tokens, usd):
    assert claude(**changes).usage(tokens).usd == pytest.approx(usd)


def test_every_listed_model_has_a_price_for_every_kind_of_token():
    tokens = Tokens(300_000, 2000, 500, 100, hour_cache_write=1000, web_searches=2)
    for provider in (each for each in providers if each.id in ("anthropic", "openai")):
        for name in (model.id for model in provider.models if model.is_match(model.id)):
            assert list_price(provider.id, name, tokens) is not None, name


def test_a_program_and_an_agents_file_are_found_from_the_project(tmp_path):
    (tmp_path / "claude").write_text("#!/bin/sh\necho 1.2.3")
    (tmp_path / "claude").chmod(0o755)
    (tmp_path / "agents.yaml").write_text("agents: [{id: own, url: 'http://127.0.0.1:9', version: v1}]")
    with modules_of(Project(tmp_path, tmp_path)):
        cli = ClaudeCode(id="any", version="1.0.0", program="./claude")
        service = ServiceAgent(id="own", agents="agents.yaml")
    assert service.identity()["version"] == "v1"
    with pytest.raises(InputError, match=r"is version 1\.2\.3"):
        cli.check_ready()
