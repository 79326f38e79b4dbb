"""Reads a task, and what is piped in beside it."""

import select
import sys

import click
from msgspec import Struct

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.images import media_type

MOST_PIPED = 16 << 20
_PATIENCE_SECONDS = 3


class Given(Struct, frozen=True):
    """A task, and the text or picture piped in beside it. A task that was itself piped is not `typed`."""

    task: str
    typed: bool = True
    attachment: str = ""
    picture: bytes | None = None


def task_and_attachment(words: tuple[str, ...]) -> tuple[str, str]:
    """The task and any other piped text, for a command that takes no picture."""
    given = read_task(words)
    return given.task, _text(given.picture) if given.picture else given.attachment


def read_task(words: tuple[str, ...]) -> Given:
    """The task from the arguments, or from standard input for `-`, and whatever else is piped in."""
    task = " ".join(words)
    if task == "-" or not words:
        given = Given(_text(_piped(wanted=bool(words))), typed=False)
    elif media_type((data := _piped(wanted=False))[:8000]):
        given = Given(task, picture=data)
    else:
        given = Given(task, attachment=_text(data))
    if not given.task.strip():
        raise UsageError(
            _('The task is empty. Say what should be done, as in: gearshift run "fix the failing test"')
        )
    return given


def _piped(*, wanted: bool) -> bytes:
    if not sys.stdin or (sys.stdin.isatty() and not wanted):
        return b""
    if not wanted and not select.select([sys.stdin], [], [], _PATIENCE_SECONDS)[0]:
        click.echo(_("Waiting for piped input. If there is none, run with < /dev/null."), err=True)
    data = sys.stdin.buffer.read(MOST_PIPED + 1)
    if len(data) > MOST_PIPED:
        raise UsageError(
            _("The piped input is larger than 16 MiB. Save it to a file, and name that in the task.")
        )
    return data


def _text(data: bytes) -> str:
    if b"\0" in data:
        raise UsageError(
            _("The piped input is not UTF-8 text. Save it to a file, and name that in the task.")
        )
    return data.decode("utf-8-sig", "backslashreplace")
