"""One record of a model from three sources: `[models]` beats the listing, which beats the catalog."""

from decimal import Decimal
from typing import Literal

from gearshift.catalog import capabilities, curated, names, prices
from gearshift.catalog.caching import caching
from gearshift.catalog.capabilities import Entry
from gearshift.catalog.model import CAPABILITIES, FREE, Listed, Model, Price, Rates
from gearshift.catalog.prices import Tariff, Tariffs
from gearshift.models.quirks import quirks
from gearshift.providers.table import Provider
from gearshift.settings.schema import ModelSettings


def is_described(provider: Provider, own: ModelSettings | None) -> bool:
    """Whether `[models]` describes a custom provider's model so fully that the catalog need not be read."""
    if own is None or provider.name == provider.like:
        return False
    priced = own.input_usd_per_1m is not None or not provider.like
    return priced and own.context_window is not None and own.tools is not None


def merge(
    provider: Provider,
    id: str,
    own: ModelSettings | None,
    listed: Listed | None,
    tariffs: Tariffs,
    *,
    at: float,
    described: bool,
) -> Model:
    """The record of a model at a Unix time. When `described`, only the shipped prices are consulted."""
    user, live = own or ModelSettings(), listed or Listed(id=id)
    base_id = user.base_id or live.base_id
    name = base_id or id
    # Ollama tags the models that it relays to its cloud, which tells them apart even with no listing.
    local = provider.local and not live.remote and not id.lower().endswith((":cloud", "-cloud"))
    like = "" if provider.local else provider.like
    entry = None if described or provider.local else _entry(provider, name)
    protocol = live.protocol or provider.protocol
    is_priced_by_user = user.input_usd_per_1m is not None

    price = FREE if local else _with_makers_steps(live.price, name, at)
    has_window = bool(user.context_window or live.context_window)
    if described or (has_window and (is_priced_by_user or price)):  # genai-prices is slow to load
        tariff = (prices.shipped(like, name) if like and not price else None) or Tariff()
    else:
        tariff = tariffs.find(like, name)
    if price is None and (price := tariff.price(at)):
        price = prices.in_region(price, name, provider.region)
    if is_priced_by_user and price in (None, FREE):  # only the ratios of its cache rates are used
        price = prices.makers_price(name, at)
    if own:
        price = _with_own_rates(price, user, protocol)

    is_free = local or (provider.subscription and price == FREE)
    metered = price is not None and (is_priced_by_user or not is_free)
    pinned = user.tier or (curated.PINNED.get(names.core(name)) if metered and like else None)
    sources = {"api": listed, "catalog": entry or tariff.periods, "settings": own}
    return Model(
        provider=provider.name,
        id=id,
        price=price,
        tier=pinned or (price.tier if price and metered else "unmetered"),
        unmetered=None if metered else _why_unmetered(provider, local),
        context_window=user.context_window or _window(name, live, tariff, entry),
        max_output=user.max_output or live.max_output or (entry.max_output if entry else None),
        capabilities=_capabilities(provider, user, live, entry),
        protocol=live.protocol,
        local=local,
        source="+".join(source for source, knows in sources.items() if knows) or "none",
        cache=caching(name, protocol),
        base_id=base_id,
    )


def _window(id: str, live: Listed, tariff: Tariff, entry: Entry | None) -> int | None:
    """The longest prompt. Where the catalog's two sources differ, the larger one counts the output too."""
    catalogued = (tariff.context_window, entry.context_window if entry else None)
    window = live.context_window or min(filter(None, catalogued), default=None)
    return capabilities.input_limit(id, window) if window else None


def _with_makers_steps(listed: Price | None, id: str, at: float) -> Price | None:
    """A listing gives only base rates, but a gateway passes on the maker's steps for long prompts."""
    if listed is None or listed.above or listed == FREE or curated.family(id) not in curated.CLOSED_MAKERS:
        return listed
    makers = prices.makers_price(id, at)
    if makers is None or not makers.base.input:
        return listed
    return Price(listed.base, makers.scaled(listed.base.input / makers.base.input).above)


def _why_unmetered(provider: Provider, local: bool) -> Literal["local", "subscription", "price unknown"]:
    if local:
        return "local"
    return "subscription" if provider.subscription else "price unknown"


def _entry(provider: Provider, id: str) -> Entry | None:
    if quirks(provider).downloads_models:  # a pulled model can have any name
        return None
    if not provider.like:
        return capabilities.infer(id) if curated.family(id) in curated.CLOSED_MAKERS else None
    return capabilities.find(provider.like, id) or capabilities.infer(id)


def _capabilities(
    provider: Provider, user: ModelSettings, live: Listed, entry: Entry | None
) -> tuple[str, ...]:
    found = set(entry.capabilities if entry else ["tools"])
    if live.capabilities is not None:  # a listing is sure of tools and vision, and often silent on the rest
        found = (found - {"tools", "vision"}) | set(live.capabilities)
    stated = {"tools": False if provider.text_tools else user.tools, "vision": user.vision}
    return tuple(c for c in CAPABILITIES if (c in found if stated.get(c) is None else stated[c]))


def _with_own_rates(known: Price | None, user: ModelSettings, protocol: str) -> Price | None:
    """A price with the user's rates in it. Cache rates left out keep their usual ratio to the input rate."""
    if user.input_usd_per_1m is None or user.output_usd_per_1m is None:
        if known is None:
            return None
        above = tuple((size, _with_cache_rates(rates, user)) for size, rates in known.above)
        return Price(_with_cache_rates(known.base, user), above)
    if known and known.base.input:
        usual = known.base
    else:
        writes = (Decimal("1.25"), Decimal(2)) if protocol == "anthropic" else (Decimal(1), Decimal(1))
        usual = Rates(Decimal(1), Decimal(1), Decimal(1), *writes)
    cache = (usual.cache_read, usual.cache_write, usual.cache_write_1h)
    scaled = (rate * user.input_usd_per_1m / usual.input for rate in cache)
    return Price(_with_cache_rates(Rates(user.input_usd_per_1m, user.output_usd_per_1m, *scaled), user))


def _with_cache_rates(rates: Rates, user: ModelSettings) -> Rates:
    read = rates.cache_read if user.cache_read_usd_per_1m is None else user.cache_read_usd_per_1m
    write, long_write = rates.cache_write, rates.cache_write_1h
    if (stated := user.cache_write_usd_per_1m) is not None:
        write, long_write = stated, stated * long_write / write if write else stated
    return Rates(rates.input, rates.output, read, write, long_write)
