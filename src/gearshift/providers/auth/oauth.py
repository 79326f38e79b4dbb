"""Requests to an OAuth server."""

import time
from collections.abc import Mapping
from urllib.parse import urlencode

from msgspec import Struct, convert

from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.providers.codec import loads, reading, tokens
from gearshift.providers.faults import from_response
from gearshift.providers.transport import Transport, is_url


class Grant(Struct, frozen=True):
    """A token endpoint's answer."""

    access_token: str
    expires_in: float = 0
    refresh_token: str | None = None
    id_token: str | None = None
    scope: str | None = None

    @property
    def expires_at(self) -> float:
        """When the access token expires, if it was granted just now."""
        return time.time() + tokens(self.expires_in)


def server_address(env: Mapping[str, str], variable: str, usual: str) -> str:
    """The address of a sign-in server, which a variable may change."""
    address = env.get(variable, "").strip().rstrip("/") or usual
    if not is_url(address):
        message = _("{name} must be an address that starts with http:// or https://.")
        raise ProviderError(message.format(name=variable), "invalid")
    return address


async def get_json(transport: Transport, url: str, headers: Mapping[str, str] | None = None) -> Json:
    """A JSON object from a server."""
    body = await _exchange(transport, "GET", url, headers or {}, None)
    with reading():
        return convert(loads(body), dict)


async def post_form(transport: Transport, url: str, form: Mapping[str, str]) -> bytes:
    """Send a form, and return the answer's body. A refusal is an `auth` fault."""
    headers = {"content-type": "application/x-www-form-urlencoded"}
    return await _exchange(transport, "POST", url, headers, urlencode(form, errors="replace").encode())


async def request_grant(transport: Transport, url: str, form: Mapping[str, str]) -> Grant:
    """Ask a token endpoint for tokens."""
    body = await post_form(transport, url, form)
    with reading():
        return convert(loads(body), Grant, strict=False)


async def _exchange(
    transport: Transport, method: str, url: str, headers: Mapping[str, str], body: bytes | None
) -> bytes:
    async with transport.open(method, url, {"accept": "application/json", **headers}, body) as answer:
        received = await answer.read()
    if answer.ok:
        return received
    error = from_response(answer.status, answer.header, received)
    error.fault = "transient" if error.fault == "transient" else "auth"
    error.code = _oauth_code(received) or error.code
    raise error


def _oauth_code(body: bytes) -> str | None:
    """OAuth puts an error's code where the model APIs put its message."""
    try:
        code = loads(body)["error"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return code if isinstance(code, str) else None
