"""`gearshift acp`."""

import asyncio
import os
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import click

from gearshift.cli import signals
from gearshift.cli.options import control_options, flags_from
from gearshift.i18n import _


@click.command("acp", help=_("Work inside an editor, over the Agent Client Protocol on stdio."))
@click.option("--model", "-m", metavar="HANDLE", help=_("The gear of new sessions."))
@click.option("--read-only", is_flag=True, help=_("Change no files."))
@click.option("--login", is_flag=True, help=_("Log in and exit. Editors run this in a terminal."))
@control_options
@click.pass_context
def command(context: click.Context, /, login: bool, **options: Any) -> int:
    if login:
        from gearshift.cli.commands.login import command as log_in

        context.invoke(log_in, config=options["config"])
        return 0
    from gearshift.acp.launch import EditorLaunch
    from gearshift.acp.server import serve

    launch = EditorLaunch(
        model=options["model"],
        yes=options["yes"],
        read_only=options["read_only"],
        config=Path(options["config"]).absolute() if options["config"] else None,
        flags=flags_from(options),
        env=dict(os.environ),
    )
    if sys.stdin and sys.stdin.isatty():
        click.echo(_("Waiting for an editor on stdin. Press Ctrl-D to stop."), err=True)
    signals.hold()
    return asyncio.run(_until_stopped(serve(launch)))


async def _until_stopped(work: Coroutine[Any, Any, None]) -> int:
    """Do the work, and return the exit status. Only the first signal cancels it, so its tidying up ends."""
    loop, serving = asyncio.get_running_loop(), asyncio.create_task(work)
    status = 0

    def stop(number: int) -> None:
        nonlocal status
        if not status:
            status = 128 + number
            serving.cancel()

    signals.on_stop(lambda number: loop.call_soon_threadsafe(stop, number))
    signals.release()
    try:
        await serving
    except asyncio.CancelledError:
        if not status:
            raise
    finally:
        signals.ignore()
    return status
