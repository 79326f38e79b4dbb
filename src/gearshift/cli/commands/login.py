"""`gearshift login`."""

import asyncio
from typing import Any

import click

from gearshift.cli.login.asking import choose, is_interactive
from gearshift.cli.login.steps import log_in, named_provider, provider_options
from gearshift.cli.options import config_option, settings_from
from gearshift.errors import UsageError
from gearshift.i18n import _


@click.command(
    "login",
    help=_("Keep a provider's key, or sign in with ChatGPT or to the MCP server mcp:NAME."),
    context_settings={"allow_extra_args": True},  # click's own error would repeat a key
)
@click.argument("name", required=False, metavar=_("[PROVIDER]"))
@click.option("--no-test", is_flag=True, help=_("Keep the key without asking the provider about it."))
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    metavar=_("NAME"),
    help=_("One more permission to ask of an MCP server."),
)
@config_option
def command(name: str | None, no_test: bool, scopes: tuple[str, ...], **options: Any) -> None:
    if click.get_current_context().args:
        raise UsageError(_("Give only the provider's name. Type the key when asked, or pipe it in."))
    settings = settings_from(options)
    if name and name.lower().startswith("mcp:"):
        from gearshift.cli.login.mcp import sign_in  # the MCP SDK is slow to load

        asyncio.run(sign_in(name.partition(":")[2], settings, scopes))
        return
    if scopes:
        raise UsageError(_("--scope is for an MCP server, as in: gearshift login mcp:NAME --scope write"))
    if name is not None:
        provider = named_provider(name, settings)
    elif is_interactive():
        lines, providers = zip(*provider_options(settings).items(), strict=True)
        provider = providers[choose(_("How do you want to log in?"), lines)]()
    else:
        raise UsageError(_("Name the provider whose key this is, as in: gearshift login anthropic < FILE"))
    log_in(provider, settings, test=not no_test)
