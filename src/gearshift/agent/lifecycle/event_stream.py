"""Turns a piece of work into a stream of events that always ends with its result."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from gearshift.errors import INTERRUPTED, GearshiftError, LimitError, RefusedError, StoreError
from gearshift.events import Call, Denial, Emit, Event, Result, Status
from gearshift.i18n import _, speaking
from gearshift.metering.totals import grand_total, totals_of

NEEDED_APPROVAL = 5


class EventStream:
    """One piece of work in its own asyncio task, so that a slow consumer never holds a provider up.

    `ended` is called once, when the work is over and before its result is passed on. The work speaks
    `language`, or without one the process's.
    """

    def __init__(self, ended: Callable[[], None], language: str | None) -> None:
        self._language = language
        self._ending = ExitStack()
        self._ending.callback(ended)
        self.observers: list[Emit] = []
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._work: asyncio.Task[Result] | None = None

    def emit(self, event: Event) -> None:
        """Pass an event on. An observer's store failing must not hide the event, or the work's own error."""
        self._events.put_nowait(event)
        for observe in self.observers:
            with suppress(StoreError):
                observe(event)

    def interrupt(self) -> None:
        """Stop the work. A second call does not cut short the tidying up after the first."""
        if self._work and not self._work.cancelling():
            self._work.cancel()

    async def stop(self) -> None:
        """Stop the work and wait until it has ended."""
        if self._work:
            self.interrupt()
            await asyncio.wait([self._work])

    async def events(
        self,
        work: Callable[[], Awaitable[str]],
        finish: Callable[[Result], Awaitable[Result]],
        timeout: float | None,
    ) -> AsyncGenerator[Event, None]:
        """Do the work, and yield its events. `finish` completes the result. Closing this stops the work."""

        async def whole() -> Result:
            with self._ending, speaking(self._language):
                result = await finish(await _outcome(work, timeout))
            self.emit(result)
            return result

        self._work = asyncio.create_task(whole())
        self._work.add_done_callback(lambda _task: self._ending.close())  # if it never began
        self._work.add_done_callback(lambda _task: self._events.put_nowait(None))
        try:
            while event := await self._events.get():
                yield event
            if self._work.cancelled():  # before its first step
                yield await finish(Result(status="interrupted", exit_status=INTERRUPTED))
            else:
                self._work.result()  # a bug raises
        finally:
            await self.stop()


def failure(error: GearshiftError) -> Result:
    """The result of work that ended in this error."""
    status: Status = "failed"
    if isinstance(error, RefusedError):
        status = "refused"
    elif isinstance(error, LimitError):
        status = "limit"
    limit = error.limit if isinstance(error, LimitError) else None
    return Result(status=status, error=str(error), limit=limit, exit_status=error.exit_status)


def accounted(
    result: Result, session: str, calls: Sequence[Call], files: list[str], denied: list[Denial]
) -> Result:
    """A result with what its task spent, changed and was denied."""
    by_model = totals_of(calls, "model")
    total = grand_total(by_model)
    unapproved = result.status == "done" and denied
    return replace(
        result,
        session=session,
        cost_usd=total.cost_usd,
        exit_status=NEEDED_APPROVAL if unapproved else result.exit_status,
        by_model=tuple(by_model),
        unpriced_calls=total.unpriced,
        files_changed=tuple(files),
        denied=tuple(denied),
        calls=tuple(calls),
    )


async def _outcome(work: Callable[[], Awaitable[str]], timeout: float | None) -> Result:
    deadline = asyncio.timeout(timeout)
    try:
        async with deadline:
            return Result(status="done", text=await work())
    except GearshiftError as error:
        return failure(error)
    except asyncio.CancelledError:
        return Result(status="interrupted", exit_status=INTERRUPTED)
    except TimeoutError:
        if not deadline.expired():
            raise
        message = _("Stopped at the time limit of {seconds:g} s.")
        return failure(LimitError(message.format(seconds=timeout), "time"))
