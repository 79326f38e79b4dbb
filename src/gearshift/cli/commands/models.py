"""`gearshift models`."""

import asyncio
from contextlib import suppress
from typing import Any

import click

from gearshift.agent.runtime import Runtime
from gearshift.agent.session_gear import not_denied
from gearshift.catalog.model import Model
from gearshift.cli.options import config_option, json_option, settings_from
from gearshift.errors import HandleError
from gearshift.events import to_json
from gearshift.i18n import _
from gearshift.models.listing import model_json, render_listing
from gearshift.models.registry import Listing
from gearshift.models.start import starting_gear
from gearshift.settings.schema import Settings
from gearshift.text import printable


@click.command("models", help=_("List the models of the configured providers, with tiers and prices."))
@click.argument("provider", required=False, metavar=_("[PROVIDER]"))
@json_option
@config_option
def command(provider: str | None, as_json: bool, **options: Any) -> None:
    listings, session = asyncio.run(_listings(settings_from(options), provider))
    if as_json:
        click.echo(to_json([model_json(model) for listing in listings for model in listing.models]))
    else:
        click.echo(printable(render_listing(listings, session, None, capped=not provider)))


async def _listings(settings: Settings, provider: str | None) -> tuple[list[Listing], Model | None]:
    async with Runtime(settings) as runtime:
        registry = runtime.registry
        listings = await registry.listing(provider)
        with suppress(HandleError):  # this list is where the user looks for a model that works
            return listings, (await starting_gear(registry, None, not_denied(settings))).model
        return listings, None
