"""HTTP. The only module that knows the client library."""

import asyncio
import atexit
import sys
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path

from pyreqwest.client import Client, ClientBuilder
from pyreqwest.http import HeaderMap, Url
from pyreqwest.response import Response

from gearshift import __version__
from gearshift.errors import ProviderError
from gearshift.i18n import _

MAX_REPLY = 32 << 20
CONNECT_SECONDS = 30
_EXIT_SECONDS = 2


class Unsent(ProviderError):
    """No connection was made, so the provider has not seen the request."""


def is_url(text: str) -> bool:
    """Whether this is an HTTP or HTTPS address."""
    return text.lower().startswith(("http://", "https://")) and Url.is_valid(text)


def is_loopback(url: str) -> bool:
    """Whether this address is on this machine."""
    host = Url(url).host_str or ""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def is_header(name: str, value: str) -> bool:
    """Whether HTTP can carry this header."""
    try:
        HeaderMap({name: value})
    except ValueError:
        return False
    return value.isascii()


def too_large() -> ProviderError:
    """The error for a reply past the limit."""
    return ProviderError(_("The reply is larger than 32 MiB."), "invalid")


class _Cancellation:
    """The library drops a cancellation that reaches it together with its result, so each wait is checked.

    Otherwise Ctrl-C or a deadline would now and then be lost on a stream that keeps sending.
    """

    def __init__(self) -> None:
        self._task = asyncio.current_task()
        self._earlier = self._task.cancelling() if self._task else 0

    def check(self) -> None:
        if self._task and self._task.cancelling() > self._earlier:
            raise asyncio.CancelledError


class Answer:
    """A response whose body is still arriving."""

    def __init__(self, response: Response, cancellation: _Cancellation) -> None:
        self._cancellation = cancellation
        self.status = response.status
        self.ok = 200 <= self.status < 300
        self._headers = response.headers
        self._reader = response.body_reader

    def header(self, name: str) -> str:
        """A header's value, or ""."""
        try:
            return self._headers.get(name) or ""
        except ValueError:  # not ASCII
            return ""

    async def chunk(self) -> bytes | None:
        """The next bytes of the body, or None at its end."""
        chunk = await self._reader.read_chunk()
        self._cancellation.check()
        return None if chunk is None else chunk.to_bytes()

    async def read(self) -> bytes:
        """The rest of the body."""
        body = bytearray()
        while (chunk := await self.chunk()) is not None:
            body += chunk
            if len(body) > MAX_REPLY:
                raise too_large()
        return bytes(body)


class Transport:
    """Pooled connections, made on first use. No redirect is followed, since it would carry the key along."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._clients: dict[tuple[str, bool], Client] = {}

    @asynccontextmanager
    async def open(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> AsyncIterator[Answer]:
        """Send a request. A network failure, also while the body is read, is a `ProviderError`."""
        address, cancellation = Url(url), _Cancellation()
        try:
            request = self._client(address.scheme, is_loopback(url)).request(method, address).headers(headers)
            if body is not None:
                request = request.body_bytes(body)
            # By default the library holds the first 64 KiB back, which would delay the first words.
            async with request.streamed_read_buffer_limit(0).build_streamed() as response:
                cancellation.check()
                yield Answer(response, cancellation)
        except _library_error() as error:
            cancellation.check()
            raise _translate(error, address.origin_ascii) from None
        cancellation.check()

    async def aclose(self) -> None:
        """Close every connection. The transport can be used again."""
        while self._clients:
            await self._clients.popitem()[1].close()

    def _client(self, scheme: str, loopback: bool) -> Client:
        if (client := self._clients.get((scheme, loopback))) is None:
            client = self._clients[scheme, loopback] = self._build(scheme, loopback)
        return client

    def _build(self, scheme: str, loopback: bool) -> Client:
        builder = (
            ClientBuilder()
            .no_proxy()
            .follow_redirects(False)
            .user_agent(f"gearshift/{__version__}")
            .connect_timeout(timedelta(seconds=CONNECT_SECONDS))
        )
        exempt = self._variable("no_proxy")
        direct = loopback or exempt == "*"  # the library's `*` leaves out IP addresses
        proxy = None if direct else self._variable(f"{scheme}_proxy") or self._variable("all_proxy")
        if proxy:
            from pyreqwest.proxy import ProxyBuilder

            try:
                through = ProxyBuilder.all(proxy if "://" in proxy else f"http://{proxy}")
            except ValueError:
                message = _("{name} or ALL_PROXY is not a valid address.").format(
                    name=f"{scheme.upper()}_PROXY"
                )
                raise Unsent(message, "invalid") from None
            builder = builder.proxy(through.no_proxy(exempt))
        elif scheme == "http":
            # With no proxy and no redirect this client never speaks TLS. This spares it loading the roots.
            builder = builder.danger_accept_invalid_certs(True)
        if scheme == "https" and (file := self._env.get("SSL_CERT_FILE")):
            try:
                return builder.add_root_certificate_pem(Path(file).read_bytes()).build()
            except (OSError, ValueError, _library_error()):
                message = _("SSL_CERT_FILE names {path}, which is not a readable file of PEM certificates.")
                raise Unsent(message.format(path=file), "invalid") from None
        return builder.build()

    def _variable(self, name: str) -> str | None:
        return (self._env.get(name) or self._env.get(name.upper()) or "").strip() or None


def _library_error() -> type[Exception]:
    from pyreqwest.exceptions import PyreqwestError  # 2 ms, so only once something has failed

    return PyreqwestError


def _translate(error: Exception, origin: str) -> ProviderError:
    from pyreqwest.exceptions import BuilderError, ConnectTimeoutError

    causes = getattr(error, "details", {}).get("causes")
    # The library's ConnectError also covers a connection that closed after the request was written.
    connecting = any(cause["message"].endswith("(Connect)") for cause in causes or ())
    kind = Unsent if connecting or isinstance(error, BuilderError | ConnectTimeoutError) else ProviderError
    cause = causes[-1]["message"] if causes else error.args[0]
    message = _("The connection to {origin} failed: {cause}.").format(origin=origin, cause=cause)
    if "certificate" in cause.lower():
        return kind(f"{message} {_('To trust a private authority, set SSL_CERT_FILE.')}", "invalid")
    return kind(message, "transient")


@atexit.register
def _wait_for_threads() -> None:
    """The library's threads wake the event loop from Python, and abort the process if it exits under them."""
    deadline = time.monotonic() + _EXIT_SECONDS
    while time.monotonic() < deadline and any(
        frame.f_code.co_name in ("call_soon_threadsafe", "_write_to_self")
        for frame in sys._current_frames().values()
    ):
        time.sleep(0.001)
