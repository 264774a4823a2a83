"""A real model behind llama.cpp. Needs `llama-server` on PATH and `pip install gguf huggingface_hub`."""

import socket
import subprocess
from contextlib import contextmanager

import pytest

import leadline
from leadline.agents.anthropic_loop import AnthropicAgent
from leadline.agents.openai_loop import OpenAIAgent
from tests.support import needs, small_model
from tests.support.small_study import question, small_project, write_questions

pytestmark = pytest.mark.opt_in

CONTEXT = 512


@contextmanager
def serving(model, folder, *options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [needs.program("llama-server"), "-m", model, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "--jinja", "--parallel", "1", *options], env={"HOME": folder}) as server:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="module", autouse=True)
def opted_in(request):
    if "opt_in" not in request.config.getoption("markexpr").replace("not opt_in", ""):
        pytest.skip("run it with `pytest -m opt_in`")
    needs.program("llama-server")


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    small_model.convert(folder / "model.gguf", small_model.TINY)
    with serving(folder / "model.gguf", folder, "--threads", "1", "--ctx-size", str(CONTEXT)) as url:
        yield url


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


def test_a_real_model_queries_a_release(tmp_path):
    """It is too weak to score well, so this holds its calls and their outputs, not its answers."""
    needs.program("bwrap")
    template = needs.shared_data("../tools/smollm2_tools.jinja")
    whole, quantized = tmp_path / "f16.gguf", tmp_path / "q8.gguf"
    small_model.convert(whole, small_model.CALLS_TOOLS)
    subprocess.run([needs.program("llama-quantize"), whole, quantized, "q8_0"], check=True)
    whole.unlink()
    shell = small_project(tmp_path / "lab")
    questions = [
        question(n, text=f"In the table tows, what is eggs where station is 's{n}'?") for n in (1, 2, 3)
    ]
    write_questions(shell.folder / "gold/main/questions.yml", questions)
    with serving(quantized, tmp_path, "--ctx-size", "4096", "--chat-template-file", template) as url:
        words = ["model=openai", "model.id=smol", f"model.base_url={url}/v1", "model.price=0"]
        words += ["model.temperature=0", "model.max_tokens=200", "condition.limits.turns=3"]
        run = leadline.run(*words, "condition=release", "concurrency=1", "tracking=off", project=shell.folder)
    assert run.cells[0].counts["scored"] == 3
    answered = [
        (result, step)
        for result in run.results
        for step in result.records[0].outcome.transcript
        if step.tool == "sql" and not step.failed
    ]
    assert any(str(10 * int(result.case.id[1])) in step.text for result, step in answered)
    result, step = answered[0]
    assert step.text.split()[-1] in shell.leadline("show", result.trial.key).stdout
