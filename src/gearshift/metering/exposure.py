"""What a call may cost, worked out before it is sent."""

from decimal import Decimal

from msgspec import Struct

from gearshift.catalog.caching import cached_usage
from gearshift.catalog.model import MILLION, Model, Price, Rates
from gearshift.messages import CacheTtl, Request, Usage
from gearshift.metering.sizes import Size
from gearshift.providers.client import output_limit
from gearshift.providers.table import Provider

OUTPUT_FLOOR = 1024
"""A cap never limits a reply to fewer tokens than this. The task stops instead."""
PRESUMED = Price(Rates(*map(Decimal, ("3", "15", "0.3", "3.75", "6"))))
"""Only for the pause, a model of unknown price is taken to cost what a mid-priced one does."""
_LONGEST_OUTPUT = 128_000  # for a model whose own maximum is unknown
_HIGHEST_FACTOR = Decimal("2.2")  # the priority tier, in a region with its own rates


class Exposure(Struct, frozen=True, kw_only=True):
    """The bounds on one call's cost.

    `output` is the most that it can be billed for, and `bounded` says that a lower limit would be obeyed.
    `factor` is the multiple of the list price that this model last charged, or None before its first reply.
    """

    model: Model
    prompt: Size
    cache: CacheTtl | None
    output: int
    bounded: bool
    factor: Decimal | None

    @property
    def least(self) -> Decimal | None:
        """The least money that the call can be made with. None when the price is unknown."""
        output = min(self.output, OUTPUT_FLOOR) if self.bounded else self.output
        return self._cost(self.prompt.likely, output) * (self.factor or 1) if self.model.price else None

    @property
    def full(self) -> Decimal:
        """What it costs if the prompt is as estimated and cold, and all the output is used."""
        return self._cost(self.prompt.likely, self.output) * (self.factor or 1)

    @property
    def most(self) -> Decimal:
        """What it costs if every estimate is wrong too."""
        if not self.model.price:
            return Decimal(0)
        return self._cost(self.prompt.most, self.output) * (self.factor or _HIGHEST_FACTOR)

    def output_for(self, amount: Decimal) -> int:
        """How much output this much money buys once the prompt is paid for."""
        if amount >= self.full or not self.model.price:
            return self.output
        rate = self.model.price.rates(self.prompt.likely).output / MILLION
        spare = amount / (self.factor or 1) - self._cost(self.prompt.likely, 0)
        return max(min(self.output, OUTPUT_FLOOR), int(spare / rate)) if rate else self.output

    def _cost(self, prompt: int, output: int) -> Decimal:
        written, fresh = cached_usage(prompt, 0, self.cache, output), Usage(prompt, output=output)
        return max(presumed_cost(self.model, written), presumed_cost(self.model, fresh))


def most_output(model: Model, provider: Provider, request: Request) -> tuple[int, bool]:
    """The most output that a request can be billed for, and whether a lower limit would be obeyed.

    xAI does not count reasoning against the limit, and StackSpot and Devin take no limit at all.
    """
    limit = output_limit(model, request)
    reasons_freely = "grok" in model.id.lower() and may_reason(model)
    if limit and (reasons_freely or provider.protocol in ("stackspot", "devin")):
        return max(limit, model.max_output or model.context_window or _LONGEST_OUTPUT), False
    return limit, True


def may_reason(model: Model) -> bool:
    """False only for a model that the catalog knows to do no reasoning."""
    return "catalog" not in model.source or bool({"reasoning", "adaptive_thinking"} & set(model.capabilities))


def presumed_cost(model: Model, usage: Usage) -> Decimal:
    """What a call costs, at usual prices if its own are unknown. A subscription's calls cost nothing."""
    if model.price:
        return model.price.cost(usage)
    return Decimal(0) if model.unmetered == "subscription" else PRESUMED.cost(usage)
