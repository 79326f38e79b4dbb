"""The one door to providers: check policy and budget, open a ledger row, send, close the row, retry."""

import asyncio
import time
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from gearshift.catalog.caching import cached_usage
from gearshift.catalog.model import Model
from gearshift.errors import HandleError, ProviderError
from gearshift.events import Call, Emit, Notice, Retrying
from gearshift.i18n import _
from gearshift.messages import Outcome, Reply, Request, Usage, Via
from gearshift.metering.budget import Budget
from gearshift.models.registry import Registry
from gearshift.providers.client import Stream, output_limit
from gearshift.text import count, estimated_tokens

LONGEST_WAIT = 120
_LONGEST_BACKOFF = 30
_USUAL_WINDOWS = tuple(2**power for power in range(9, 21))
_LARGE_PROMPT = 4096


class Order(Struct, frozen=True):
    """A call to be made.

    `tokens` estimates the prompt, and `warm` is how much of it this model is known to have cached.
    `warm_alone` is how much the session model would have cached had it served every turn; None when that
    makes no difference. `shown` streams the reply to the user. `counted` is this model's own count of an
    earlier prompt that this one extends.
    """

    model: Model
    via: Via
    request: Request
    tokens: int
    warm: int = 0
    warm_alone: int | None = None
    shown: bool = False
    counted: int = 0


class Served(Struct, frozen=True):
    """A reply, and its row in the ledger."""

    reply: Reply
    call: Call

    @property
    def usage(self) -> Usage:
        """The counts as booked: the provider's, or estimates."""
        return self.reply.usage or self.call.usage


