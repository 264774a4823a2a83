"""A real model behind llama.cpp. Needs `llama-server` on PATH and `pip install gguf huggingface_hub`."""

import socket
import subprocess

import pytest

from leadline.agents.anthropic_loop import AnthropicAgent
from leadline.agents.openai_loop import OpenAIAgent
from tests.support import needs, small_model

pytestmark = pytest.mark.opt_in

CONTEXT = 512


@pytest.fixture(scope="module")
def llama(request, tmp_path_factory):
    if "opt_in" not in request.config.getoption("markexpr").replace("not opt_in", ""):
        pytest.skip("run it with `pytest -m opt_in`")
    program, folder = needs.program("llama-server"), tmp_path_factory.mktemp("llama")
    small_model.convert(folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --jinja --threads 1 --parallel 1 --ctx-size {CONTEXT}"
    with subprocess.Popen(
        [program, "-m", folder / "model.gguf", *options.split()], env={"HOME": folder}
    ) as server:
        yield f"http://127.0.0.1:{port}"
        server.kill()


@pytest.mark.parametrize(("kind", "path"), [(OpenAIAgent, "/v1"), (AnthropicAgent, "")])
def test_a_real_model_answers_and_reaches_its_limits(llama, play, kind, path):
    """The agent's own retries wait for the server to load."""
    agent = kind(id="smol", base_url=llama + path, price=0, temperature=0, max_tokens=100)
    played = play(agent, prompt="What is the capital of France? Answer in one sentence.")
    assert (played.status, played.turns, played.usage.usd) == ("finished", 1, 0), played.reason
    assert "Paris" in played.answer
    assert played.usage.tokens > played.usage.output_tokens > 1

    short = play(agent.model_copy(update={"max_tokens": 3}), prompt="Tell me a long story.")
    assert (short.status, short.usage.output_tokens) == ("limit", 3)
    assert "context window" in play(agent, prompt="word " * CONTEXT).reason
