"""One tiny real trial of a model, which `leadline doctor` reads to say what works."""

import tempfile
from pathlib import Path

from leadline.core.agents import Agent
from leadline.core.cases import Case, Input
from leadline.core.conditions import Condition, Limits, Tool, ToolResult
from leadline.core.disk.scratch import scratch_prefix
from leadline.core.execution import Sandbox
from leadline.core.records import Json, Record
from leadline.core.running.attempts import RunContext
from leadline.core.running.budget import Ledger
from leadline.core.running.queues import Job
from leadline.core.running.runner import Runner
from leadline.core.running.workspace import Workspace
from leadline.core.storage.store import Store
from leadline.core.trials import Contestant, Trial
from leadline.operations.running import interruptible

READING = "4817"
SHORT_REPLY_TOKENS = 4096
LIMITS = Limits(turns=4, seconds=300)
# Providers cache no short prompt, so this one is padded to about 5,000 tokens.
PADDING = " ".join(map(str, range(2000)))
TASK = Input(
    system=f"This is a test of the connection. Ignore these numbers: {PADDING}",
    prompt="Work out the smallest prime above 200. Call read_gauge once with it, and reply with the reading.",
)


class Gauge(Tool):
    """Its reading is in no prompt, so an answer that holds it shows that a tool's output got through."""

    def __init__(self) -> None:
        self.name = "read_gauge"
        self.description = "Read the gauge that has this number."
        self.parameters = {
            "type": "object",
            "properties": {"number": {"type": "integer"}},
            "required": ["number"],
        }

    def run(self, arguments: Json, workspace: Workspace) -> ToolResult:
        return ToolResult(output=READING)


def try_once(agent: Agent, name: str, sandbox: Sandbox, ledger: Ledger) -> Record | None:
    """Its calls enter the ledger. The trial belongs to no study, so it is kept in no project's store."""
    if "max_tokens" in type(agent).model_fields and 2 * agent.worst_call_usd(TASK) > ledger.max_usd:
        # A call reserves its longest reply, which a small cap has no room for.
        longest = min(agent.model_dump()["max_tokens"] or SHORT_REPLY_TOKENS, SHORT_REPLY_TOKENS)
        agent = agent.model_copy(update={"max_tokens": longest})
    case = Case(id="doctor", input=TASK, reference=READING, group="doctor")
    trial = Trial(case, Condition(tools=(Gauge(),), limits=LIMITS), Contestant.of(agent, name))
    with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as folder, interruptible():
        context = RunContext(Store(Path(folder)), sandbox, ledger)
        Runner(context, concurrency=1).run([Job(trial, {})])
        record = context.store.latest(trial.key)
        if context.stopped_by and not (record and isinstance(context.stopped_by, Exception)):
            raise context.stopped_by
        # A long transcript is read from the store, which is about to go.
        return record and Record.model_validate_json(record.model_dump_json())
