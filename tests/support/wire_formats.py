"""A scripted reply, written as each model API writes it."""

import json

ERROR_TYPES = {
    200: "overloaded_error",
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def error(reply):
    kind = reply.error_type or ERROR_TYPES.get(reply.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": reply.error or "scripted error"}}


def server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _calls(request, reply):
    return [
        (f"call_{request.number}_{index}", name, given if isinstance(given, str) else json.dumps(given))
        for index, (name, given) in enumerate(reply.calls)
    ]


def _openai_usage(reply, input_name, output_name):
    read = reply.input_tokens + reply.cache_read_tokens + reply.cache_write_tokens
    return {
        input_name: read,
        f"{input_name}_details": {"cached_tokens": reply.cache_read_tokens},
        output_name: reply.output_tokens,
        "total_tokens": read + reply.output_tokens,
    }


class Messages:
    def whole(self, request, reply):
        content = [{"type": "thinking", "thinking": reply.thinking, "signature": "signed"}] * bool(
            reply.thinking
        )
        content += [{"type": "text", "text": reply.text}] * bool(reply.text)
        for index, (name, given) in enumerate(reply.calls):
            content.append(
                {"type": "tool_use", "id": f"toolu_{request.number}_{index}", "name": name, "input": given}
            )
        return {
            "id": f"msg_{request.number}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": reply.stop or ("tool_use" if reply.calls else "end_turn"),
            "stop_sequence": None,
            "usage": {
                "input_tokens": reply.input_tokens,
                "cache_read_input_tokens": reply.cache_read_tokens,
                "cache_creation_input_tokens": reply.cache_write_tokens,
                "output_tokens": reply.output_tokens,
            },
        }

    def events(self, request, reply):
        whole = self.whole(request, reply)
        opening = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
        events = [{"type": "message_start", "message": opening}]
        for index, block in enumerate(whole["content"]):
            empty, deltas = self._split(block)
            events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        usage = {"output_tokens": reply.output_tokens}
        return [*events, {"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]

    def _split(self, block):
        kind = block["type"]
        if kind == "tool_use":
            written = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
            return {"input": {}}, [
                {"type": "input_json_delta", "partial_json": half} for half in _halves(written)
            ]
        deltas = [{"type": f"{kind}_delta", kind: half} for half in _halves(block[kind])]
        if kind == "text":
            return {"text": ""}, deltas
        return {"thinking": "", "signature": ""}, [
            *deltas,
            {"type": "signature_delta", "signature": "signed"},
        ]


class Chat:
    def whole(self, request, reply):
        calls = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": written}}
            for id_, name, written in _calls(request, reply)
        ]
        message = {"role": "assistant", "content": reply.text, "tool_calls": calls}
        stop = reply.stop or ("tool_calls" if calls else "stop")
        return {
            "id": f"chatcmpl-{request.number}",
            "object": "chat.completion",
            "model": request.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": stop}],
            "usage": _openai_usage(reply, "prompt_tokens", "completion_tokens"),
        }

    def events(self, request, reply):
        whole = self.whole(request, reply)
        deltas = [{"role": "assistant", "reasoning_content": reply.thinking or None}]
        deltas += [{"content": half} for half in _halves(reply.text)]
        for index, (id_, name, written) in enumerate(_calls(request, reply)):
            parts = [{"id": id_, "type": "function", "function": {"name": name, "arguments": ""}}]
            parts += [{"function": {"arguments": half}} for half in _halves(written)]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": whole["choices"][0]["finish_reason"]})
        chunk = whole | {"object": "chat.completion.chunk", "choices": []}
        return [*(chunk | {"choices": [choice], "usage": None} for choice in choices), chunk, "[DONE]"]


class Responses:
    def whole(self, request, reply):
        text = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output = [{"type": "message", "id": f"msg_{request.number}", "role": "assistant", "content": text}]
        output *= bool(reply.text)
        if reply.thinking:
            summary = [{"type": "summary_text", "text": reply.thinking}]
            thought = {"type": "reasoning", "id": f"rs_{request.number}", "summary": summary}
            output.insert(0, thought | {"encrypted_content": "sealed"})
        for id_, name, written in _calls(request, reply):
            namespace, _, name = name.rpartition(".")
            call = {
                "type": "function_call",
                "id": f"fc_{id_}",
                "call_id": id_,
                "name": name,
                "arguments": written,
            }
            if name == "exec":  # Codex's tool that takes JavaScript.
                call |= {"type": "custom_tool_call", "input": call.pop("arguments")}
            output.append(call | ({"namespace": namespace} if namespace else {}))
        return {
            "id": f"resp_{request.number}",
            "object": "response",
            "model": request.body["model"],
            "status": "incomplete" if reply.stop else "completed",
            "incomplete_details": {"reason": reply.stop} if reply.stop else None,
            "output": output,
            "usage": _openai_usage(reply, "input_tokens", "output_tokens"),
        }

    def events(self, request, reply):
        whole = self.whole(request, reply)
        opening = whole | {"status": "in_progress", "output": [], "usage": None}
        events = [{"type": f"response.{stage}", "response": opening} for stage in ("created", "in_progress")]
        for index, item in enumerate(whole["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            events.append({"type": "response.output_item.added", "output_index": index, "item": item})
            if item["type"] == "message":
                delta = place | {"type": "response.output_text.delta", "content_index": 0}
                events += [delta | {"delta": half} for half in _halves(reply.text)]
            if item["type"] == "reasoning":
                delta = place | {"type": "response.reasoning_summary_text.delta", "summary_index": 0}
                events += [delta | {"delta": half} for half in _halves(reply.thinking)]
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
        return [*events, {"type": f"response.{whole['status']}", "response": whole}]


APIS = {"/v1/messages": Messages(), "/v1/chat/completions": Chat(), "/v1/responses": Responses()}
