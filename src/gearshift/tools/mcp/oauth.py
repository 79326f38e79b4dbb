"""Sign-ins to MCP servers. The SDK runs the OAuth flow, and the tokens are kept with the other logins."""

import ssl
from collections.abc import Callable
from contextlib import suppress

import httpx2
from mcp.client import oauth

from gearshift.settings.schema import McpServer, Paths, Settings
from gearshift.store import logins
from gearshift.tools.mcp.http import RoutedTransport

Learn = Callable[[dict[str, str]], None]


def user_auth(
    server: McpServer,
    settings: Settings,
    authorities: ssl.SSLContext,
    learn: Learn = lambda secrets: None,
    issuer: str = "",
) -> oauth.UserAuth:
    """What sends and renews a server's stored token. It never opens a browser by itself.

    `learn` is told each token before it is used. `issuer` is where the server's `oauth_client_id` is
    registered; without it, that is read from the stored sign-in.
    """
    url = server.url or ""

    async def server_settings(context: oauth.AuthContext) -> oauth.ServerSettings | None:
        login = logins.read(settings.paths, logins.server_name(url))
        known = issuer or (login.issuer if login else "")
        if not (server.oauth_client_id and known):
            return None
        client = oauth.RegisteredClient(
            issuer=known, client_id=server.oauth_client_id, client_secret=server.oauth_client_secret
        )
        return oauth.ServerSettings(client=client, allow_fixed_redirect_uri=True)

    app = oauth.OAuthApp(
        "Gearshift",
        store=_LoginStore(settings.paths, url, learn),
        server_settings=server_settings,
        http_client_factory=lambda: _http_client(settings, authorities),
    )
    return app.auth(url, user_id="local")


async def challenge_of(
    server: McpServer, settings: Settings, authorities: ssl.SSLContext
) -> oauth.Challenge | None:
    """What a server says to a request with no token. Some name their sign-in and its scopes only there."""
    url, headers = server.url or "", {**server.headers, "accept": "application/json, text/event-stream"}
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    async with _http_client(settings, authorities) as http:
        for method, body in (("POST", ping), ("GET", None)):
            with suppress(httpx2.RequestError, UnicodeError):  # the sign-in itself then says what is wrong
                async with http.stream(method, url, json=body, headers=headers) as response:
                    if challenge := oauth.Challenge.from_response(response, url):
                        return challenge
    return None


def _http_client(settings: Settings, authorities: ssl.SSLContext) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=RoutedTransport(settings.env, authorities), trust_env=False)


class _LoginStore(oauth.InMemoryOAuthStore):
    """Keeps one server's tokens in a login file. A sign-in that is still under way stays in memory."""

    def __init__(self, paths: Paths, url: str, learn: Learn) -> None:
        super().__init__()
        self._paths, self._url, self._learn = paths, url, learn
        self._name = logins.server_name(url)

    async def get(self, key: oauth.StoreKey) -> str | None:
        if key.kind != "tokens":
            return await super().get(key)
        if (login := logins.read(self._paths, self._name)) is None:
            return None
        self._learn(login.secrets(self._name))
        return login.record or None

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        if key.kind != "tokens":
            return await super().compare_and_set(key, expected, value, ttl)
        async with logins.locked(self._paths, self._name):
            if await self.get(key) != expected:
                return False
            if value is None:
                logins.remove(self._paths, self._name)
            else:
                login = self._login(value)
                self._learn(login.secrets(self._name))
                logins.save(self._paths, self._name, login)
        return True

    def _login(self, record: str) -> logins.Login:
        tokens = oauth.StoredTokens.model_validate_json(record).tokens
        if tokens is None:
            return logins.Login(self._url, record=record)
        return logins.Login(
            self._url,
            tokens.access_token,
            refresh_token=tokens.refresh_token or "",
            issuer=tokens.authorization_server.issuer,
            record=record,
        )
