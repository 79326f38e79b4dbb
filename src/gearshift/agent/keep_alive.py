"""Keeps a prompt cached while its agent waits: for a command, a worker, a question or the user.

Sending the last request again, with no output, costs one read of the cache. Letting it lapse costs a rewrite.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar

from msgspec.structs import replace

from gearshift.agent.context.history import History
from gearshift.agent.context.pruning import BacklogMeter
from gearshift.catalog.model import Model
from gearshift.errors import GearshiftError
from gearshift.events import Emit, Notice
from gearshift.i18n import _
from gearshift.metering.gateway import Gateway
from gearshift.metering.order import Order
from gearshift.providers.client import Providers
from gearshift.routing.forecast import Reader, lifetime
from gearshift.routing.refreshes import MARGIN_SECONDS, worthwhile_refreshes
from gearshift.settings.schema import Settings
from gearshift.text import dollars

_POLL_SECONDS = 1.0


async def _sleep_until(when: float) -> None:
    # The wall clock is polled, because a timer does not count the time for which a laptop was asleep.
    while (left := when - time.time()) > 0:
        await asyncio.sleep(min(_POLL_SECONDS, left))


alarm: ContextVar[Callable[[float], Awaitable[None]]] = ContextVar("alarm", default=_sleep_until)
"""Waits until `time.time()` has reached a value. A simulated clock sets its own."""


class KeepAlive:
    """Refreshes the cache of one agent's latest request. `latest` is that request, with when it was sent."""

    def __init__(
        self, gateway: Gateway, providers: Providers, history: History, settings: Settings, emit: Emit
    ) -> None:
        self._gateway, self._providers, self._history = gateway, providers, history
        self._settings, self._emit = settings, emit
        self.latest: tuple[Order, float] | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._calling = asyncio.Lock()

    def start(self, order: Order, sent: float) -> None:
        """Keep this request's prompt cached until `stop`."""
        self.latest = (order, sent)
        if self._applies_to(order.model):
            self._watcher = asyncio.create_task(self.hold(order, sent))

    async def stop(self) -> None:
        """Refresh no more. One that is under way may finish, unless the task is being interrupted."""
        watcher, self._watcher = self._watcher, None
        if watcher is None:
            return
        try:
            if not ((task := asyncio.current_task()) and task.cancelling()):
                async with self._calling:
                    watcher.cancel()
        finally:
            watcher.cancel()
            await asyncio.wait([watcher])

    async def hold(self, order: Order, sent: float, until: float = float("inf")) -> None:
        """Refresh the cache shortly before each time that it would lapse, while that is expected to pay."""
        model, ttl = order.model, self._settings.cache_ttl
        if not (model.cache and self._applies_to(model)):
            return
        seconds, made = lifetime(model.cache, ttl), 0
        while (due := sent + seconds - MARGIN_SECONDS) <= until:
            await alarm.get()(due)
            now, reader = time.time(), self._history.reader(model)
            has_lapsed = now >= sent + seconds
            if has_lapsed or made >= self._most_refreshes(reader):
                return
            if not await self._refresh(order, reader.cached):
                return
            sent, made = now, made + 1
            self.latest = (order, sent)
            self._history.refreshed(model, sent)

    def _applies_to(self, model: Model) -> bool:
        return self._settings.routing.keep_alive and self._providers.can_keep_alive(model)

    def _most_refreshes(self, reader: Reader) -> int:
        backlog = BacklogMeter(self._history).backlog() if self._settings.routing.prune else None
        return worthwhile_refreshes(reader, self._history.outlook(self._settings.cache_ttl), backlog)

    async def _refresh(self, order: Order, cached: int) -> bool:
        """Make one call. Returns whether it found the prompt cached; a failure only ends the refreshing."""
        request = replace(order.request, max_tokens=0, credit_token=None)
        ping = replace(order, via="keep-alive", request=request, warm=cached, warm_alone=None, shown=False)
        with suppress(GearshiftError):
            async with self._calling:
                served = await self._gateway.try_call(ping)
            if served:
                notice = _("Kept the cache of {model} warm, for {cost}.")
                self._emit(
                    Notice(notice.format(model=order.model.handle, cost=dollars(served.call.cost_usd)))
                )
                return served.usage.cache_read > served.usage.cache_write
        return False
