"""An MCP server built on the SDK. With an argument, it serves HTTP on that inherited socket."""

import os
import socket
import sys

from mcp.server import MCPServer

server = MCPServer("test")


@server.tool()
def variable(name: str) -> str:
    """Give an environment variable."""
    print("noise", file=sys.stderr, flush=True)
    return os.environ.get(name, "unset")


@server.tool()
def die() -> str:
    os._exit(1)


if len(sys.argv) > 1:
    import uvicorn

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", b"Bearer plum") not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run(
        [socket.socket(fileno=int(sys.argv[1]))]
    )
else:
    server.run()
