"""The HTTP side: uvicorn in a thread, and responses that can be slow, stall or break off."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future

import uvicorn
from msgspec import Struct
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.types import Receive, Scope, Send

from gearshift.simulator.script import Reply


class Response(Struct, frozen=True):
    """What to send. `delivery` says how; `ping` is the protocol's keep-alive."""

    status: int
    content_type: str
    frames: list[bytes]
    headers: Mapping[str, str] = {}
    delivery: Reply = Reply()
    ping: bytes = b" "

    def writes(self) -> list[bytes]:
        """The body as it goes to the socket, up to any stall or drop."""
        how, body = self.delivery, b"".join(self.frames)
        body = body[: how.drop if how.stall is None else how.stall]
        if how.split:
            return [body[start : start + how.split] for start in range(0, len(body), how.split)]
        # A keep-alive inside a frame would corrupt it, so such a stall begins at the end of a frame.
        if how.pace or how.keep_alive:
            writes, room = [], len(body)
            for frame in self.frames:
                if room > 0:
                    writes.append(frame if how.keep_alive else frame[:room])
                room -= len(frame)
            return writes
        return [body]


class LoopbackServer:
    """Serves one handler on a free loopback port until it is stopped."""

    def __init__(self, handler: Callable[[HttpRequest, bytes], Awaitable[Response]]) -> None:
        self._handler = handler
        # asyncio turns on TCP_NODELAY only for sockets that name their protocol.
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._socket.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            self._application,
            interface="asgi3",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=3600,
        )
        config.load()
        self._uvicorn = uvicorn.Server(config)
        self._uvicorn.lifespan = config.lifespan_class(config)
        self._stopping: Future[None] = Future()
        started: Future[None] = Future()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(started)), name="simulator", daemon=True
        )
        self._thread.start()
        started.result(timeout=30)

    def stop(self) -> None:
        """Close the port and every connection."""
        self._stopping.set_result(None)
        self._thread.join()

    async def _serve(self, started: Future[None]) -> None:
        # uvicorn's own loop and shutdown each sleep for 100 ms, which every test would pay.
        await self._uvicorn.startup([self._socket])
        started.set_result(None)
        await asyncio.wrap_future(self._stopping)
        loop = asyncio.get_running_loop()
        loop.remove_reader(self._socket)
        for _ in range(3):  # A connection just accepted takes this many rounds to reach uvicorn.
            await asyncio.sleep(0)
        for listener in self._uvicorn.servers:
            listener.close()
        state = self._uvicorn.server_state
        for connection in list(state.connections):
            connection.transport.abort()
        await asyncio.gather(*state.tasks)

    async def _application(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HttpRequest(scope, receive)
        try:
            data = await request.body()
        except ClientDisconnect:
            return
        answering = asyncio.create_task(self._respond(request, data, send))
        # With the body read, the next message comes when the response is complete or the client has gone.
        await receive()
        if answering.done():
            answering.result()
        answering.cancel()

    async def _respond(self, request: HttpRequest, data: bytes, send: Send) -> None:
        response = await self._handler(request, data)
        how = response.delivery
        if how.delay:
            await asyncio.sleep(how.delay)
        headers = {"content-type": response.content_type, **response.headers}
        encoded = [(name.lower().encode(), str(value).encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": response.status, "headers": encoded})

        async def write(body: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": more})

        for index, body in enumerate(response.writes()):
            if index:
                await asyncio.sleep(how.pace)
            await write(body)
        if how.stall is not None:
            while how.keep_alive:
                await asyncio.sleep(how.keep_alive)
                await write(response.ping)
        elif how.drop is not None:
            for connection in self._uvicorn.server_state.connections:
                if connection.transport.get_extra_info("peername") == request.client:
                    connection.transport.close()
        else:
            await write(b"", more=False)
