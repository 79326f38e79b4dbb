"""`gearshift logout`."""

import asyncio
from typing import Any

import click

from gearshift.cli.login.asking import say
from gearshift.cli.options import config_option, settings_from
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.providers import credentials
from gearshift.providers.configured import load_providers
from gearshift.providers.table import canonical
from gearshift.settings.schema import Settings
from gearshift.store import logins


@click.command("logout", help=_("Delete the key or the sign-in that `gearshift login` kept."))
@click.argument("name", required=False, metavar=_("[PROVIDER]"))
@click.option("--all", "everything", is_flag=True, help=_("Log out of every provider and MCP server."))
@config_option
def command(name: str | None, everything: bool, **options: Any) -> None:
    settings = settings_from(options)
    if name and name.lower().startswith("mcp:") and not everything:
        from gearshift.cli.login import mcp  # the MCP SDK is slow to load

        asyncio.run(mcp.sign_out(name.partition(":")[2], settings))
        return
    stored = logins.stored_names(settings.paths)
    providers = load_providers(settings)
    if name is None:
        is_clear = everything or len(stored) <= 1
    else:
        is_clear = not everything and canonical(name) in (*stored, *providers)
    if not is_clear:
        raise UsageError(_("Give a provider's name or --all. Stored: {names}.").format(names=_listed(stored)))
    chosen = stored if name is None else [canonical(name)]
    if everything and logins.stored_names(settings.paths, servers=True):
        from gearshift.cli.login import mcp

        asyncio.run(mcp.sign_out_of_all(settings))
    elif not set(chosen) & set(stored):
        say(_("Nothing to delete. Stored: {names}.").format(names=_listed(stored)))
    for each in chosen:
        if each in stored:
            asyncio.run(_log_out(each, settings))
        if each in providers and (variable := credentials.key_variable(providers[each], settings.env)):
            say(
                _("{variable} is still set, so {name} can still be used.").format(
                    variable=variable, name=each
                )
            )


async def _log_out(name: str, settings: Settings) -> None:
    async with logins.locked(settings.paths, name):  # or a renewal under way would write the file again
        login = logins.read(settings.paths, name)
        logins.remove(settings.paths, name)
    say(_("Logged out of {name}.").format(name=name))
    if login and login.refresh_token:
        from gearshift.cli.login.browser import sign_out  # its libraries take a tenth of a second to load

        await sign_out(login, settings)


def _listed(names: list[str]) -> str:
    return ", ".join(names) or _("none")
