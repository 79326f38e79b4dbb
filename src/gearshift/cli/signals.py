"""The signals that stop a command. They are held back wherever acting on one would end in a traceback."""

import os
import signal
from collections.abc import Callable

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(BaseException):
    """A signal arrived outside the event loop."""

    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


def hold() -> None:
    """Keep them waiting until `release`."""
    signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)


def release() -> None:
    """Let them in, also one that has been waiting. Children would inherit the hold, so start none before."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)


def on_stop(action: Callable[[int], object]) -> None:
    """Call this for each of them, except one that the process was told to ignore, as under nohup.

    asyncio's own handlers would not do: removing one lets a KeyboardInterrupt through for an instant.
    """
    for number in STOPS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda caught, _frame: action(caught))


def ignore() -> None:
    """Let none of them cut short the report of how the command ended."""
    on_stop(lambda _number: None)


def raise_on_stop() -> None:
    """Make the first of them raise `Stopped`."""

    def stop(number: int) -> None:
        ignore()
        raise Stopped(number)

    on_stop(stop)


def exit_on_stop(status: int) -> None:
    """Make them end the process at once, now that it has reported this status."""
    on_stop(lambda _number: os._exit(status))
