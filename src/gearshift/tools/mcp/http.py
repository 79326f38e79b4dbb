"""HTTP for MCP servers and their sign-ins, under the same proxy and certificate rules as providers."""

import logging
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextvars import ContextVar

import httpx2
from msgspec import Struct

from gearshift.providers.network import proxy_for

_GOODBYE_SECONDS = 0.5
_SESSION_LOST = (400, 404, 410)  # the protocol says 404, but many servers answer 400

# Every user of the SDK imports this module. Without a handler, what the SDK logs reaches the terminal.
for _logger in map(logging.getLogger, ("mcp", "client")):
    _logger.addHandler(logging.NullHandler())


class Delivery(Struct):
    """What became of the requests of one call.

    `taken` says that the server may have acted on one, and `lost` that it was down or had lost the session.
    """

    taken: bool = False
    lost: bool = False


delivery: ContextVar[Delivery | None] = ContextVar("delivery", default=None)
"""The record of the call under way. The SDK sends each request in the context of its caller."""


class RoutedTransport(httpx2.AsyncBaseTransport):
    """Chooses the proxy for each request, since a sign-in may lead to other hosts than the server's."""

    def __init__(self, env: Mapping[str, str], authorities: ssl.SSLContext) -> None:
        self._env, self._authorities = env, authorities
        self._routes: dict[str | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = proxy_for(str(request.url), self._env)
        if proxy not in self._routes:
            route: httpx2.Proxy | str | None = proxy
            if proxy and proxy.startswith("https:"):
                route = httpx2.Proxy(proxy, ssl_context=self._authorities)
            self._routes[proxy] = httpx2.AsyncHTTPTransport(
                verify=self._authorities, proxy=route, trust_env=False
            )
        return await self._routes[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for route in self._routes.values():
            await route.aclose()


class WatchedTransport(RoutedTransport):
    """Notes what the SDK does not report: a refusal's status, and whether a call reached the server.

    With `sse`, the session lasts as long as one event stream, and `ended` is called when it is over.
    """

    def __init__(
        self, env: Mapping[str, str], authorities: ssl.SSLContext, ended: Callable[[], None], *, sse: bool
    ) -> None:
        super().__init__(env, authorities)
        self._ended, self._sse = ended, sse
        self.status = 0
        """The status of the latest request that matters."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "DELETE":
            request.extensions["timeout"] = httpx2.Timeout(_GOODBYE_SECONDS).as_dict()
        if request.method == "POST":
            return await self._post(request)
        response = await super().handle_async_request(request)
        if self._sse:
            self.status = response.status_code
            if response.is_success and isinstance(response.stream, httpx2.AsyncByteStream):
                response.stream = _Ending(response.stream, self._ended)
        return response

    async def _post(self, request: httpx2.Request) -> httpx2.Response:
        record = delivery.get() or Delivery()
        taken_before, record.taken = record.taken, True
        try:
            response = await super().handle_async_request(request)
        except httpx2.RequestError as error:
            if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                record.taken, record.lost = taken_before, True
            if self._sse:
                self._ended()
            raise
        self.status = response.status_code
        if response.is_redirect or response.is_client_error:
            in_session = self._sse or "mcp-session-id" in request.headers
            record.taken, record.lost = taken_before, in_session and self.status in _SESSION_LOST
        if self._sse and response.is_error and self.status != 401:
            self._ended()  # the SDK sends nothing more, but would leave the call waiting
        return response


class _Ending(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, ended: Callable[[], None]) -> None:
        self._stream, self._ended = stream, ended

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            yield chunk

    async def aclose(self) -> None:
        self._ended()
        await self._stream.aclose()
