"""`gearshift mcp`."""

import asyncio
import sys
from typing import Any

import click

from gearshift.cli.options import control_options, settings_from
from gearshift.i18n import _


@click.command("mcp", help=_("Serve Gearshift to another agent, over MCP on stdio."))
@click.option("--model", "-m", metavar="HANDLE", help=_("The model of calls that name none."))
@control_options
def command(**options: Any) -> None:
    from gearshift.workspace.permissions.rules import check_rules

    settings = settings_from(options)
    # A wrong rule would fail every call, and only the calling model would be told.
    check_rules(settings)
    if sys.stdin.isatty():
        click.echo(_("Waiting for an MCP client on stdin. Press Ctrl-D to stop."), err=True)
    from gearshift.mcp.server import serve

    asyncio.run(serve(settings, options["model"], yes=options["yes"]))
