"""Signs in to an MCP server through the user's browser, and out again."""

import asyncio
from collections.abc import Sequence

from mcp.client import oauth

from gearshift.cli.login.asking import say
from gearshift.cli.login.browser import REVOKE_SECONDS, SIGN_IN_SECONDS, open_browser, pasting
from gearshift.errors import ProviderError, SettingsError, UsageError
from gearshift.i18n import _
from gearshift.providers.auth.callback import PATH, CallbackListener
from gearshift.providers.network import ssl_context
from gearshift.providers.transport import is_url
from gearshift.settings.mcp_variables import expanded
from gearshift.settings.schema import McpServer, Settings
from gearshift.store import logins
from gearshift.tools.mcp.oauth import challenge_of, user_auth

CALLBACK_PORT = 1456
_SESSION = "login"  # the SDK tells browsers apart by this, and here there is only one


async def sign_in(name: str, settings: Settings, scopes: Sequence[str] = ()) -> None:
    """Walk through the sign-in and store its tokens. One that fails leaves the earlier one in place."""
    server = _server(name, settings)
    if server.token_env or "authorization" in map(str.lower, server.headers):
        message = _("The MCP server {name} is given a token in its settings. Remove that to sign in instead.")
        raise UsageError(message.format(name=name))
    try:
        async with asyncio.timeout(SIGN_IN_SECONDS):
            await _authorize(name, server, settings, scopes)
    except TimeoutError:
        raise ProviderError(_("The sign-in was not finished in ten minutes. Try again."), "auth") from None
    except oauth.OAuthError as error:
        raise ProviderError(_why(name, error), "auth") from None
    say(_("Signed in to the MCP server {name}.").format(name=name))


async def sign_out(name: str, settings: Settings) -> None:
    """Delete a server's tokens, and ask it to end them."""
    server = _server(name, settings)
    stored = logins.server_name(server.url or "")
    if stored in logins.stored_names(settings.paths, servers=True):
        await _forget(stored, server, settings)
        say(_("Logged out of {name}.").format(name=f"mcp:{name}"))
    else:
        say(_("You are not signed in to the MCP server {name}.").format(name=name))


async def sign_out_of_all(settings: Settings) -> None:
    """Do the same for every server, whichever project it was set up in."""
    for stored in logins.stored_names(settings.paths, servers=True):
        login = logins.read(settings.paths, stored)
        await _forget(stored, McpServer(url=login.base_url if login else None), settings)
    say(_("Logged out of every MCP server."))


def _server(name: str, settings: Settings) -> McpServer:
    remote = {known: server for known, server in settings.mcp_servers.items() if server.url}
    if name not in remote:
        message = _("No MCP server named {name} has a url. These do: {names}.")
        raise UsageError(message.format(name=name, names=", ".join(remote) or _("none")))
    server = expanded(remote[name], settings)
    if not is_url(server.url or ""):
        raise SettingsError(_("The url of the MCP server {name} is not an address.").format(name=name))
    return server


async def _authorize(name: str, server: McpServer, settings: Settings, scopes: Sequence[str]) -> None:
    authorities = ssl_context(settings.env)
    challenge = await challenge_of(server, settings, authorities)
    auth = user_auth(server, settings, authorities)
    if server.oauth_client_id:
        issuer = (await auth.discover()).authorization_server.issuer
        auth = user_auth(server, settings, authorities, issuer=issuer)
    async with CallbackListener("", CALLBACK_PORT) as listener:
        # An address of its own for each issuer keeps one from passing for another (RFC 9700, 4.4.2.2).
        redirect = listener.url if server.oauth_client_id else listener.url + "/{issuer_hash}"
        request = await auth.start_authorization(
            challenge, session_id=_SESSION, redirect_uri=redirect, additional_scopes=scopes
        )
        listener.state = request.state
        invitation = _("Sign in to the MCP server {name} in your browser:").format(name=name)
        open_browser(invitation, request.url, settings.env)
        with pasting(listener):
            await listener.answer
    await auth.finish_authorization(listener.address, session_id=_SESSION)


async def _forget(stored: str, server: McpServer, settings: Settings) -> None:
    revoked = False
    try:
        if server.url:
            async with asyncio.timeout(REVOKE_SECONDS):
                revoked = await user_auth(server, settings, ssl_context(settings.env)).delete_tokens()
    except (oauth.OAuthError, TimeoutError):
        revoked = False
    finally:
        async with logins.locked(settings.paths, stored):
            logins.remove(settings.paths, stored)
    if not revoked:
        say(_("The server did not confirm that the sign-in has ended. Disconnect Gearshift there too."))


def _why(name: str, error: oauth.OAuthError) -> str:
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return _(
            "The MCP server {name} takes only registered programs. Set its token_env, or register an app "
            "at {issuer} that redirects to {url} and set oauth_client_id."
        ).format(name=name, issuer=error.issuer, url=f"http://127.0.0.1:{CALLBACK_PORT}{PATH}")
    if error.reason == "access_denied":
        return _("The sign-in to the MCP server {name} was refused.").format(name=name)
    cause = "; ".join(map(str, filter(None, (error, error.description, error.__cause__))))
    message = _(
        "Could not sign in to the MCP server {name}: {cause}. If it takes a token, set its token_env."
    )
    return message.format(name=name, cause=cause.removesuffix("."))
