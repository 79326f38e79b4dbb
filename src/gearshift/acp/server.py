"""Serves one editor on stdin and stdout."""

import os
import stat
import sys
from contextlib import aclosing
from typing import cast

from acp import Agent, Client, run_agent

from gearshift.acp.handlers import EditorHandlers
from gearshift.acp.launch import EditorLaunch
from gearshift.errors import UsageError
from gearshift.i18n import _


async def serve(launch: EditorLaunch) -> None:
    """Serve until stdin closes or this is cancelled. Tasks that are still running are stopped and booked."""
    if not (_is_stream(0) and _is_stream(1)):
        raise UsageError(
            _("gearshift acp talks to an editor over pipes. Add it to your editor as an ACP agent.")
        )
    handlers = EditorHandlers(launch)

    def connect(client: Client) -> EditorHandlers:
        # The SDK has its own copy of stdout by now. Whatever else is printed goes to the editor's log.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        return handlers

    async with aclosing(handlers):
        await run_agent(cast(Agent, connect), observers=[handlers.observe])


def _is_stream(descriptor: int) -> bool:
    """Whether the event loop can wait on this. It cannot on a file or on /dev/null."""
    try:
        mode = os.fstat(descriptor).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)
