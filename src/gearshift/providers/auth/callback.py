"""The loopback address to which a browser brings the answer of a sign-in."""

import asyncio
from contextlib import suppress
from hmac import compare_digest
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from gearshift.i18n import _

PATH = "/auth/callback"


class CallbackListener:
    """Listens on 127.0.0.1, on `port` if that is free, for the one answer that carries this `state`."""

    def __init__(self, state: str, port: int) -> None:
        self.state, self._port = state, port
        self.address = ""
        """The address that the browser was sent back to."""
        self._connections: set[asyncio.StreamWriter] = set()
        self.answer: asyncio.Future[dict[str, str]] = asyncio.get_running_loop().create_future()
        """The query of that address."""

    async def __aenter__(self) -> Self:
        try:
            self._server = await asyncio.start_server(self._serve, "127.0.0.1", self._port)
        except OSError:
            self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}{PATH}"
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._server.close()
        for connection in self._connections:  # browsers keep spare ones open
            connection.close()
        await self._server.wait_closed()

    def deliver(self, address: str) -> bool:
        """Take the address that the browser was sent to, unless it belongs to some other sign-in."""
        try:
            parts = urlsplit(address.strip())
        except ValueError:
            return False
        query = dict(parse_qsl(parts.query))
        state = query.get("state", "").encode(errors="replace")
        is_ours = f"{parts.path}/".startswith(f"{PATH}/") and compare_digest(state, self.state.encode())
        if not (state and is_ours):
            return False
        if not self.answer.done():
            self.address = f"{self.url.removesuffix(PATH)}{parts.path}?{parts.query}"
            self.answer.set_result(query)
        return True

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(writer)
        with suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError):
            head = await reader.readuntil(b"\r\n\r\n")
            if self.deliver(head.decode("latin-1").split(" ")[1]):
                status, text = "200 OK", _("You can close this page and go back to Gearshift.")
            else:
                status, text = "404 Not Found", _("This is not the sign-in that Gearshift is waiting for.")
            headers = (
                "Content-Type: text/plain; charset=utf-8\r\nCache-Control: no-store\r\nConnection: close"
            )
            writer.write(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}\n".encode())
        writer.close()
        self._connections.discard(writer)
