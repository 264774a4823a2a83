"""Any provider that pydantic-ai reaches, such as Gemini, in Leadline's own loop and ledger."""

import copy
import json
import re
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from importlib.metadata import version
from inspect import signature
from typing import Any, cast

from pydantic import Field

from leadline.agents.models.calls import Caller
from leadline.agents.models.loop import NO_OUTPUT, SAMPLING, Answered, History, LoopAgent, parse_arguments
from leadline.agents.models.prices import Tokens, list_price
from leadline.agents.models.providers import OPENAI
from leadline.agents.models.replies import PROMPT_CUT, LibraryReply, ModelReply, Wire, converted
from leadline.core.cases import Input
from leadline.core.errors import InputError, RunStopped
from leadline.core.running.workspace import Workspace

BAD_CALL = (
    "Your last tool call could not be read. Call only the tools that you were given, with valid arguments."
)
EXTRAS = {"thinking_summary": "summar", "cache_control": "cache_control"}
"""What is asked for though no setting names it, each with the word by which an endpoint refuses it."""
LEVELS = {
    "minimal": "supports_minimal",
    "low": "",
    "medium": "",
    "high": "",
    "xhigh": "supports_xhigh|openai_supports_reasoning",
    "max": "supports_max_(reasoning_)?effort",
}
"""Each effort, with the flags that show it in a profile that has no list of levels."""
KEY_VARIABLES = {"google": ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",)}
WORD = re.compile(r"[A-Za-z]+|\d{1,3}")
LEAST_TOKENS_A_WORD = 0.75
SMALLEST_WINDOW = 2048


class LibraryAgent(LoopAgent):
    """A request is pydantic-ai's settings, tools and messages, as JSON."""

    reply_type = LibraryReply

    stall_seconds: float = Field(default=900, gt=0, le=86_400, description="Some models reason in silence")

    @abstractmethod
    def library_model(self, has_tools: bool) -> Any:
        """A pydantic-ai `Model` that holds this agent's key, so that no SDK goes looking for one."""

    @abstractmethod
    def efforts(self, profile: Mapping[str, Any]) -> list[str]:
        """The levels that reach this model as they are. pydantic-ai would swap another for the nearest."""

    def model_for(self, workspace: Workspace) -> Any:
        def start() -> Any:
            self.check_ready()
            workspace.environment["pydantic_ai"] = version("pydantic-ai-slim")
            if self.service_tier != "standard":  # The key leaves it out.
                workspace.environment["service_tier"] = self.service_tier
            return nullcontext(self.library_model(bool(workspace.condition.tools)))

        return workspace.kept((id(self), *sorted(self._learned)), start)

    def check_ready(self) -> None:
        super().check_ready()
        levels = ["default", *self.efforts(self.library_model(has_tools=True).profile)]
        if self.effort not in levels:
            raise InputError(f"{self.id} has no effort {self.effort}. Choose from {', '.join(levels)}.")

    def left_out(self, workspace: Workspace) -> set[str]:
        model = self.model_for(workspace)
        profile, names = model.profile, super().left_out(workspace) | set(model.unsupported_settings)
        reasons = self.effort != "none" and (
            self.effort != "default" or profile.get("thinking_enabled_by_default")
        )
        if profile.get("google_ignores_sampling_params") or (
            profile.get("openai_supports_reasoning") and reasons
        ):
            names.update(SAMPLING)
        return names

    def adapt(self, request: Mapping[str, Any], refusal: str) -> bool:
        refused = {name for name, word in EXTRAS.items() if request.get(name) and word in refusal}
        self._learned.update(refused)
        return bool(refused) or super().adapt(request, refusal)

    def restored(self, body: Wire) -> ModelReply:
        return super().restored(converted(body))

    def first_request(self, task: Input, workspace: Workspace) -> Wire:
        request: Wire = self.settings() | {"thinking_summary": True}
        if self.service_tier == "flex":
            request["service_tier"] = "flex"
        if self.seed is not None:
            request["seed"] = self.seed + workspace.repeat - 1
        if workspace.condition.tools and "claude" in self.id.lower():
            # Others cache unasked. With no tools there is no second turn to read what was written.
            request |= {"cache": True, "cache_control": {"type": "ephemeral"}}
        texts = {"system-prompt": task.system, "user-prompt": task.prompt}
        parts = [{"part_kind": kind, "content": text} for kind, text in texts.items() if text]
        tools = [
            {"name": tool.name, "description": tool.description, "parameters_json_schema": tool.parameters}
            for tool in workspace.condition.tools
        ]
        return request | {"tools": tools, "messages": [{"kind": "request", "parts": parts}]}

    def next_messages(self, reply: ModelReply, answered: Answered) -> list[Wire]:
        assert isinstance(reply, LibraryReply)
        response = copy.deepcopy(reply.stored())
        for part in response["parts"]:
            # Servers parse the arguments of earlier turns, and refuse a request in which they are broken.
            if isinstance(part.get("args"), str) and not parse_arguments(part["args"]):
                part["args"] = "{}"
        parts = [
            {
                "part_kind": "tool-return",
                "tool_name": call.name,
                "tool_call_id": call.id,
                "content": result.output or NO_OUTPUT,
            }
            for call, result in answered
        ]
        if reply.ending == "bad call":
            parts.append({"part_kind": "user-prompt", "content": BAD_CALL})
        return [response, {"kind": "request", "parts": parts}]

    def ask(self, caller: Caller, task: Input, workspace: Workspace, history: History) -> ModelReply:
        learned = None
        while learned != self._learned:  # Another trial may learn meanwhile, and the two must agree.
            learned = set(self._learned)
            model, request = self.model_for(workspace), self.request(task, workspace, history)
        from leadline.agents.models.library_calls import LibraryTransfer

        body = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        too_few = range(0) if self.at_own_endpoint else _impossible_counts(history)

        def start() -> LibraryTransfer:
            return LibraryTransfer(self, model, body, LibraryReply(too_few), workspace)

        reply = caller.send(start, request, body).reply
        if reply.stop_reason == PROMPT_CUT:
            raise RunStopped(
                f"{self.endpoint} counted too few tokens for the conversation, so it has dropped part of it. "
                "Give the server a larger context window (for Ollama, OLLAMA_CONTEXT_LENGTH), then run again."
            )
        return reply


def _impossible_counts(history: History) -> range:
    """The sizes of prompt, in tokens, that the next reply could report only if part of it was dropped.

    Each turn adds at least the tools' outputs, though a server may leave out the earlier thinking.
    """
    if not history or not (last := history[-1][0].tokens):
        return range(0)
    words = sum(len(WORD.findall(result.output)) for _, result in history[-1][1])
    thinking = sum(reply.tokens.output for reply, _ in history[:-1] if reply.tokens and reply.reasoning)
    least = last.prompt - thinking + int(LEAST_TOKENS_A_WORD * words)
    # What overflowed no window was not cut. Such a server only counts badly.
    return range(least + 1 if least >= SMALLEST_WINDOW - 1 else 0)


class PydanticAIAgent(LibraryAgent):
    provider = replace(OPENAI, name="pydantic_ai", own_url="https://example.org/v1", url_variable="")

    id: str = Field(pattern=r"^[\w-]+:.+", description="PROVIDER:MODEL, as pydantic-ai names it")

    @property
    def endpoint(self) -> str:
        return super().endpoint if self.base_url else self.id.partition(":")[0]

    @property
    def at_own_endpoint(self) -> bool:
        return not self.base_url

    @property
    def at_provider(self) -> bool:
        return not self.base_url

    @property
    def provider_keys(self) -> tuple[str, ...]:
        name = self.id.partition(":")[0]
        usual = re.sub(r"-(chat|responses)$", "", name).replace("-", "_").upper() + "_API_KEY"
        return KEY_VARIABLES.get(name.partition("-")[0], (usual,))

    def unsupported(self) -> set[str]:
        return set()

    def listed_usd(self, tokens: Tokens) -> float | None:
        provider, _, model = self.id.partition(":")
        return list_price(self.price_list or provider.partition("-")[0], model, tokens)

    def efforts(self, profile: Mapping[str, Any]) -> list[str]:
        if not (profile.get("supports_thinking") or profile.get("thinking_always_enabled")):
            return []
        for name, listed in profile.items():
            if name.endswith(("_reasoning_efforts", "_thinking_levels")) and listed is not None:
                return [level for level in LEVELS if level in map(str.lower, listed)]
        flags = " ".join(name for name, is_set in profile.items() if is_set)
        return [level for level, flag in LEVELS.items() if re.search(flag, flags)]

    def first_request(self, task: Input, workspace: Workspace) -> Wire:
        effort = {} if self.effort == "default" else {"thinking": self.effort}
        return super().first_request(task, workspace) | effort

    def library_model(self, has_tools: bool) -> Any:
        from pydantic_ai.exceptions import UserError
        from pydantic_ai.models import infer_model
        from pydantic_ai.providers import infer_provider_class

        from leadline.agents.models.library_calls import http_client

        def provider(name: str) -> Any:
            kind = infer_provider_class(name)
            taken = signature(kind).parameters.keys()
            given: Wire = {"api_key": self.key()} | ({"base_url": self.base_url} if self.base_url else {})
            if refused := given.keys() - taken:
                raise InputError(f"pydantic-ai's provider {name} takes no {' or '.join(sorted(refused))}.")
            if "http_client" in taken:
                given["http_client"] = http_client(2 * self.stall_seconds)
            return kind(**given)

        try:
            model = infer_model(self.id, provider)
        except (ImportError, ValueError, UserError) as error:
            raise InputError(f"pydantic-ai cannot reach {self.id}: {error}") from None
        if type(model).__name__ == "OpenAIChatModel":
            from leadline.agents.models.gateways import GatewayChatModel

            return GatewayChatModel(model.model_name, provider=cast(Any, model.provider))
        return model
