"""An MCP server that uses no SDK, so that it can be as sloppy as real ones. As a program, it serves stdio.

Its `spec` may hold `tools`, the `result` or the whole `answer` of every call, `instructions` and `page_size`.
With `modern`, it speaks only the protocol of 2026-07-28, which has no handshake.
"""

import json
import os
import sys
import time
from pathlib import Path


def tool(name, **more):
    return {"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}, **more}


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def answer(spec, message, result=None):
    method, params = message["method"], message.get("params") or {}
    tools = spec.get("tools", [tool("stock")])
    if method == "server/discover" and spec.get("modern"):
        result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    elif method == "initialize" and not spec.get("modern"):
        server = {
            "serverInfo": {"name": "shop", "version": "1"},
            "instructions": spec.get("instructions", ""),
        }
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, **server}
    elif method == "tools/list":
        start = int(params.get("cursor", 0))
        end = start + spec.get("page_size", len(tools))
        result = {"tools": tools[start:end], **({"nextCursor": str(end)} if end < len(tools) else {})}
    elif method == "tools/call" and "answer" in spec:
        return {"jsonrpc": "2.0", "id": message["id"], **spec["answer"]}
    elif method == "tools/call":
        result = result or spec.get("result") or text(f"{params['name']} {json.dumps(params['arguments'])}")
    else:
        return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "No such method"}}
    if spec.get("modern"):
        result = result | {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def special(spec, name):
    """Do what a tool of this name does besides answering, and return its own result if it has one."""
    if name == "quit":
        sys.exit("Error: out of plums")
    if name == "hang":
        time.sleep(600)
    if name == "dawdle":
        time.sleep(0.5)
    if name == "grow":
        spec["tools"].append(tool("quince"))
        send({"method": "notifications/tools/list_changed"})
    if name == "where":
        send({"id": "roots", "method": "roots/list"})
        roots = json.loads(sys.stdin.readline())["result"]["roots"]
        facts = {"cwd": str(Path.cwd()), "roots": roots, "args": sys.argv[2:], "pid": os.getpid()}
        return text(json.dumps(facts | {"env": dict(os.environ)}))
    return None


def serve(path):
    spec = json.loads(Path(path).read_text())
    print("Welcome to the shop!", flush=True)
    for line in sys.stdin:
        message = json.loads(line)
        name = message["params"]["name"] if message["method"] == "tools/call" else None
        if name:
            with Path(f"{path}.calls").open("a") as calls:
                print(name, file=calls)
        if "id" in message:
            send(answer(spec, message, special(spec, name)))
        if name == "leave":
            return


if __name__ == "__main__":
    serve(sys.argv[1])
