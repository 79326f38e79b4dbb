"""Signs in with ChatGPT through the user's browser, and out again."""

import asyncio
import os
import stat
import sys
import threading
import webbrowser
from collections.abc import Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress

from gearshift.cli.login.asking import is_interactive, say
from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.providers.auth.callback import CallbackListener
from gearshift.providers.auth.chatgpt_sign_in import CALLBACK_PORT, SignIn, revoke
from gearshift.providers.table import Provider
from gearshift.providers.transport import Transport
from gearshift.settings.schema import Settings
from gearshift.store import logins

SIGN_IN_SECONDS = 600
REVOKE_SECONDS = 10
USAGE_PAGE = "https://chatgpt.com/settings/usage"


async def sign_in(provider: Provider, settings: Settings) -> None:
    """Walk through the sign-in and store its tokens. One that fails leaves the earlier one in place."""
    async with aclosing(Transport(settings.env)) as transport:
        attempt = SignIn(provider, settings, transport)
        try:
            async with asyncio.timeout(SIGN_IN_SECONDS):
                async with CallbackListener(attempt.state, CALLBACK_PORT) as listener:
                    invitation = _("Continue with ChatGPT in your browser:")
                    open_browser(invitation, attempt.address(listener.url), settings.env)
                    with pasting(listener):
                        answer = await listener.answer
                login, account = await attempt.finish(listener.url, answer)
        except TimeoutError:
            raise ProviderError(
                _("The sign-in was not finished in ten minutes. Try again."), "auth"
            ) from None
    async with logins.locked(settings.paths, provider.name):
        logins.save(settings.paths, provider.name, login)
    done = _("Signed in as {account}. Calls to {name} use your ChatGPT plan; manage its limits at {url}")
    say(done.format(account=account, name=provider.name, url=USAGE_PAGE))


async def sign_out(login: logins.Login, settings: Settings) -> None:
    """End a sign-in at OpenAI, or say how the user can."""
    try:
        async with aclosing(Transport(settings.env)) as transport, asyncio.timeout(REVOKE_SECONDS):
            await revoke(transport, login)
    except (ProviderError, TimeoutError):
        say(_("OpenAI could not be told. Disconnect Gearshift in ChatGPT's settings too."))


def open_browser(invitation: str, address: str, env: Mapping[str, str]) -> None:
    """Print the address of a sign-in, and open it where there is a browser."""
    say(f"{invitation}\n\n{address}\n")
    # With no display, Python would start a text browser on top of this conversation.
    if sys.platform == "darwin" or any(map(env.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


def _is_piped() -> bool:
    with suppress(OSError):
        return bool(sys.stdin) and stat.S_ISFIFO(os.fstat(sys.stdin.fileno()).st_mode)
    return False


@contextmanager
def pasting(listener: CallbackListener) -> Iterator[None]:
    """Also take the answer from standard input, since a browser on another machine cannot reach this one."""
    if not (is_interactive() or _is_piped()):
        yield
        return
    loop, keyboard = asyncio.get_running_loop(), sys.stdin.fileno()

    def take_line() -> None:
        line = os.read(keyboard, 65_536).decode(errors="replace")
        if not line:
            loop.remove_reader(keyboard)
        elif line.strip() and not listener.deliver(line):
            say(_("That is not this sign-in's address. It starts with {url}").format(url=listener.url))

    say(_("On another machine, the last page will not load: paste its address here."))
    loop.add_reader(keyboard, take_line)
    try:
        yield
    finally:
        loop.remove_reader(keyboard)
