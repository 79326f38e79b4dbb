"""Turns a tool's result into what the model reads. A result that breaks the protocol's rules is read too."""

import base64
import json
from contextlib import suppress
from typing import Any

from gearshift.errors import ToolError
from gearshift.images import checked_image
from gearshift.messages import Image, Json
from gearshift.tools.outputs import Output


def read_result(result: Json) -> Output:
    """The text, data and pictures of a result. This blocks while it decodes pictures."""
    content = result.get("content") or []
    parts = [_part(block) for block in (content if isinstance(content, list) else [content])]
    texts = [part for part in parts if isinstance(part, str) and part]
    pictures = tuple(part for part in parts if isinstance(part, Image))
    data = result.get("structuredContent", result.get("toolResult"))
    if data not in (None, {}) and not _repeats(data, texts):
        texts.append(compact_json(data))
    text = "\n".join(texts) or ("(image)" if pictures else "(no output)")
    return Output(text, is_error=bool(result.get("isError")), images=pictures)


def compact_json(value: Any) -> str:
    """JSON in as few tokens as it allows."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _repeats(data: Any, texts: list[str]) -> bool:
    """Whether the texts hold the data already, as the protocol recommends. It is then not paid for twice."""
    values = list(map(_decoded, texts))
    forms = [data]
    if isinstance(data, dict) and list(data) in (["result"], ["content"]):  # how SDKs wrap a plain value
        forms += data.values()
    return any(form in texts or form in values or (values and form == values) for form in forms)


def _decoded(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _part(block: Any) -> str | Image:
    match block:
        case str(text) | {"text": str(text)} | {"resource": {"text": str(text)}}:
            return text
        case {"type": "image", "data": str(data)}:
            return _picture(data)
        case {"resource": {"blob": str(data), "mimeType": str(kind)}} if kind.startswith("image/"):
            return _picture(data)
        case {"resource": {"uri": uri}}:
            return f"[binary resource {uri}]"
        case {"type": "resource_link", "uri": uri}:
            return f"[{block.get('name', '')}]({uri}) {block.get('description') or ''}".strip()
        case {"type": "audio"}:
            return "[audio that cannot be shown]"
    return compact_json(block)


def _picture(data: str) -> str | Image:
    try:
        return checked_image(base64.b64decode(data.rpartition(",")[2]), "The image")  # it may be a data URL
    except (ValueError, ToolError) as error:
        return f"[image that cannot be shown: {error}]"
