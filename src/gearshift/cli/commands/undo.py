"""`gearshift undo`."""

from contextlib import closing

import click

from gearshift.agent.context.history import History
from gearshift.agent.lifecycle.undoing import tell_model
from gearshift.cli.options import settings_from
from gearshift.display.undone import undo_text
from gearshift.i18n import _
from gearshift.store.database import Store
from gearshift.store.log import SessionLog
from gearshift.store.sessions import find_session
from gearshift.workspace.snapshots.undo import Undone
from gearshift.workspace.snapshots.undoing.undoer import Undoer


@click.command("undo", help=_("Take back what the last task in this folder did to the files."))
@click.option("--session", metavar="ID", help=_("Undo this session's last task."))
@click.option("--skip", is_flag=True, help=_("Leave files that conflict as they are, and undo the rest."))
def command(session: str | None, skip: bool) -> int:
    return take_back(session, skip=skip, redo=False)


def take_back(session: str | None, *, skip: bool, redo: bool) -> int:
    """Undo or redo, tell the session's model and the user, and return the exit status."""
    settings, undone = settings_from({}, quiet=True), Undone([], [], "nothing", is_redo=redo)
    with closing(Store(settings.paths.data)) as store:
        undoer = Undoer(settings, store, find_session(store, session).id if session else None)
        if chosen := undoer.session_to_redo() if redo else undoer.session_to_undo():
            with closing(SessionLog(store, chosen)) as log:
                undone = undoer.redo(skip=skip) if redo else undoer.undo(skip=skip)
                tell_model(History(log), undone)
    how_to_skip = f"gearshift {'redo' if redo else 'undo'} --skip"
    click.echo(undo_text(undone, f"{how_to_skip} --session {chosen}" if session else how_to_skip))
    return 1 if undone.refused else 0
