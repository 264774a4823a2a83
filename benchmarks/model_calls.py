"""The CPU time and memory that streamed model calls cost Leadline's own process.

    python -m benchmarks.model_calls

A scripted server runs in another process. Calls go through the real SDK and the ledger.
"""

import multiprocessing
import os
import resource
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from leadline.agents.anthropic_loop import AnthropicAgent
from leadline.core.budget import Ledger
from leadline.core.cases import Input
from leadline.core.conditions import Condition, Tool, ToolResult
from leadline.core.workspace import Workspace
from leadline.sandbox import open_sandbox
from tests.support.scripted import ScriptedServer, in_turn, use

TRIALS, TURNS, THREADS = 1080, 4, 16


class Look(Tool):
    name, description, parameters = "look", "Looks.", {"type": "object"}

    def run(self, arguments, workspace):
        return ToolResult(output="a row of output\n" * 100)


def serve(pipe):
    with ScriptedServer(in_turn(*[use("look")] * (TURNS - 1), "FINAL ANSWER: 1")) as server:
        pipe.send(server.environment)
        threading.Event().wait()


def measure(folder):
    agent, ledger = AnthropicAgent(id="claude-haiku-5-5"), Ledger(folder / "ledger", 100)
    shared = {
        "folder": folder,
        "condition": Condition(tools=(Look(),)),
        "sandbox": open_sandbox("none", folder),
    }

    def trial(number):
        workspace = Workspace(key=str(number), ledger=ledger, **shared)
        agent.run(Input(prompt="What is it?"), workspace)
        return workspace.turns

    began = time.process_time()
    calls = trial(0)
    loaded = time.process_time()
    with ThreadPoolExecutor(THREADS) as pool:
        calls += sum(pool.map(trial, range(1, TRIALS)))
    print(
        f"{calls} calls: {time.process_time() - began:.1f} CPU s, the first trial {loaded - began:.1f} CPU s"
    )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    os.environ.update(ours.recv())
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))
