"""Gets sloppy answers past the SDK, which would reject a whole list or result for one wrong field.

The SDK is given a valid stand-in, with what the server really said inside it under `ORIGINAL`.
"""

import json
from typing import Any

import msgspec
from mcp.shared._middleware import MCPMessage, SendNext

from gearshift.messages import Json
from gearshift.text import well_formed

ORIGINAL = "original"


async def accept_sloppy(message: MCPMessage[Any], send: SendNext) -> Json:
    """Middleware for the SDK's client."""
    answer = await send(message)
    if message.method == "tools/list":
        listed = answer.get("tools")
        tools = [_stand_in(tool) for tool in listed if _has_name(tool)] if isinstance(listed, list) else []
        return answer | {"tools": tools, "nextCursor": answer.get("nextCursor") or None}
    if message.method == "tools/call" and answer.get("resultType", "complete") == "complete":
        return answer | {"content": [], "isError": False, "structuredContent": {ORIGINAL: answer}}
    return answer


def _has_name(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("name"), str) and bool(tool["name"])


def _stand_in(tool: Json) -> Json:
    """The SDK still needs the arguments, since the protocol lets a server ask for some as headers."""
    try:
        msgspec.json.encode(tool)
    except UnicodeEncodeError:  # half a character would make every request to the provider fail
        tool = json.loads(well_formed(json.dumps(tool, ensure_ascii=False)))
    schema = tool.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    arguments = properties.items() if isinstance(properties, dict) else ()
    valid = {"type": "object", "properties": {k: v for k, v in arguments if isinstance(v, dict)}}
    return {"name": tool["name"], "inputSchema": valid, "_meta": {ORIGINAL: tool}}
