"""The one door to providers: check policy and budget, open a ledger row, send, close the row, retry."""

import asyncio
from contextlib import suppress
from decimal import Decimal

from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.errors import GearshiftError, HandleError, ProviderError, StoreError
from gearshift.events import LEAD, Approve, Call, Emit, Notice, Retrying
from gearshift.i18n import _
from gearshift.messages import Reply
from gearshift.metering.attempt import Attempt
from gearshift.metering.budget import Budget, Ticket
from gearshift.metering.exposure import Exposure, most_output
from gearshift.metering.ledgers.base import Ledger
from gearshift.metering.order import Order, Served
from gearshift.metering.sizes import PromptSizes
from gearshift.metering.totals import Scope
from gearshift.models.registry import Registry
from gearshift.settings.schema import Settings
from gearshift.text import count

LONGEST_WAIT = 120
REVISION_SECONDS = 2
"""How often an open row's estimate is brought up to date, in case the process is killed."""
_LONGEST_BACKOFF = 30
_RATE_LIMIT_SECONDS = 60
_USUAL_WINDOWS = tuple(2**power for power in range(9, 21))
_LARGE_PROMPT = 4096


class Gateway:
    """Makes the calls of one task, and books each attempt to the model that served it.

    Caps, retries and the project come from the task's own `settings`, since the registry is shared.
    """

    def __init__(
        self,
        *,
        settings: Settings,
        registry: Registry,
        ledger: Ledger,
        session: str,
        task: int,
        session_model: Model,
        emit: Emit,
        approve: Approve | None,
    ) -> None:
        self.budget = Budget(settings, ledger, Scope(session, task), approve)
        self.calls: list[Call] = []
        self._settings, self._registry, self._ledger = settings, registry, ledger
        self._session, self._task = session, task
        self._session_model = session_model
        self._emit = emit
        self._sizes = PromptSizes()
        self._factors: dict[str, Decimal] = {}
        self._cutters: set[str] = set()

    def check(self, model: Model) -> None:
        """Raise HandleError unless policy and budget let this model be called."""
        if not self._registry.allowed(model):
            raise HandleError(_("{model} is not in routing.allow.").format(model=model.handle))
        self.budget.require_price(model)

    async def call(self, order: Order) -> Served:
        """Make a call, retrying what may pass. Raises ProviderError once nothing more is worth trying."""
        settings, emit, retried = self._settings, self._emitter(order), 0
        self.check(order.model)
        while True:
            attempt = self._prepare(order)
            model = attempt.order.model
            try:
                ticket = await self.budget.reserve(attempt.exposure, attempt.row(REVISION_SECONDS), emit)
                return await self._send(attempt, ticket)
            except ProviderError as error:
                if error.fault == "no_tools" and "tools" in model.capabilities and order.request.tools:
                    self._registry.without_tools(model)
                    if "tools" in self._registry.model(model.provider, model.id).capabilities:
                        raise  # the user's settings insist
                    notice = _("{model} has no native tools; its calls fall back to the text protocol.")
                    emit(Notice(notice.format(model=model.handle)))
                    continue
                wait = _wait(error, retried, settings.retry_seconds)
                if error.fault != "transient" or retried >= settings.retries or wait > LONGEST_WAIT:
                    raise
                retried += 1
                emit(Retrying(model.handle, retried, round(wait, 2), str(error), error.status))
                await asyncio.sleep(wait)

    async def try_call(self, order: Order) -> Served | None:
        """Make a call that the task can do without. It never waits for money, asks or retries.

        Returns None if the call is not allowed, does not fit, or fails.
        """
        try:
            self.check(order.model)
            attempt = self._prepare(order)
            ticket = await self.budget.reserve_now(attempt.exposure, attempt.row(REVISION_SECONDS))
            return await self._send(attempt, ticket) if ticket else None
        except GearshiftError:
            return None

    def _prepare(self, order: Order) -> Attempt:
        # Looked up again each time: prices change by date and hour, and capabilities can be learned.
        model = self._registry.model(order.model.provider, order.model.id)
        order = replace(order, model=model)
        output, bounded = most_output(model, self._registry.providers.all[model.provider], order.request)
        exposure = Exposure(
            model=model,
            prompt=self._sizes.of(order),
            cache=order.request.cache,
            output=output,
            bounded=bounded,
            factor=self._ledger.price_factor(model.handle),
        )
        return Attempt(
            order,
            exposure,
            registry=self._registry,
            session=self._session,
            task=self._task,
            session_model=self._session_model,
            emit=self._emitter(order),
        )

    async def _send(self, attempt: Attempt, ticket: Ticket) -> Served:
        order = attempt.order
        model, request, emit = order.model, order.request, self._emitter(order)
        limit = ticket.exposure.output_for(ticket.reservation.amount)
        if ticket.standings and ticket.exposure.bounded and model.price and model.price.base.output:
            request = replace(request, max_tokens=limit)
        attempt.start(limit)
        revising = asyncio.create_task(self._revise(ticket, attempt))
        try:
            reply = attempt.reply = await self._registry.providers.send(model, request, attempt.stream)
            attempt.outcome = reply.outcome
        except ProviderError as error:
            attempt.outcome, attempt.error = "error", error
            raise
        finally:
            revising.cancel()
            call = attempt.row()
            self.calls.append(call)
            emit(call)
            self.budget.book(ticket, call, emit)
        self._learn(order, reply)
        return Served(reply, call, attempt.usage())

    async def _revise(self, ticket: Ticket, attempt: Attempt) -> None:
        while True:
            await asyncio.sleep(REVISION_SECONDS)
            self.budget.revise(ticket, attempt.row(ahead=REVISION_SECONDS))

    def _learn(self, order: Order, reply: Reply) -> None:
        """Keep what a reply tells about later calls, and warn once of a server that cuts prompts."""
        handle = order.model.handle
        if not reply.usage:
            return
        self._factors[handle] = max(reply.price_factor, self._factors.get(handle, Decimal(1)))
        with suppress(StoreError):  # the reply is paid for, and the next write reports the failure
            self._ledger.learn_price_factor(handle, self._factors[handle])
        self._sizes.counted(order, reply.usage)
        own_server = order.model.local or self._registry.providers.all[order.model.provider].like in (
            "",
            "OLLAMA",
        )
        if own_server and handle not in self._cutters and _looks_cut(order, reply.usage.prompt):
            self._cutters.add(handle)
            text = _(
                "{model} read {read} tokens of about {sent}: its server may be cutting the prompt. "
                "Give the server a larger context."
            )
            sizes = {"read": count(reply.usage.prompt), "sent": count(order.tokens)}
            self._emitter(order)(Notice(text.format(model=handle, **sizes), "warning"))

    def _emitter(self, order: Order) -> Emit:
        """Passes events on as those of the order's agent."""
        if order.agent == LEAD:
            return self._emit
        return lambda event: self._emit(replace(event, agent=order.agent))


def _looks_cut(order: Order, read: int) -> bool:
    """Whether a self-hosted server's count shows that it dropped part of the prompt.

    Outside its native API, Ollama drops the oldest messages, so the count shrinks as the history grows, and
    cuts the last to exactly its window. Some servers count only what they had not cached, which is little.
    """
    if read >= order.tokens:
        return False
    if read in _USUAL_WINDOWS:
        return True
    if order.counted:
        return not order.model.context_window and order.counted / 2 < read < order.counted
    return order.tokens >= _LARGE_PROMPT and read < order.tokens * 0.4


def _wait(error: ProviderError, retried: int, first: float) -> float:
    """The provider's own wait, or an exponential backoff with jitter.

    Rate limits are counted by the minute, so by default the four waits after a 429 add up to more than one.
    """
    import random

    if error.retry_after is not None:
        return max(0.0, error.retry_after)
    doublings = min(retried, 30)
    if error.status == 429:
        return min(_RATE_LIMIT_SECONDS, 2 * first * 4.0**doublings) * random.uniform(0.8, 1.2)
    return min(_LONGEST_BACKOFF, first * 2.0**doublings) * random.uniform(0.75, 1.25)
