"""The signals that stop a command. They are held back wherever acting on one would end in a traceback."""

import signal

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(BaseException):
    """A signal arrived outside the event loop."""

    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


def heeded() -> list[signal.Signals]:
    """Those that this process was not told to ignore, as it is under nohup."""
    return [number for number in STOPS if signal.getsignal(number) is not signal.SIG_IGN]


def hold() -> None:
    """Keep them waiting until `release`."""
    signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)


def release() -> None:
    """Let them in, also one that has been waiting. Children would inherit the hold, so start none before."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)


def raise_on_stop() -> None:
    """Make the first of them raise `Stopped`."""

    def stop(number: int, _frame: object) -> None:
        hold()
        raise Stopped(number)

    for number in heeded():
        signal.signal(number, stop)


def die_on_stop() -> None:
    """Make them end the process quietly, now that it has said all it has to say."""
    for number in heeded():
        signal.signal(number, signal.SIG_DFL)
