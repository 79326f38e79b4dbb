"""Runs the clouds' credential libraries, which block, without holding up the event loop or Ctrl-C."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Value = TypeVar("Value")


async def in_daemon_thread(work: Callable[[], Value]) -> Value:
    """Like `asyncio.to_thread`, except that the process does not wait for the thread before it exits."""
    outcome: Future[Value] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
