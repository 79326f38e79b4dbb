"""`gearshift` with no command."""

import asyncio
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

from gearshift.cli.login.first_launch import needs_welcome
from gearshift.cli.options import resumed, settings_from
from gearshift.cli.piped import task_and_attachment
from gearshift.terminal.launch import Launch
from gearshift.terminal.start import run_terminal


def open_terminal(options: Mapping[str, Any]) -> int:
    """Run the interactive terminal, and return the exit status."""
    load = partial(settings_from, options, quiet=True)  # the session gives the warnings, with its first task
    settings = load()
    if needs_welcome(settings, options["model"]):
        from gearshift.cli.login.welcome import welcome

        if (status := welcome(settings)) is not None:
            return status
        settings = load()
    launch = Launch(settings, load, options["model"], resumed(options), options["yes"], options["read_only"])
    piped = None if sys.stdin and sys.stdin.isatty() else _piped_messages()
    return asyncio.run(run_terminal(launch, piped))


def _piped_messages() -> list[str]:
    """Piped text is one task, not one for each line, unless every line is a slash command."""
    from gearshift.terminal.menu import split_command

    text = task_and_attachment(())[0].strip()
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    return lines if all(map(split_command, lines)) else [text]
