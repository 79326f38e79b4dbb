"""A model as a record: its handle, prices, limits and capabilities."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from gearshift.messages import Usage
from gearshift.settings.schema import Tier

MILLION = 1_000_000
CAPABILITIES = ("vision", "json_mode", "tools", "adaptive_thinking", "reasoning", "prompt_cache")


class Rates(Struct, frozen=True, array_like=True):
    """USD per million tokens. Where a provider has no cache price, the input price stands in."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    cache_write_1h: Decimal

    def scaled(self, factor: Decimal) -> "Rates":
        """Each rate multiplied by a factor."""
        return Rates(*(rate * factor for rate in astuple(self)))


class Price(Struct, frozen=True, omit_defaults=True):
    """Base rates, and the rates that reprice a whole request whose prompt is above a size (ascending)."""

    base: Rates
    above: tuple[tuple[int, Rates], ...] = ()

    def rates(self, prompt_tokens: int) -> Rates:
        """The rates for a prompt of this size, its cached part included."""
        return next((rates for size, rates in reversed(self.above) if prompt_tokens > size), self.base)

    def next_step(self, prompt_tokens: int) -> int | None:
        """The size past which a prompt that is now this long would be billed at higher rates, if any."""
        return next((size for size, _rates in self.above if prompt_tokens <= size), None)

    def scaled(self, factor: Decimal) -> "Price":
        """This price with every rate multiplied by a factor."""
        return Price(
            self.base.scaled(factor), tuple((size, rates.scaled(factor)) for size, rates in self.above)
        )

    def cost(self, usage: Usage) -> Decimal:
        """What a call costs, exactly."""
        rates = self.rates(usage.prompt)
        return (
            usage.input * rates.input
            + usage.cache_read * rates.cache_read
            + (usage.cache_write - usage.cache_write_1h) * rates.cache_write
            + usage.cache_write_1h * rates.cache_write_1h
            + usage.output * rates.output
        ) / MILLION

    @property
    def tier(self) -> Tier:
        """The tier that the base output price puts a model in."""
        if self.base.output <= 5:
            return "fast-cheap"
        return "frontier" if self.base.output >= 20 else "balanced"


FREE = Price(Rates(*[Decimal(0)] * 5))


class Caching(Struct, frozen=True):
    """The fewest tokens that a prompt cache keeps, and for how long. With None, `cache_ttl` sets the time."""

    minimum: int = 1024
    seconds: int | None = 300


class Model(Struct, frozen=True, kw_only=True):
    """One model on one provider. None means unknown; a local model has a price of zero.

    `capabilities` holds any of `tools`, `vision`, `json_mode`, `reasoning`, `adaptive_thinking` and
    `prompt_cache`. A model that nothing is known about is taken to have `tools`. `protocol` is set only
    where the provider's listing names one. `unmetered` says why there is no price to show, also when the tier
    is pinned. `source` joins those of `api`, `catalog` and `settings` that know the model with `+`. `cache`
    is None for a model that reads every prompt anew.
    """

    provider: str
    id: str
    price: Price | None = None
    tier: Tier | Literal["unmetered"] = "unmetered"
    unmetered: Literal["local", "subscription", "price unknown"] | None = "price unknown"
    context_window: int | None = None
    max_output: int | None = None
    capabilities: tuple[str, ...] = ("tools",)
    protocol: str | None = None
    local: bool = False
    source: str = "catalog"
    cache: Caching | None = Caching()
    base_id: str | None = None
    """The id of the model that this one stands for, such as the one behind a Bedrock application profile."""

    @property
    def underlying_id(self) -> str:
        """The id that says which model this is: `base_id` where there is one."""
        return self.base_id or self.id

    @property
    def handle(self) -> str:
        """The qualified handle, `PROVIDER:id`."""
        return f"{self.provider}:{self.id}"

    def cost(self, usage: Usage) -> Decimal | None:
        """What a call costs, or None when the price is unknown."""
        return self.price.cost(usage) if self.price else None

    def is_no_dearer_than(self, other: "Model") -> bool:
        """Whether neither base rate is above the other model's. An unknown price counts as higher."""
        if self.price is None or other.price is None:
            return self.price == FREE
        ours, theirs = self.price.base, other.price.base
        return ours.input <= theirs.input and ours.output <= theirs.output


class Listed(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a provider's live listing says about one model. None means that it does not say."""

    id: str
    aliases: tuple[str, ...] = ()
    price: Price | None = None
    context_window: int | None = None
    max_output: int | None = None
    capabilities: tuple[str, ...] | None = None
    protocol: str | None = None
    created: float | None = None
    base_id: str | None = None
    """The id of the model that this one stands for."""
    remote: bool = False
    """A local server relays this model to a cloud."""
