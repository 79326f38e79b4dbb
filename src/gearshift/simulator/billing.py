"""Token counts and what they cost."""

from datetime import datetime
from decimal import Decimal
from functools import cached_property

from msgspec import Struct

Rate = Decimal | float | str
SATURDAY = 5


class Usage(Struct, frozen=True):
    """Four token counts that do not overlap, and the part of `cache_write` that is kept for an hour."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cache_write_1h: int = 0

    @property
    def prompt(self) -> int:
        """The whole prompt, cached or not."""
        return self.input + self.cache_read + self.cache_write


class Prices(Struct, frozen=True):
    """USD per million tokens. A cache rate left out is the input rate; an hour's write is twice that."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None

    def per_token(self, kind: str) -> Decimal:
        """The price of one token of the kind that a field of this record names."""
        rate = getattr(self, kind)
        return Decimal(str(self.input if rate is None else rate)) / 1_000_000

    def cost(self, usage: Usage) -> Decimal:
        """What these counts cost."""
        return (
            (usage.input + 2 * usage.cache_write_1h) * self.per_token("input")
            + usage.cache_read * self.per_token("cache_read")
            + (usage.cache_write - usage.cache_write_1h) * self.per_token("cache_write")
            + usage.output * self.per_token("output")
        )


FREE = Prices(0, 0)


class Charge(Struct, frozen=True, dict=True):
    """One line of the bill. Without `prices`, genai-prices is asked, under the id `seller`."""

    usage: Usage
    prices: Prices | None = FREE
    model: str = ""
    seller: str | None = None
    at: datetime | None = None
    factor: Decimal = Decimal(1)
    """What the service tier and the region multiply the price by."""

    @cached_property
    def cost(self) -> Decimal | None:
        """USD, or None when the model has no known price."""
        if self.prices is not None:
            return self.prices.cost(self.usage) * self.factor
        import genai_prices

        usage = genai_prices.Usage(
            input_tokens=self.usage.prompt,
            cache_read_tokens=self.usage.cache_read,
            cache_write_tokens=self.usage.cache_write,
            cache_write_1h_tokens=self.usage.cache_write_1h,
            output_tokens=self.usage.output,
        )
        at = self.at
        if at and self.seller == "deepseek" and at.weekday() >= SATURDAY:
            at = at.replace(hour=12)  # genai-prices does not know that weekends have no peak hours
        try:
            price = genai_prices.calc_price(
                usage, self.model, provider_id=self.seller, genai_request_timestamp=at
            )
        except LookupError:
            return None
        return price.total_price * self.factor
