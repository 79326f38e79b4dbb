"""Takes a key from the user, tries it, and keeps it."""

import asyncio
import sys
from contextlib import aclosing

import click
from msgspec.structs import replace

from gearshift.cli.login.asking import is_interactive, say
from gearshift.errors import ProviderError, UsageError
from gearshift.i18n import _
from gearshift.providers import credentials
from gearshift.providers.client import Providers
from gearshift.providers.configured import at_address
from gearshift.providers.table import Provider
from gearshift.settings.schema import Settings
from gearshift.store import logins

WORKSPACE_HEADER = "anthropic-workspace-id"
_LONGEST_KEY = 16_384


def keep_key(provider: Provider, settings: Settings, *, test: bool) -> None:
    """Ask for the provider's key and store it. One that fails its test leaves the earlier key in place."""
    if not provider.base_url:
        provider = _ask_for_endpoint(provider)
    if credentials.lacks_variables(provider, settings.env):
        message = _("{name} needs more than a key: {how}.")
        raise UsageError(message.format(name=provider.name, how=credentials.how_to_configure(provider)))
    login = logins.Login(provider.base_url, _read_key(provider))
    if test:
        try:
            login = _tested(provider, settings, login)
        except ProviderError as error:
            hint = _("The key was not kept. To keep it untested, add --no-test.")
            raise ProviderError(f"{error}\n{hint}", error.fault) from None
    logins.save(settings.paths, provider.name, login)
    kept = _("Kept the key in {path}, which only you can read.")
    say(kept.format(path=logins.file(settings.paths, provider.name)))


def _ask_for_endpoint(provider: Provider) -> Provider:
    if not is_interactive():
        raise UsageError(_("Set {name} to the resource's address first.").format(name=provider.url_env))
    address = click.prompt(_("Endpoint, such as https://RESOURCE.openai.azure.com"))
    return at_address(provider, address.strip(), _("The endpoint"))


def _read_key(provider: Provider) -> str:
    if is_interactive():
        if provider.key_page:
            say(_("Get a key at {url}").format(url=provider.key_page))
        text: str = click.prompt(_("Key for {name} (hidden)").format(name=provider.name), hide_input=True)
    else:
        text = sys.stdin.buffer.read(_LONGEST_KEY + 1).decode("utf-8-sig", "replace") if sys.stdin else ""
    key = text.strip().removeprefix("export ")
    for variable in provider.key_env:  # a line copied from a shell profile or a .env file
        key = key.removeprefix(f"{variable}=")
    key = key.strip("'\"")
    if not key:
        message = _("No key was given. Type it when asked, or pipe it in: {command} < FILE")
        raise UsageError(message.format(command=credentials.login_command(provider)))
    if len(text) > _LONGEST_KEY or not (key.isascii() and key.isprintable()) or " " in key:
        raise UsageError(_("That is not a key alone: a key is one word of plain ASCII. Copy it again."))
    return key


def _tested(provider: Provider, settings: Settings, login: logins.Login) -> logins.Login:
    """The login once its key has been tried, with the workspace that such a key must name."""
    try:
        proven = asyncio.run(_try_key(provider, settings, login))
    except ProviderError as error:
        if error.fault == "quota":
            say(_("The key is known, but has no credit: {cause}").format(cause=error))
            return login
        if WORKSPACE_HEADER not in str(error).lower() or login.headers or not is_interactive():
            raise
        workspace = click.prompt(_("This key belongs to no one workspace. Workspace id (wrkspc_...)")).strip()
        if not (workspace.isascii() and workspace.isprintable()):
            raise
        return _tested(provider, settings, replace(login, headers={WORKSPACE_HEADER: workspace}))
    if proven:
        say(_("{name} accepts the key.").format(name=provider.name))
    else:
        untested = _("{name} has no free way to test a key. `gearshift doctor {name} --live` makes one call.")
        say(untested.format(name=provider.name))
    return login


async def _try_key(provider: Provider, settings: Settings, login: logins.Login) -> bool:
    # As a variable of its own, the key beats every other, is masked in errors, and is what they say to check.
    variable = _("the key")
    async with aclosing(Providers(replace(settings, env=settings.env | {variable: login.key}))) as providers:
        trial = replace(provider, key_env=(variable,), headers=provider.headers | login.headers, login=None)
        providers.all[provider.name] = trial
        listed = await providers.list_models(trial)
        return (listed is not None or not trial.listing) and await providers.check_key(trial)
