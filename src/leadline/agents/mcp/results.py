"""A server's answers, as the text that a model gets."""

import json

from mcp import types


def result_text(result: types.CallToolResult) -> str:
    parts = list(map(_part_text, result.content))
    texts = [each.text for each in result.content if isinstance(each, types.TextContent)]
    if (data := result.structured_content) is not None and not _is_repeated(data, texts):
        parts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(parts)


def resource_text(resource: types.TextResourceContents | types.BlobResourceContents) -> str:
    if isinstance(resource, types.TextResourceContents):
        return resource.text
    return f"[The resource {resource.uri}, {len(resource.blob) * 3 // 4:,} bytes, which is not shown]"


def resource_line(listed: types.Resource | types.ResourceTemplate) -> str:
    uri = listed.uri if isinstance(listed, types.Resource) else listed.uri_template
    return f"{uri}: {listed.description or listed.name}"


def _is_repeated(data: object, texts: list[str]) -> bool:
    """Server libraries wrap a bare value in one key, and write each item of a list as a text of its own."""
    bare = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
    values = list(map(_parsed, texts))
    return bool(texts) and (data in values or bare in (*texts, *values, texts, values))


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _part_text(part: types.ContentBlock) -> str:
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.ResourceLink):
        return f"[A link to the resource {resource_line(part)}]"
    if isinstance(part, types.EmbeddedResource):
        return resource_text(part.resource)
    size = len(part.data) * 3 // 4
    return f"[{part.type.title()} of type {part.mime_type}, {size:,} bytes, which is not shown]"
