"""A time limit on silence that does not count the time for which this process was suspended."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_TICKS = 10
_LONGEST_TICK = 1.0
_ASLEEP_SECONDS = 1.0
"""A tick that comes this late shows that the process was stopped, or the machine asleep."""


class StallTimer:
    """Expires a timeout once `seconds` have passed, awake, since the last `restart`."""

    def __init__(self, timeout: asyncio.Timeout, seconds: float) -> None:
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._step = min(_LONGEST_TICK, seconds / _TICKS)
        self._next = self._loop.call_later(self._step, self._tick)
        self.restart(seconds)

    def restart(self, seconds: float) -> None:
        """Note a sign of life, and allow this long for the next."""
        self._seconds, self._silent = seconds, -self._step  # the tick under way is only partly silent

    def stop(self) -> None:
        """Stop counting."""
        self._next.cancel()

    def _tick(self) -> None:
        """Count one step, however long it took: what arrived meanwhile has not been read yet."""
        now = self._loop.time()
        if now - self._next.when() > _ASLEEP_SECONDS:
            self.restart(self._seconds)
        self._silent += self._step
        if self._silent >= self._seconds:
            self._timeout.reschedule(now)
        else:
            self._next = self._loop.call_later(self._step, self._tick)


@asynccontextmanager
async def stall_timeout(seconds: float) -> AsyncIterator[StallTimer]:
    """Like `asyncio.timeout`, but time spent suspended does not count."""
    async with asyncio.timeout(None) as timeout:
        timer = StallTimer(timeout, seconds)
        try:
            yield timer
        finally:
            timer.stop()
