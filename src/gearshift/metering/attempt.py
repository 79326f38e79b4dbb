"""One attempt at a call, and the row that it is booked as."""

import time
from decimal import Decimal

from msgspec.structs import replace

from gearshift.catalog.caching import cached_usage
from gearshift.catalog.model import Model
from gearshift.errors import ProviderError
from gearshift.events import Call, Emit
from gearshift.messages import Outcome, Reply, Usage
from gearshift.metering.exposure import OUTPUT_FLOOR, Exposure, may_reason
from gearshift.metering.order import Order
from gearshift.models.registry import Registry
from gearshift.providers.client import Stream
from gearshift.text import estimated_tokens

UNSEEN_TOKENS_PER_SECOND = 300
"""How fast a model is taken to have reasoned when its counts never arrive. Few are as fast."""
_UNSEEN_ON_CHEAP_MODELS = 1000  # small models run faster, above all on special hardware


class Attempt:
    """Follows an attempt from before it is sent. `row` is how it should be booked if it ended now."""

    def __init__(
        self,
        order: Order,
        exposure: Exposure,
        *,
        registry: Registry,
        session: str,
        task: int,
        session_model: Model,
        emit: Emit,
    ) -> None:
        self.stream = Stream(emit if order.shown else None)
        self.stream.price_factor = exposure.factor or Decimal(1)
        self.reply: Reply | None = None
        self.error: ProviderError | None = None
        self.outcome: Outcome = "interrupted"
        self.order, self.exposure = order, exposure
        self._registry = registry
        self._session, self._task, self._session_model = session, task, session_model
        self.start(min(exposure.output, OUTPUT_FLOOR))

    def start(self, output_limit: int) -> None:
        """Start the clock, for an attempt that can be billed for this much output."""
        self._limit = output_limit
        self._began, self._started = time.time(), time.monotonic()

    def usage(self) -> Usage:
        """The provider's counts, or else estimates of what was sent and seen."""
        reply, stream = self.reply, self.stream
        if reply and reply.usage:
            return reply.usage
        if not self._billable():
            return Usage()
        seen = estimated_tokens(stream.chars)
        if stream.usage and stream.usage.prompt:
            return replace(stream.usage, output=max(seen, stream.usage.output))
        return cached_usage(self.exposure.prompt.likely, self.order.warm, self.order.request.cache, seen)

    def row(self, ahead: float = 0) -> Call:
        """The ledger's row as of now, or as it will be `ahead` seconds from now."""
        order, reply, usage = self.order, self.reply, self.usage()
        seconds = time.monotonic() - self._started
        estimated = self._billable() and not (reply and reply.usage)
        if estimated and (ahead or self.stream.accepted):
            usage = replace(usage, output=max(usage.output, self._unseen(seconds + ahead)))
        model = self._registry.answered(order.model, reply.model if reply else self.stream.model)
        factor = reply.price_factor if reply else self.stream.price_factor
        cost = reply.reported_cost if reply else None
        if cost is None and usage == Usage():
            cost = Decimal(0)
        elif cost is None and (price := model.price or order.model.price):
            cost = price.cost(usage) * factor
            estimated = estimated or not model.price  # the reply names a model that nobody has priced
        return Call(
            agent=order.agent,
            session=self._session,
            task=self._task,
            time=self._began,
            seconds=round(seconds, 3),
            model=model.handle,
            requested=order.model.handle,
            effort=order.request.effort,
            via=order.via,
            outcome=self.outcome,
            input=usage.input,
            cache_read=usage.cache_read,
            cache_write=usage.cache_write,
            output=usage.output,
            cost_usd=cost,
            estimated=estimated,
            status=self.error.status if self.error else None,
            fault=self.error.fault if self.error else None,
            alone_usd=self._alone(usage, cost, factor),
        )

    def _billable(self) -> bool:
        """Whether the provider may have taken the request. One that it turned away costs nothing."""
        answered = self.reply and (self.reply.text or self.reply.calls)
        return self.outcome == "interrupted" or self.stream.accepted or bool(answered)

    def _unseen(self, seconds: float) -> int:
        """The output that the model may have made in this time, most of it reasoning that is never shown."""
        model = self.order.model
        if model.unmetered in ("local", "subscription"):
            return 0
        if self.reply and not may_reason(model):
            return 0  # all that it wrote has arrived
        rate = _UNSEEN_ON_CHEAP_MODELS if model.tier == "fast-cheap" else UNSEEN_TOKENS_PER_SECOND
        return min(self._limit, int(seconds * rate))

    def _alone(self, usage: Usage, cost: Decimal | None, factor: Decimal) -> Decimal | None:
        """What the same tokens would have cost had the session model served every call."""
        order, home = self.order, self._session_model
        if order.warm_alone is not None and (cost or order.model.local):
            usage = cached_usage(usage.prompt, order.warm_alone, order.request.cache, usage.output)
        elif order.model.handle == home.handle or not (cost or order.model.local):
            return cost
        alone = home.cost(usage)
        return alone * factor if alone and home.provider == order.model.provider else alone
