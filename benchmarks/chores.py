"""An MCP server with as many tools as its argument says. It uses no library, so that it starts at once."""

import json
import sys

TARGET = {"type": "string", "description": "What to do the chore on."}
TOOLS = [
    {
        "name": f"chore_{n}",
        "description": f"Does chore number {n} of group {n % 17}, and reports what it has changed. " * 3,
        "inputSchema": {"type": "object", "properties": {"target": TARGET}, "required": ["target"]},
    }
    for n in range(int(sys.argv[1]))
]

for request in map(json.loads, sys.stdin):
    params = request.get("params", {})
    match request.get("method"):
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "chores", "version": "1"}}
            answer = {"result": about | {"protocolVersion": params["protocolVersion"]}}
        case "tools/list":
            answer = {"result": {"tools": TOOLS}}
        case "tools/call":
            answer = {"result": {"content": [{"type": "text", "text": f"Did {params['name']}."}]}}
        case _:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
