"""Runs coroutines side by side, and blocking work off the event loop."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_this_thread = threading.local()


async def all_of(work: Iterable[Coroutine[Any, Any, R]]) -> list[R]:
    """Run things side by side. The first failure stops the rest, and is raised as it is once they end."""
    running = [asyncio.create_task(item) for item in work]
    try:
        return await asyncio.gather(*running)
    except BaseException:
        for task in running:
            if not task.cancelling():  # a second cancellation would cut its tidying up short
                task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        raise


async def in_daemon_thread(work: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """Like `asyncio.to_thread`, except that the process does not wait for the thread before it exits.

    After a cancellation the work runs on until it ends or calls `stop_if_abandoned`, so it must be safe to
    abandon at any point.
    """
    outcome: Future[R] = Future()
    abandoned = threading.Event()

    def run() -> None:
        _this_thread.abandoned = abandoned
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work(*args, **kwargs))
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(outcome)
    finally:
        abandoned.set()


def stop_if_abandoned() -> None:
    """End a long computation whose `in_daemon_thread` was cancelled. It would slow the event loop down."""
    if (abandoned := getattr(_this_thread, "abandoned", None)) and abandoned.is_set():
        raise InterruptedError