class Gateway:
    """Makes the calls of one task, and books each attempt to the model that served it."""

    def __init__(
        self, registry: Registry, budget: Budget, session: str, task: int, session_model: Model, emit: Emit
    ) -> None:
        self.budget = budget
        self.calls: list[Call] = []
        self._registry = registry
        self._session, self._task = session, task
        self._session_model = session_model
        self._emit = emit
        self._cutters: set[str] = set()

    def check(self, model: Model) -> None:
        """Raise HandleError unless policy and budget let this model be called."""
        if not self._registry.allowed(model):
            raise HandleError(_("{model} is not in routing.allow.").format(model=model.handle))
        self.budget.require_price(model)

    async def call(self, order: Order) -> Served:
        """Make a call, retrying what may pass. Raises ProviderError once nothing more is worth trying."""
        settings, retried = self._registry.settings, 0
        self.check(order.model)
        while True:
            # Looked up again each time: prices change by date and hour, and capabilities can be learned.
            model = self._registry.model(order.model.provider, order.model.id)
            try:
                return await self._attempt(replace(order, model=model))
            except ProviderError as error:
                if error.fault == "no_tools" and "tools" in model.capabilities and order.request.tools:
                    self._registry.without_tools(model)
                    if "tools" in self._registry.model(model.provider, model.id).capabilities:
                        raise  # the user's settings insist
                    notice = _("{model} has no native tools; its calls fall back to the text protocol.")
                    self._emit(Notice(notice.format(model=model.handle)))
                    continue
                wait = _wait(error, retried, settings.retry_seconds)
                if error.fault != "transient" or retried >= settings.retries or wait > LONGEST_WAIT:
                    raise
                retried += 1
                self._emit(Retrying(model.handle, retried, round(wait, 2), str(error), error.status))
                await asyncio.sleep(wait)

    async def _attempt(self, order: Order) -> Served:
        model, request = order.model, order.request
        cold = cached_usage(order.tokens, 0, request.cache)
        worst = max(model.cost(cold) or Decimal(0), model.cost(Usage(order.tokens)) or Decimal(0))
        limit = output_limit(model, request)
        estimate = self._row(order, time.time(), "interrupted", Stream(), None)
        row, bought = await self.budget.reserve(model, estimate, worst, limit)
        if self.budget.caps and model.price and model.price.base.output:
            request = replace(request, max_tokens=bought)
        stream, began = Stream(self._emit if order.shown else None), time.time()
        reply: Reply | None = None
        outcome: Outcome = "interrupted"
        try:
            reply = await self._registry.providers.send(model, request, stream)
            outcome = reply.outcome
        except ProviderError:
            outcome = "error"
            raise
        finally:
            call = self._row(order, began, outcome, stream, reply)
            self.calls.append(call)
            self.budget.book(row, call, model)
            self._emit(call)
        if reply.usage and model.handle not in self._cutters and _looks_cut(order, reply.usage.prompt):
            self._cutters.add(model.handle)
            text = _(
                "{model} read {read} tokens of about {sent}: its server may be cutting the prompt. "
                "Give the server a larger context."
            )
            sizes = {"read": count(reply.usage.prompt), "sent": count(order.tokens)}
            self._emit(Notice(text.format(model=model.handle, **sizes), "warning"))
        return Served(reply, call)

    def _row(self, order: Order, began: float, outcome: Outcome, stream: Stream, reply: Reply | None) -> Call:
        """The ledger's row for an attempt, from the provider's counts where it gave them."""
        usage, estimated = _counts(order, outcome, stream, reply)
        model = self._registry.answered(order.model, reply.model if reply else stream.model)
        cost = reply.reported_cost if reply else None
        if cost is None:
            cost = model.cost(usage) if usage != Usage() else Decimal(0)
        if cost is None and order.model.price:  # the reply names a model that nobody has priced
            cost, estimated = order.model.cost(usage), True
        return Call(
            session=self._session,
            task=self._task,
            time=began,
            seconds=round(time.time() - began, 3),
            model=model.handle,
            requested=order.model.handle,
            via=order.via,
            outcome=outcome,
            input=usage.input,
            cache_read=usage.cache_read,
            cache_write=usage.cache_write,
            output=usage.output,
            cost_usd=cost,
            estimated=estimated,
            alone_usd=self._alone(order, usage, cost),
        )

    def _alone(self, order: Order, usage: Usage, cost: Decimal | None) -> Decimal | None:
        """What the same tokens would have cost had the session model served every call."""
        if order.warm_alone is not None and (cost or order.model.local):
            usage = cached_usage(usage.prompt, order.warm_alone, order.request.cache, usage.output)
        elif order.model.handle == self._session_model.handle or not (cost or order.model.local):
            return cost
        return self._session_model.cost(usage)


def _counts(order: Order, outcome: Outcome, stream: Stream, reply: Reply | None) -> tuple[Usage, bool]:
    """The tokens to book, and whether they are an estimate."""
    if reply and reply.usage:
        return reply.usage, False
    if outcome != "interrupted" and not stream.accepted and not (reply and (reply.text or reply.calls)):
        return Usage(), False  # the provider never took the request, so it bills nothing
    output = estimated_tokens(stream.chars)
    if stream.usage and stream.usage.prompt:
        return replace(stream.usage, output=max(output, stream.usage.output)), True
    return cached_usage(order.tokens, order.warm, order.request.cache, output), True


def _looks_cut(order: Order, read: int) -> bool:
    """Whether a local server's count shows that it dropped part of the prompt.

    Outside its native API, Ollama drops the oldest messages, so the count shrinks as the history grows, and
    cuts the last to exactly its window. Some servers count only what they had not cached, which is little.
    """
    if not order.model.local or read >= order.tokens:
        return False
    if read in _USUAL_WINDOWS:
        return True
    if order.counted:
        return not order.model.context_window and order.counted / 2 < read < order.counted
    return order.tokens >= _LARGE_PROMPT and read < order.tokens * 0.4


def _wait(error: ProviderError, retried: int, first: float) -> float:
    """The provider's own wait, or an exponential backoff with jitter."""
    import random

    if error.retry_after is not None:
        return max(0.0, error.retry_after)
    return min(_LONGEST_BACKOFF, first * 2.0 ** min(retried, 30)) * random.uniform(0.75, 1.25)
