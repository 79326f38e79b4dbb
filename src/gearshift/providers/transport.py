"""HTTP for the providers: pooled connections, streamed replies and readable network errors."""

import asyncio
import atexit
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import timedelta
from importlib import import_module
from pathlib import Path

from pyreqwest.client import Client, ClientBuilder
from pyreqwest.http import HeaderMap, Url

from gearshift import __version__
from gearshift.errors import ProviderError, SettingsError
from gearshift.i18n import _
from gearshift.providers import network

MAX_REPLY = 32 << 20
CONNECT_SECONDS = 30
_EXIT_SECONDS = 2
_USER_AGENT = f"gearshift/{__version__}"
_SELF_SIGNED = "CaUsedAsEndEntity"


class NotSentError(ProviderError):
    """No connection was made, so the provider has not seen the request."""


def is_url(text: str) -> bool:
    """Whether this is an HTTP or HTTPS address."""
    return text.lower().startswith(("http://", "https://")) and Url.is_valid(text)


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


class HttpResponse:
    """A response whose body is still arriving. `chunk()` gives its next bytes, or None at its end."""

    def __init__(
        self, status: int, headers: Mapping[str, str], chunk: Callable[[], Awaitable[bytes | None]]
    ) -> None:
        self.status = status
        self.ok = 200 <= status < 300
        self.chunk = chunk
        self._headers = headers

    def header(self, name: str) -> str:
        """A header's value, or ""."""
        try:
            return self._headers.get(name) or ""
        except ValueError:  # not ASCII
            return ""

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
        self._self_signed: set[str] = set()
        self._preparing: threading.Thread | None = None

    def prepare(self, url: str) -> None:
        """Load the root certificates for an address in a thread, while its first request is put together."""

        def build() -> None:
            with suppress(Exception):  # the request meets the same failure, and reports it
                self._clients[key] = self._build(address, aws=False)

        if self._preparing or self._clients or not (url.startswith("https://") and is_url(url)):
            return
        address = Url(url)
        key = (address.origin_ascii, False)
        self._preparing = threading.Thread(target=build)
        self._preparing.start()

    @asynccontextmanager
    async def open(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        aws: bool = False,
    ) -> AsyncIterator[HttpResponse]:
        """Send a request. A network failure, also while the body is read, is a `ProviderError`.

        `aws` says that the request is for AWS, so that `AWS_CA_BUNDLE` applies.
        """
        origin = Url(url).origin_ascii
        if origin not in self._self_signed:
            try:
                async with self._open(method, Url(url), headers, body, aws) as response:
                    yield response
                return
            except NotSentError as error:
                if _SELF_SIGNED not in str(error) or not network.ca_bundles(self._env, aws=aws):
                    raise
            self._self_signed.add(origin)
        async with _open_with_openssl(method, url, headers, body, self._env, aws) as response:
            yield response

    async def aclose(self) -> None:
        """Close every connection. The transport can be used again."""
        self._finish_preparing()
        while self._clients:
            await self._clients.popitem()[1].close()

    @asynccontextmanager
    async def _open(
        self, method: str, address: Url, headers: Mapping[str, str], body: bytes | None, aws: bool
    ) -> AsyncIterator[HttpResponse]:
        cancellation = _Cancellation()

        async def next_chunk() -> bytes | None:
            chunk = await reader.read_chunk()
            cancellation.check()
            return None if chunk is None else chunk.to_bytes()

        try:
            request = self._client(address, aws).request(method, address).headers(headers)
            if body is not None:
                request = request.body_bytes(body)
            # By default the library holds the first 64 KiB back, which would delay the first words.
            async with request.streamed_read_buffer_limit(0).build_streamed() as response:
                cancellation.check()
                reader = response.body_reader
                yield HttpResponse(response.status, response.headers, next_chunk)
        except _library_error() as error:
            cancellation.check()
            raise _translate(error, address.origin_ascii) from None
        cancellation.check()

    def _finish_preparing(self) -> None:
        if self._preparing:
            self._preparing.join()
            self._preparing = None

    def _client(self, address: Url, aws: bool) -> Client:
        self._finish_preparing()
        key = (address.origin_ascii, aws)
        if key not in self._clients:
            try:
                self._clients[key] = self._build(address, aws)
            except SettingsError as error:
                raise NotSentError(str(error), "invalid") from None
        return self._clients[key]

    def _build(self, address: Url, aws: bool) -> Client:
        builder = (
            ClientBuilder()
            .no_proxy()
            .follow_redirects(False)
            .user_agent(_USER_AGENT)
            .connect_timeout(timedelta(seconds=CONNECT_SECONDS))
        )
        if proxy := network.proxy_for(str(address), self._env):
            from pyreqwest.proxy import ProxyBuilder

            builder = builder.proxy(ProxyBuilder.all(proxy))
        elif address.scheme == "http":
            # With no proxy and no redirect this client never speaks TLS. This spares it loading the roots.
            return builder.danger_accept_invalid_certs(True).build()
        speaks_tls = address.scheme == "https" or str(proxy).startswith("https:")
        bundles = network.ca_bundles(self._env, aws=aws) if speaks_tls else {}
        try:
            for path in dict.fromkeys(bundles.values()):
                builder = builder.add_root_certificate_pem(Path(path).read_bytes())
            return builder.build()
        except (OSError, ValueError, _library_error()):
            if bundles:  # the library does not say which file it could not use, and OpenSSL does
                network.ssl_context(self._env, aws=aws)
                raise network.unreadable_bundle(*next(iter(bundles.items()))) from None
            raise


