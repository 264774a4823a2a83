"""Headless Claude Code, with no CLAUDE.md, memory or hooks, and only the condition's skills and servers."""

import json
from pathlib import Path
from typing import ClassVar

from leadline.agents.anthropic_loop import MessagesReply
from leadline.agents.coding_clis.claude_stream import ClaudeEvents
from leadline.agents.coding_clis.cli_events import Events
from leadline.agents.coding_clis.coding_cli import PATIENCE_MS, CodingCli, has_shell, outside_tools
from leadline.agents.coding_clis.services import URL
from leadline.agents.coding_clis.tool_routes import MCP_NAME, MCP_PATH
from leadline.agents.models.providers import ANTHROPIC, Provider
from leadline.agents.models.served import PLACEHOLDER_KEY
from leadline.agents.models.transfers import StreamedReply
from leadline.core.cases import Input
from leadline.core.conditions import Condition
from leadline.core.execution import Command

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


class ClaudeCode(CodingCli):
    provider: ClassVar[Provider] = ANTHROPIC
    package: ClassVar[str] = "@anthropic-ai/claude-code"
    reply_type: ClassVar[type[StreamedReply]] = MessagesReply
    relay_path: ClassVar[str] = MessagesReply.path

    skills_home: ClassVar[str] = ".claude"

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

    def events(self) -> Events:
        return ClaudeEvents(recorded_elsewhere=MCP_PREFIX)
