"""Reads a task, and what is piped in beside it."""

import select
import sys

import click

from gearshift.errors import UsageError
from gearshift.i18n import _

MOST_PIPED = 16 << 20
_PATIENCE_SECONDS = 3


def task_and_attachment(words: tuple[str, ...]) -> tuple[str, str]:
    """The task from the arguments, or from standard input for `-`, and any other piped text."""
    task = " ".join(words)
    if task == "-" or not words:
        task, attachment = _piped(wanted=bool(words)), ""
    else:
        attachment = _piped(wanted=False)
    if not task.strip():
        raise UsageError(
            _('The task is empty. Say what should be done, as in: gearshift run "fix the failing test"')
        )
    return task, attachment


def _piped(*, wanted: bool) -> str:
    if not sys.stdin or (sys.stdin.isatty() and not wanted):
        return ""
    if not wanted and not select.select([sys.stdin], [], [], _PATIENCE_SECONDS)[0]:
        click.echo(_("Waiting for piped input. If there is none, run with < /dev/null."), err=True)
    data = sys.stdin.buffer.read(MOST_PIPED + 1)
    if len(data) > MOST_PIPED:
        raise UsageError(
            _("The piped input is larger than 16 MiB. Save it to a file, and name that in the task.")
        )
    if b"\0" in data:
        raise UsageError(
            _("The piped input is not UTF-8 text. Save it to a file, and name that in the task.")
        )
    return data.decode("utf-8-sig", "backslashreplace")
