"""What gateways and local servers add to the chat API, which pydantic-ai's plain chat model would lose."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from openai.types.chat.chat_completion_chunk import ChatCompletionChunk, ChoiceDelta
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse

from leadline.agents.models.replies import SIGNED_FIELDS, Wire


@dataclass
class _Stream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        signed: Wire = {}
        call_ids: dict[int | None, str] = {}
        async for chunk in super().validate_chunks():
            for choice in chunk.choices or ():
                delta = choice.delta = choice.delta or ChoiceDelta()
                _keep_signed(signed, delta.model_extra or {})
                for call in delta.tool_calls or ():
                    # Some servers give every call the same index or none, so calls go by their ids.
                    if call.id and call.function and call.function.name:
                        call_ids[call.index] = call.id
                    call.index = hash((call.index, call_ids.get(call.index)))
            # The last count is the total, though some servers send one with every chunk.
            usage = {"usage": chunk.usage.model_dump(warnings=False)} if chunk.usage else {}
            self.provider_details = {**(self.provider_details or {}), "signed": signed, **usage}
            yield chunk


def _keep_signed(signed: Wire, delta: Wire) -> None:
    for name in filter(delta.get, SIGNED_FIELDS):
        if not isinstance(delta[name], list):
            signed[name] = delta[name]
            continue
        blocks = signed.setdefault(name, [])
        for piece in delta[name]:
            last = blocks[-1] if blocks else {}
            field = next((each for each in ("text", "summary", "thinking") if each in last), None)
            is_same = all(last.get(each) == piece.get(each) for each in ("type", "index"))
            if field and is_same and not last.get("signature"):
                # One block comes in pieces, and its signature with the last.
                text = (last[field] or "") + (piece.get(field) or "")
                last |= {each: value for each, value in piece.items() if value} | {field: text}
            else:
                blocks.append(dict(piece))


class GatewayChatModel(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream

    def _map_model_response(self, message: ModelResponse) -> Any:
        mapped = super()._map_model_response(message)
        return mapped and {**mapped, **(message.provider_details or {}).get("signed", {})}

    async def _map_messages(self, *given: Any, model_settings: Any = None) -> Any:
        messages: Any = await super()._map_messages(*given, model_settings=model_settings)
        if mark := (model_settings or {}).get("cache_control"):
            # Claude caches only up to a marked block.
            messages[-1]["content"] = [
                {"type": "text", "text": messages[-1]["content"], "cache_control": mark}
            ]
        return messages
