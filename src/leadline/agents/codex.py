"""Codex CLI, with no AGENTS.md, plug-ins, sub-agents, web search or skills of its own."""

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from leadline.agents.coding_clis.coding_cli import (
    PATIENCE_MS,
    SHELL,
    CodingCli,
    EventReader,
    has_shell,
    outside_tools,
)
from leadline.agents.coding_clis.programs import MCP_NAME, MCP_PATH, URL
from leadline.agents.models.faults import Refused
from leadline.agents.models.prices import openai_tokens
from leadline.agents.models.providers import OPENAI
from leadline.agents.models.replies import ToolCall, Wire
from leadline.agents.models.served import PLACEHOLDER_KEY
from leadline.agents.models.transfers import StreamedReply
from leadline.core.cases import Input
from leadline.core.conditions import Condition
from leadline.core.execution import Command
from leadline.core.records import Json, Step

FLAGS = ("exec", "--json", "--skip-git-repo-check", "--ephemeral", "--ignore-rules")
UNUSED_FEATURES = ("apps", "plugins", "hooks", "goals", "multi_agent", "image_generation", "sleep_tool")
SETTINGS: Json = {
    "model_provider": "relay",
    "model_providers.relay.name": "relay",
    "model_providers.relay.base_url": f"{URL}/v1",
    "model_providers.relay.env_key": "RELAY_KEY",
    "model_providers.relay.wire_api": "responses",
    "model_providers.relay.request_max_retries": 0,
    "model_providers.relay.stream_max_retries": 0,
    "model_providers.relay.stream_idle_timeout_ms": PATIENCE_MS,
    # It runs inside Leadline's sandbox, in which its own cannot start.
    "sandbox_mode": "danger-full-access",
    "approval_policy": "never",
    "allow_login_shell": False,
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "agents.enabled": False,
    "skills.include_instructions": False,
    "skills.bundled.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "analytics.enabled": False,
    "check_for_update_on_startup": False,
    **{f"features.{name}": False for name in UNUSED_FEATURES},
}
SKILL_SETTINGS: Json = {"skills.include_instructions": True, "features.omit_skill_descriptions": False}
MCP_SETTINGS: Json = {
    f"mcp_servers.{MCP_NAME}.url": URL + MCP_PATH,
    f"mcp_servers.{MCP_NAME}.required": True,
    f"mcp_servers.{MCP_NAME}.tool_timeout_sec": PATIENCE_MS // 1000,
}


class ResponsesReply(StreamedReply):
    """What the relay needs of a reply of the Responses API, whose last event holds all of it."""

    path = "/responses"
    endings = {"completed": "complete", "content_filter": "refused", "max_output_tokens": "too long"}

    def __init__(self) -> None:
        super().__init__()
        self._items: list[Wire] = []
        self._begun = False

    def read(self, events: Iterator[Wire]) -> None:
        for event in events:
            self._begun |= event["type"] == "response.output_item.added"
            if event["type"] == "response.output_item.done":
                self._items.append(event["item"])
            elif event["type"] in ("response.completed", "response.incomplete", "response.failed"):
                self.feed(event["response"] | {"status": event["type"].removeprefix("response.")})

    def feed(self, event: Wire) -> None:
        self.model, self._items = event.get("model", ""), event.get("output") or self._items
        self.refusal = self._joined("message", "content", "refusal")
        if usage := event.get("usage"):
            self.tokens = replace(
                openai_tokens(usage, "input_tokens", "output_tokens"),
                web_searches=sum(item["type"] == "web_search_call" for item in self._items),
            )
        if event["status"] == "failed":
            raise Refused(json.dumps({"error": event.get("error")}))
        self.stop_reason = (event.get("incomplete_details") or {}).get("reason") or event["status"]
        self.whole = True

    @property
    def begun(self) -> bool:
        return self._begun or bool(self._items)

    @property
    def text(self) -> str:
        return self._joined("message", "content", "text")

    @property
    def reasoning(self) -> str:
        return self._joined("reasoning", "summary", "text")

    @property
    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(item["call_id"], item["name"], item.get("arguments") or item.get("input", ""))
            for item in self._items
            if item["type"] in ("function_call", "custom_tool_call")
        ]

    def facts(self) -> dict[str, str]:
        # Codex does not print the scripts and patches that the model writes, only what they did.
        code = "\n\n".join(item["input"] for item in self._items if item["type"] == "custom_tool_call")
        return super().facts() | {"code": code}

    def _joined(self, kind: str, parts: str, field: str) -> str:
        found = (part for item in self._items if item["type"] == kind for part in item.get(parts) or ())
        return "\n\n".join(part[field] for part in found if part.get(field))


class Codex(CodingCli):
    provider = OPENAI
    package = "@openai/codex"
    reply_type = ResponsesReply
    relay_path = f"/v1{ResponsesReply.path}"
    skills_home = ".agents"

    program: str = ".tools/node_modules/.bin/codex"

    def native(self, program: Path) -> Path:
        """npm's command is a Node script. The executable is in a package beside it, or inside it."""
        if program.suffix != ".js":
            return program
        places = (program.parents[1] / "node_modules/@openai", program.parents[2])
        return next((found for place in places for found in place.glob("codex*/vendor/*/bin/codex")), program)

    def command(self, program: Path, task: Input, condition: Condition) -> Command:
        settings = SETTINGS | {
            f"features.{name}": has_shell(condition) for name in ("shell_tool", "view_image")
        }
        if condition.additions.skills:
            settings |= SKILL_SETTINGS
        if outside_tools(condition):
            settings |= MCP_SETTINGS
        if self.effort != "default":
            settings["model_reasoning_effort"] = self.effort
        if task.system:
            settings["developer_instructions"] = task.system
        options = [
            f"--config={name}={json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()
        ]
        package = program.parents[1]
        return Command(
            [str(program), *FLAGS, f"--model={self.id}", *options, "-"],
            stdin=task.prompt,
            environment={"RELAY_KEY": PLACEHOLDER_KEY},
            programs=[package if (package / "codex-package.json").exists() else program],
        )

    def events(self) -> EventReader:
        return CodexEventReader()


class CodexEventReader(EventReader):
    """Reads `codex exec --json`. An item of type `error` may be a mere warning: only `turn.failed` counts."""

    def __init__(self) -> None:
        super().__init__()
        self._last_said = ""

    def _take(self, event: Wire) -> list[Step]:
        match event:
            case {"type": "turn.completed"}:
                self.answer = self._last_said
            case {"type": "turn.failed"}:
                self.failure = str(event["error"]["message"])
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._last_said = text
            case {"item": {"type": "command_execution" | "file_change"} as item}:
                self._running[item["id"]] = _step(item)
                if event["type"] == "item.completed":
                    return [self._running.pop(item["id"])]
        return []


def _step(item: Wire) -> Step:
    failed = item["status"] != "completed"
    if item["type"] == "file_change":
        return Step(kind="tool", tool="apply_patch", arguments={"changes": item["changes"]}, failed=failed)
    arguments: Json = {"command": _unwrapped(item["command"])}
    return Step(kind="tool", tool=SHELL, arguments=arguments, text=item["aggregated_output"], failed=failed)


def _unwrapped(command: str) -> str:
    """What the model wrote, without the `bash -c '...'` around it."""
    with suppress(ValueError):
        _, option, written = shlex.split(command)
        if option in ("-c", "-lc"):
            return written
    return command
