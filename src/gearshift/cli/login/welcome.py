"""The menu of a launch that has no provider."""

import asyncio
from contextlib import aclosing
from typing import cast

import click

from gearshift.cli.login.asking import choose, say
from gearshift.cli.login.steps import log_in, provider_options
from gearshift.errors import ProviderError, UsageError
from gearshift.i18n import _
from gearshift.providers.client import Providers
from gearshift.providers.table import Provider
from gearshift.settings.save import save_setting
from gearshift.settings.schema import Settings


def welcome(settings: Settings) -> int | None:
    """Ask until there is a provider. Returns an exit status if the user takes the demo instead."""
    found = asyncio.run(_detected(settings))
    if found.keys() - {"OLLAMA"}:  # the AWS credential chain will serve
        return None
    logins = provider_options(settings)
    ollama, demo = (
        _("Use the Ollama that is running on this machine"),
        _("Watch the demo, which needs no key"),
    )
    lines = [*([ollama] if found else []), *logins, demo]
    while True:
        line = lines[choose(_("Gearshift needs a model provider. How do you want to start?"), lines)]
        if line == demo:
            return _demo()
        if line == ollama:
            save_setting(settings.paths, "providers.OLLAMA.base_url", found["OLLAMA"].base_url)
            return None
        try:
            log_in(logins[line](), settings)
            return None
        except (ProviderError, UsageError) as error:
            say(f"{error}\n")


async def _detected(settings: Settings) -> dict[str, Provider]:
    async with aclosing(Providers(settings)) as providers:
        await providers.detect()
        return {name: provider for name, provider in providers.all.items() if providers.configured(provider)}


def _demo() -> int:
    context = click.get_current_context()
    demo = cast(click.Group, context.find_root().command).get_command(context, "demo")
    status: int = context.invoke(cast(click.Command, demo))
    return status
