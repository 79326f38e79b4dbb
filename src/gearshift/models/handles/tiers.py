"""The models behind tiers and providers, for callers that have no use for an effort."""

import asyncio
from contextlib import suppress

from gearshift.catalog import curated
from gearshift.catalog.model import Model
from gearshift.models.handles import choice
from gearshift.models.handles.resolver import expand, find_gear, known_gear
from gearshift.models.live import LONGEST_USE
from gearshift.models.registry import Registry
from gearshift.providers.table import BUILT_IN
from gearshift.settings.schema import TIERS, Tier

_MOMENT_SECONDS = 1.0


async def tier_model(registry: Registry, tier: Tier, session: Model) -> Model | None:
    """The user's `[tiers]` entry, else that tier's model on the session's provider. None when empty."""
    if tier in registry.settings.tiers:
        return (await find_gear(registry, expand(registry.settings, tier), session, loop=False)).model
    provider = registry.providers.all[session.provider]
    await registry.live.update(provider)
    return choice.by_tier(registry, provider, tier, session)


def known_tiers(registry: Registry, session: Model) -> dict[Tier, Model]:
    """What each tier resolves to, as far as can be told without the network."""
    found = {tier: known_gear(registry, tier, session, loop=False) for tier in TIERS}
    return {tier: gear.model for tier, gear in found.items() if gear}


async def learn_tiers(registry: Registry, session: Model) -> None:
    """Give a gateway a moment to list its models, unless that is cached, so that `known_tiers` is right.

    The curated tiers describe the maker's own endpoint, and a gateway may serve few of them.
    """
    provider = registry.providers.all[session.provider]
    by_gateway = provider.like in curated.PREFERRED and provider.base_url != BUILT_IN[provider.like].base_url
    if by_gateway and len(registry.settings.tiers) < len(TIERS):
        with suppress(TimeoutError):
            async with asyncio.timeout(_MOMENT_SECONDS):
                await registry.live.update(provider, registry.clock() - LONGEST_USE)


async def default_model(registry: Registry, provider: str) -> Model | None:
    """A provider's default model. None when it is not configured, or serves nothing that is allowed."""
    found = registry.named(provider)
    if not await registry.is_configured(found):
        return None
    await registry.live.update(found)
    return choice.by_default(registry, found)
