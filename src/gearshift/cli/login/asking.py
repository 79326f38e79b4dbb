"""Asking a person things, before the terminal or without it."""

import sys
from collections.abc import Sequence

import click

from gearshift.i18n import _
from gearshift.text import printable


def is_interactive() -> bool:
    """Whether there is a person to ask."""
    return bool(sys.stdin and sys.stdin.isatty())


def say(text: str) -> None:
    """Print a line, which may quote a server."""
    click.echo(printable(text))


def choose(question: str, options: Sequence[str]) -> int:
    """Show a numbered list, and return the index of the answer. Enter takes the first."""
    say(question)
    for number, option in enumerate(options, 1):
        say(f"{number:>4}. {option}")
    answer: int = click.prompt(_("Number"), type=click.IntRange(1, len(options)), default=1)
    return answer - 1
