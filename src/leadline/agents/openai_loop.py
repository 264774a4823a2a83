"""OpenAI's models, and any behind a compatible chat endpoint, such as vLLM, Ollama or llama.cpp."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from leadline.agents.models.loop import UNSUPPORTED
from leadline.agents.models.providers import OPENAI, address_options
from leadline.agents.models.replies import ModelReply, Wire
from leadline.agents.pydantic_ai_loop import LEVELS, LibraryAgent
from leadline.core.cases import Input
from leadline.core.errors import InputError
from leadline.core.running.workspace import Workspace

RESPONSES = "/v1/responses"
"""Where a gateway, passing on OpenAI's words, sends a chat request with tools for the newer models."""
NEWER_LIMIT = "the newer name of max_tokens"


class OpenAIAgent(LibraryAgent):
    """OpenAI's own host is asked through the Responses API, and others through the chat API."""

    provider = OPENAI

    def unsupported(self) -> set[str]:
        return {"top_k"} if self.at_own_endpoint else set()

    def efforts(self, profile: Mapping[str, Any]) -> list[str]:
        # The level is sent as it is written, so the server judges one for a model that has no list.
        listed = profile.get("openai_reasoning_efforts")
        return [self.effort] if listed is None else [each for each in ("none", *LEVELS) if each in listed]

    def left_out(self, workspace: Workspace) -> set[str]:
        names = super().left_out(workspace)
        # Chat servers other than OpenAI's take `top_k`, which goes in `extra_body`.
        is_chat = not self._uses_responses(bool(workspace.condition.tools))
        return names - {"top_k"} | self._learned if is_chat else names

    def check_ready(self) -> None:
        if find_spec("pydantic_ai") is None:
            raise InputError(f"{self.id} needs an SDK. Run: pip install 'leadline[openai]'")
        super().check_ready()

    def adapt(self, request: Mapping[str, Any], refusal: str) -> bool:
        # Each request notes its own form, as another trial may have learned since it was made.
        if request["tools"] and RESPONSES in refusal and not request["responses"]:
            self._learned.add(RESPONSES)
        elif request["older_limit"] and "max_completion_tokens" in refusal and UNSUPPORTED.search(refusal):
            self._learned.add(NEWER_LIMIT)
        else:
            return super().adapt(request, refusal)
        return True

    def restored(self, body: Wire) -> ModelReply:
        details = body.get("provider_details") or {}
        if body.get("object") == "response" or details.get("finish_reason") == "completed":
            self._learned.add(RESPONSES)
        return super().restored(body)

    def first_request(self, task: Input, workspace: Workspace) -> Wire:
        request = super().first_request(task, workspace)
        if self.effort != "default":
            request["openai_reasoning_effort"] = self.effort
        if self._uses_responses(bool(workspace.condition.tools)):
            # Nothing is kept at the provider, so its reasoning comes back encrypted, to be sent again.
            return request | {"responses": True, "older_limit": False, "openai_store": False}
        if self.top_k and "top_k" not in self._learned:
            request["extra_body"] = {"top_k": self.top_k}
        return request | {"responses": False, "older_limit": NEWER_LIMIT not in self._learned}

    def library_model(self, has_tools: bool) -> Any:
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider
        from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

        from leadline.agents.models.gateways import GatewayChatModel
        from leadline.agents.models.library_calls import http_client

        http = http_client(2 * self.stall_seconds)
        client = AsyncOpenAI(api_key=self.key(), http_client=http, **address_options(self.url))
        # A key stands for what the model is shown, so no schema or text is rewritten on the way.
        profile: Any = {"json_schema_transformer": None, "thinking_tags": None}
        if self._uses_responses(has_tools):
            if not self.at_own_endpoint:  # A gateway's name for a model need not show that it reasons.
                profile["openai_supports_encrypted_reasoning_content"] = True
            return OpenAIResponsesModel(
                self.id, provider=OpenAIProvider(openai_client=client), profile=profile
            )
        profile["openai_chat_supports_max_completion_tokens"] = NEWER_LIMIT in self._learned
        provider = OpenAICompatibleProvider("openai", openai_client=client, profile=lambda name: profile)
        return GatewayChatModel(self.id, provider=provider)

    def _uses_responses(self, has_tools: bool) -> bool:
        return self.at_own_endpoint or (has_tools and RESPONSES in self._learned)
