"""Who may see the dashboard, and what a browser may do with it."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gearshift.i18n import _

# Checking the host's name defeats DNS rebinding. Any port is allowed, so that `ssh -L` can forward to it.
_LOOPBACK = r"(127\.0\.0\.1|localhost)(:\d+)?"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """Serves an app under `/TOKEN/`, to GET requests that name a loopback host.

    The token is in the path and not in a cookie, since a browser sends a host's cookies to all its ports.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.token = secrets.token_urlsafe(24)
        self._app = app
        self._ticket: str | None = None

    def ticket(self) -> str:
        """A path that leads to the page once. It replaces any earlier one."""
        self._ticket = secrets.token_urlsafe(24)
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._intercept(scope) or self._app
        await answer({**scope, "root_path": f"/{self.token}"}, receive, send_guarded)

    def _intercept(self, scope: Scope) -> Response | None:
        """The answer to a request that does not reach the app."""
        if not re.fullmatch(_LOOPBACK, Headers(scope=scope).get("host", ""), re.IGNORECASE):
            return PlainTextResponse(_("The dashboard answers only at 127.0.0.1 or localhost."), 403)
        if scope["method"] != "GET":
            return PlainTextResponse(_("The dashboard is read-only."), 405, {"Allow": "GET"})
        given, slash, _rest = scope["path"][1:].partition("/")
        if _same(given, self.token) and scope["path"].startswith("/"):
            return None if slash else RedirectResponse(f"/{self.token}/")
        if self._ticket and _same(given, self._ticket):
            self._ticket = None
            return RedirectResponse(f"/{self.token}/")
        return PlainTextResponse(
            _("This link is not valid. Open the one that `gearshift dash` printed."), 403
        )


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
