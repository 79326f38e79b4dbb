"""`gearshift redo`."""

import click

from gearshift.cli.commands.undo import take_back
from gearshift.i18n import _


@click.command("redo", help=_("Take back the last undo in this folder."))
@click.option("--session", metavar="ID", help=_("Take back this session's last undo."))
@click.option("--skip", is_flag=True, help=_("Leave files that conflict as they are, and redo the rest."))
def command(session: str | None, skip: bool) -> int:
    return take_back(session, skip=skip, redo=True)
