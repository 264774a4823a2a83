"""Headless Claude Code, with no CLAUDE.md, memory or hooks, and only the condition's skills and servers."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from leadline.agents.anthropic_loop import MessagesReply, messages_tokens
from leadline.agents.coding_clis.coding_cli import (
    PATIENCE_MS,
    SHELL,
    CodingCli,
    EventReader,
    has_shell,
    outside_tools,
)
from leadline.agents.coding_clis.programs import MCP_NAME, MCP_PATH, URL
from leadline.agents.models.prices import list_price
from leadline.agents.models.providers import ANTHROPIC
from leadline.agents.models.replies import Wire
from leadline.agents.models.served import PLACEHOLDER_KEY
from leadline.core.cases import Input
from leadline.core.conditions import Condition
from leadline.core.errors import InputError
from leadline.core.execution import Command
from leadline.core.records import Outcome, Status, Step, Usage

MCP_PREFIX = f"mcp__{MCP_NAME}"
FILE_TOOLS = ("Bash", "Read", "Write", "Edit", "Glob", "Grep")
# Not --bare, which also takes away Claude Code's system prompt and some of its tools.
FLAGS = (
    *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    "--strict-mcp-config",
    *("--permission-mode", "dontAsk", "--settings", json.dumps({"skipWebFetchPreflight": True})),
)
NO_SKILLS = ("--setting-sources", "", "--disable-slash-commands")
OWN_SKILLS = ("--setting-sources", "user")
ENVIRONMENT = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "ENABLE_TOOL_SEARCH": "false",
    "API_TIMEOUT_MS": str(PATIENCE_MS),
    "API_FORCE_IDLE_TIMEOUT": "0",
    "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS": str(PATIENCE_MS),
    "CLAUDE_STREAM_IDLE_TIMEOUT_MS": str(PATIENCE_MS),
    "MCP_TOOL_TIMEOUT": str(PATIENCE_MS),
}
# The model that Claude Code names on messages that it wrote itself, such as an API error.
SYNTHETIC = "<synthetic>"
RESULT_LINE = re.compile(r'"total_cost_usd"|"type": ?"result"')
LIMITS = {"error_max_turns": "limit of turns", "error_max_budget_usd": "cost limit"}


class ClaudeCode(CodingCli):
    provider = ANTHROPIC
    package = "@anthropic-ai/claude-code"
    reply_type = MessagesReply
    relay_path = MessagesReply.path
    skills_home = ".claude"

    program: str = ".tools/node_modules/.bin/claude"

    def command(self, program: Path, task: Input, condition: Condition) -> Command:
        tools = [*FILE_TOOLS] if has_shell(condition) else []
        if condition.network and condition.tools:
            tools.append("WebFetch")
        skills = condition.additions.skills
        tools += ["Skill"] if skills else []
        argv = [str(program), *FLAGS, *(OWN_SKILLS if skills else NO_SKILLS), f"--model={self.id}"]
        argv += ["--tools", ",".join(tools)]
        argv += ["--allowedTools", ",".join([*tools, MCP_PREFIX])]
        if outside_tools(condition):
            servers = {MCP_NAME: {"type": "http", "url": URL + MCP_PATH}}
            argv += ["--mcp-config", json.dumps({"mcpServers": servers})]
        if self.effort != "default":
            argv.append(f"--effort={self.effort}")
        if task.system:
            argv.append(f"--append-system-prompt={task.system}")
        # Side jobs, such as reading a fetched page, would otherwise go to a model that the relay refuses.
        models = dict.fromkeys(("ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_SMALL_FAST_MODEL"), self.id)
        only_ours = {"CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1"} if skills else {}
        return Command(
            argv, stdin=task.prompt, environment=ENVIRONMENT | models | only_ours, programs=[program]
        )

    def events(self) -> EventReader:
        return ClaudeEventReader(recorded_elsewhere=MCP_PREFIX)


def parse_stream(lines: Iterable[str], where: object = "The transcript") -> Outcome:
    """One session as an outcome.

    A session that was interrupted or killed is a `limit`, as that is how a time limit ends one, unless
    it was waiting to retry a failed call.
    """
    events = ClaudeEventReader()
    for number, line in enumerate(lines, start=1):
        unread = events.unread_lines
        events.feed(line)
        if events.unread_lines > unread and RESULT_LINE.search(line) and events.recognised:
            raise InputError(f"{where}, line {number}: the session's result is damaged. Copy the file again.")
    if not events.recognised:
        raise InputError(
            f"{where} is not Claude Code's output. "
            "Record it with `claude -p --output-format stream-json --verbose`."
        )
    return events.outcome()


class ClaudeEventReader(EventReader):
    """Reads what `claude -p --output-format stream-json --verbose` prints."""

    def __init__(self, recorded_elsewhere: str | None = None) -> None:
        """Calls of tools whose names start with `recorded_elsewhere` are left out."""
        super().__init__()
        self.recognised = False
        self._recorded_elsewhere = recorded_elsewhere
        self._steps: list[Step] = []
        self._step_of_message: dict[str, int] = {}
        self._opening_usage: dict[str, Usage] = {}
        self._last_said = ""
        self._retrying = False
        self._ending: tuple[Status, str] | None = None
        self._usage: Usage | None = None
        self._seconds: float | None = None
        self._unpriced = False

    def outcome(self) -> Outcome:
        status, reason = self._ending or ("limit", "killed before it finished")
        if status == "limit" and self._retrying:
            status, reason = "error", "It was stopped while it waited for the provider."
        steps = [
            *self._steps,
            *self.unfinished(),
            *(Step(kind="note", text=text) for text in self._caveats()),
        ]
        return Outcome(
            status=status,
            answer="" if status == "error" else self.answer or self._last_said,
            reason=reason,
            transcript=tuple(steps),
            usage=self._usage or sum(self._opening_usage.values(), Usage()),
            turns=len(self._step_of_message),
            tool_calls=sum(step.kind == "tool" for step in steps),
            seconds=self._seconds,
        )

    def _caveats(self) -> Iterable[str]:
        if self._usage is None:
            yield "There is no result line, so most output tokens are missing and the cost is a lower bound."
        if self._unpriced:
            yield "The model has no known price, so its cost is left out."
        if self.unread_lines:
            yield f"Lines that could not be read: {self.unread_lines}."

    def _take(self, event: Wire) -> list[Step]:
        finished = []
        match event["type"]:
            case "assistant":
                self._take_reply(event["message"], own=not event.get("parent_tool_use_id"))
            case "user":
                finished = self._take_results(event["message"]["content"])
            case "result":
                self._take_result(event)
            case "system":
                self._retrying |= event["subtype"] == "api_retry"
            case _:
                return []
        self.recognised = True
        self._steps += finished
        return finished

    def _take_reply(self, message: Wire, own: bool) -> None:
        """Each block of a reply comes as an event of its own, with the reply's id and its opening usage."""
        if message["model"] == SYNTHETIC:
            return
        self._retrying = False
        if message["id"] not in self._step_of_message:
            self._opening_usage[message["id"]] = self._priced(message)
            self._step_of_message[message["id"]] = len(self._steps)
            self._steps.append(Step(kind="model", details={"model": str(message["model"])}))
        index = self._step_of_message[message["id"]]
        for block in message["content"]:
            if block["type"] == "text":
                step = self._steps[index]
                self._steps[index] = step.model_copy(update={"text": step.text + block["text"]})
                self._last_said = self._steps[index].text if own else self._last_said
            elif block["type"] == "tool_use":
                self._start_call(block)

    def _start_call(self, block: Wire) -> None:
        name = block["name"]
        if not (self._recorded_elsewhere and name.startswith(self._recorded_elsewhere)):
            tool = SHELL if name == "Bash" else name
            self._running[block["id"]] = Step(kind="tool", tool=tool, arguments=block["input"])

    def _take_results(self, content: str | list[Wire]) -> list[Step]:
        results = [] if isinstance(content, str) else [each for each in content if "tool_use_id" in each]
        return [
            self._running.pop(result["tool_use_id"]).model_copy(
                update={"text": _text(result.get("content") or ""), "failed": bool(result.get("is_error"))}
            )
            for result in results
            if result["tool_use_id"] in self._running
        ]

    def _take_result(self, result: Wire) -> None:
        """An API failure has the subtype `success` too, so `is_error` decides."""
        subtype = result["subtype"]
        if subtype == "success" and not result["is_error"]:
            self.answer, self._ending = str(result.get("result") or self._last_said), ("finished", "")
        else:
            self.answer, self.failure = None, str(result.get("result") or result.get("errors") or subtype)
            interrupted = str(result.get("terminal_reason")).startswith("aborted")
            limit = "interrupted" if interrupted else LIMITS.get(subtype)
            self._ending = ("limit", limit) if limit else ("error", self.failure)
        self._seconds = float(result["duration_ms"]) / 1000
        # `usage` can miss the last call; `modelUsage` does not.
        self._usage = sum(map(self._model_usage, result["modelUsage"].values()), Usage())

    def _model_usage(self, counts: Wire) -> Usage:
        invented = counts.get("costBasis") == "unknown"
        self._unpriced |= invented
        return Usage(
            input_tokens=counts["inputTokens"],
            cache_write_tokens=counts["cacheCreationInputTokens"],
            cache_read_tokens=counts["cacheReadInputTokens"],
            output_tokens=counts["outputTokens"],
            usd=0 if invented else counts["costUSD"],
        )

    def _priced(self, message: Wire) -> Usage:
        tokens = messages_tokens(message.get("usage") or {})
        return tokens.costing(list_price("anthropic", message["model"], tokens) or 0)


def _text(content: str | list[Wire]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", f"[{block['type']}]") for block in content)
