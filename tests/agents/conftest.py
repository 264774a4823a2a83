import itertools
from dataclasses import dataclass

import pytest

from leadline.core.cases import Case, Input
from leadline.core.conditions import Condition, Limits, Tool, ToolResult
from leadline.core.records import Record
from leadline.core.running.attempts import RunContext
from leadline.core.running.budget import Ledger, Spend
from leadline.core.storage.store import Store
from leadline.core.trials import AgentSpec, Trial
from leadline.sandbox import open_sandbox
from tests.support import needs
from tests.support.scripted import ScriptedServer


class Doubler(Tool):
    """Runs outside the sandbox, as a simulator does."""

    name = "double"
    description = "Doubles a number."
    parameters = {"type": "object", "properties": {"x": {"type": "number"}}, "required": ["x"]}

    def run(self, arguments, workspace):
        return ToolResult(output=str(2 * arguments["x"]))


@dataclass
class Played:
    record: Record
    spend: Spend
    stopped_by: BaseException | None

    def __getattr__(self, name):
        return getattr(self.record.outcome, name)

    def steps(self, kind):
        return [step for step in self.transcript if step.kind == kind]


@pytest.fixture
def doubler():
    return Doubler()


@pytest.fixture
def server(monkeypatch):
    with ScriptedServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    needs.program("bwrap")
    return open_sandbox("bubblewrap", tmp_path_factory.mktemp("cache"))


@pytest.fixture
def bench(tmp_path):
    return RunContext(
        Store(tmp_path / "store"), open_sandbox("none", tmp_path), Ledger(tmp_path / "ledger", 10)
    )


@pytest.fixture
def sandboxed(bench, sandbox):
    bench.sandbox = sandbox


@pytest.fixture
def play(bench):
    """Runs one trial as the runner does."""
    numbers = itertools.count()

    def play(agent, *tools, prompt="What is it?", system="", repeat=1, network=None, mounts=(), **limits):
        task = Input(prompt=prompt, system=system, data={"number": next(numbers)})
        condition = Condition(mounts, tools, Limits(**{"seconds": 240} | limits), network)
        case = Case(id="Q", input=task, reference=42, group="Q")
        trial = Trial(case, condition, AgentSpec.of(agent, "tested"), repeat)
        with bench.store.claim(trial.key):
            record = bench.attempt(trial, agent, {})
        return Played(record, bench.ledger.spend(), bench.stopped_by)

    return play