@asynccontextmanager
async def _open_with_openssl(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None, env: Mapping[str, str], aws: bool
) -> AsyncIterator[HttpResponse]:
    """Send a request to a server whose certificate is its own authority, as `openssl req -x509` makes it.

    The usual library rejects such a certificate even when it is trusted. OpenSSL verifies it as curl does.
    """
    httpx2 = await asyncio.to_thread(import_module, "httpx2")
    options = await asyncio.to_thread(network.httpx_options, url, env, aws=aws)
    timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
    try:
        async with (
            httpx2.AsyncClient(headers={"user-agent": _USER_AGENT}, timeout=timeout, **options) as client,
            client.stream(method, url, headers=dict(headers), content=body) as response,
            aclosing(response.aiter_bytes()) as chunks,
        ):
            yield HttpResponse(response.status_code, response.headers, lambda: anext(chunks, None))
    except httpx2.HTTPError as error:
        unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
        raise _failure(Url(url).origin_ascii, str(error) or type(error).__name__, unsent) from None


def _library_error() -> type[Exception]:
    from pyreqwest.exceptions import PyreqwestError  # 2 ms, so only once something has failed

    return PyreqwestError


def _translate(error: Exception, origin: str) -> ProviderError:
    from pyreqwest.exceptions import BuilderError, ConnectTimeoutError

    causes = getattr(error, "details", {}).get("causes")
    # The library's ConnectError also covers a connection that closed after the request was written.
    connecting = any(cause["message"].endswith("(Connect)") for cause in causes or ())
    unsent = connecting or isinstance(error, BuilderError | ConnectTimeoutError)
    return _failure(origin, causes[-1]["message"] if causes else error.args[0], unsent)


def _failure(origin: str, cause: str, unsent: bool) -> ProviderError:
    kind = NotSentError if unsent else ProviderError
    message = _("The connection to {origin} failed: {cause}.").format(origin=origin, cause=cause)
    if "certificate" not in cause.lower():
        return kind(message, "transient")
    if any(word in cause.lower() for word in ("not valid for", "mismatch", "expired")):
        return kind(f"{message} {_('Check the base URL, the certificate and the clock.')}", "invalid")
    fix = _("To trust a private authority or this server, set SSL_CERT_FILE to a file with its certificate.")
    return kind(f"{message} {fix}", "invalid")


@atexit.register
def _wait_for_threads() -> None:
    """The library's threads wake the event loop from Python, and abort the process if it exits under them."""
    deadline = time.monotonic() + _EXIT_SECONDS
    while time.monotonic() < deadline and any(
        frame.f_code.co_name in ("call_soon_threadsafe", "_write_to_self")
        for frame in sys._current_frames().values()
    ):
        time.sleep(0.001)
