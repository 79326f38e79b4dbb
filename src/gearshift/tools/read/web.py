"""Fetches one web address. The request carries no key, cookie or login, and follows no redirect."""

import asyncio
import re
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin

from msgspec import Struct
from pyreqwest.http import Url

from gearshift import images
from gearshift.concurrency import in_daemon_thread
from gearshift.errors import SettingsError, ToolError
from gearshift.providers import network
from gearshift.text import one_line
from gearshift.workspace import files
from gearshift.workspace.mask import Masker

if TYPE_CHECKING:
    from httpx2 import Response

SECONDS = 15
"""The time for a download, and again for its conversion."""
_MOST_BYTES = 5 << 20
_HEADERS = {
    "user-agent": "Gearshift",
    "accept": "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5",
    "accept-encoding": "gzip",
}
# Servers take TypeScript's `.ts` for an MPEG stream, so that type is judged by its bytes.
_BINARY_TYPE = re.compile(r"(audio|font)/|video/(?!mp2t)|application/(pdf|wasm|(x-)?(g?zip|tar|bzip2|xz|7z))")
_HTML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)", re.IGNORECASE)


class Redirect(Struct, frozen=True):
    """An answer that points to another address."""

    url: str


class WebPage(Struct, frozen=True):
    """Text in UTF-8, or a picture. `note` says what is missing from it."""

    content: bytes
    note: str = ""


def checked_url(text: str, masker: Masker) -> str:
    """An address in its standard form, so that the host that is asked about is the host that is reached."""
    if not Url.is_valid(text) or (url := Url(text)).scheme not in ("http", "https"):
        raise ToolError(f"{one_line(text)} is not a valid http or https address.")
    decoded = unquote(text)
    if url.username or url.password or masker.text(decoded) != decoded or masker.added("", decoded):
        raise ToolError("Not fetched: the address holds a login or a key, and read sends none.")
    return str(url)


def same_host(url: str, other: str) -> bool:
    """Whether two addresses name one server. A move between the usual ports of http and https stays on it."""
    first, second = Url(url), Url(other)
    return (first.host_str, first.port) == (second.host_str, second.port)


async def fetch(url: str, env: Mapping[str, str]) -> WebPage | Redirect:
    """What is at an address, with HTML turned into Markdown. Any failure raises `ToolError`."""
    httpx2 = await in_daemon_thread(import_module, "httpx2")
    try:
        options = await in_daemon_thread(network.httpx_options, url, env)
        async with (
            asyncio.timeout(SECONDS),
            httpx2.AsyncClient(headers=_HEADERS, timeout=None, **options) as client,
            client.stream("GET", url) as response,
        ):
            if response.has_redirect_location:
                return Redirect(urljoin(url, response.headers["location"]))
            if not response.is_success:
                raise ToolError(
                    f"{url} answered {response.status_code} {response.reason_phrase}".strip() + "."
                )
            body = await _download(response, url)
    except TimeoutError:
        raise ToolError(f"{url} did not finish answering in {SECONDS} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, SettingsError, ImportError, ValueError) as error:
        raise ToolError(f"Cannot fetch {url}: {str(error) or type(error).__name__}") from None
    try:
        async with asyncio.timeout(SECONDS):
            return await in_daemon_thread(_converted, body, response, url)
    except TimeoutError:
        raise ToolError(f"{url} is too complex to turn into text. Download it with shell.") from None


async def _download(response: "Response", url: str) -> bytes:
    """The body, up to a little past the limit. A binary one is given up at its first bytes."""
    kind = _media_type(response)
    binary = ToolError(f"{url} is binary ({kind or 'no type given'}). Download it with shell.")
    if _BINARY_TYPE.match(kind):
        raise binary
    body, wide = bytearray(), (response.charset_encoding or "").lower().startswith(("utf-16", "utf-32"))
    async for chunk in response.aiter_bytes():
        body += chunk[: _MOST_BYTES + 1 - len(body)]
        start = bytes(body[:8000])
        if files.is_binary(start) and not wide and not images.media_type(start):
            raise binary
        if len(body) > _MOST_BYTES:
            break
    return bytes(body)


def _converted(body: bytes, response: "Response", url: str) -> WebPage:
    whole, kind = len(body) <= _MOST_BYTES, _media_type(response)
    if images.media_type(body[:8000]):
        if not whole:
            raise ToolError(f"{url} is an image of more than 5 MiB. Download it with shell.")
        return WebPage(body)
    if "html" in kind or (not kind and _HTML_START.match(body)):
        from gearshift.tools.read.html import to_markdown

        text, converted_whole = to_markdown(body, response.charset_encoding)
        whole = whole and converted_whole
    else:
        text = _decoded(body, response.charset_encoding)
    note = "" if whole else "The page is too large, so this is only its start. Download the rest with shell"
    return WebPage(text.encode(errors="replace"), note)


def _decoded(body: bytes, charset: str | None) -> str:
    try:
        return body.decode(charset or files.encoding_of(body)[1], "replace")
    except (LookupError, ValueError):  # the server named no encoding of text
        return files.to_view(body)


def _media_type(response: "Response") -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()
