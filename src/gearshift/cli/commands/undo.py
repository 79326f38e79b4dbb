"""`gearshift undo`."""

from contextlib import closing

import click

from gearshift.agent.context.history import History
from gearshift.agent.undoing import undo_task
from gearshift.cli.options import settings_from
from gearshift.display.undone import undo_text
from gearshift.i18n import _
from gearshift.store.database import Store
from gearshift.store.log import SessionLog
from gearshift.store.sessions import find_session
from gearshift.store.snapshots import last_to_change
from gearshift.workspace.snapshots.snapshots import Snapshots
from gearshift.workspace.snapshots.undo import Undone


@click.command("undo", help=_("Restore the files that the last task in this folder changed."))
@click.option("--session", metavar="ID", help=_("Undo this session's last task."))
@click.option("--skip", is_flag=True, help=_("Give up on files that have changed since, to go further back."))
def command(session: str | None, skip: bool) -> int:
    settings, undone = settings_from({}, quiet=True), Undone([], [])
    with closing(Store(settings.paths.data)) as store:
        if chosen := find_session(store, session).id if session else last_to_change(store, settings.folder):
            with closing(SessionLog(store, chosen)) as log:
                undone = undo_task(History(log), Snapshots(settings, store, chosen), skip=skip)
    click.echo(undo_text(undone, None if skip else "gearshift undo --skip"))
    return 1 if undone.declined and not skip else 0
