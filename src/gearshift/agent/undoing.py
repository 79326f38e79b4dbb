"""Undo as a session does it: the files are restored, and the model is told."""

from gearshift.agent.context.history import History
from gearshift.text import well_formed
from gearshift.workspace.snapshots.snapshots import Snapshots
from gearshift.workspace.snapshots.undo import Undone


def undo_task(history: History, snapshots: Snapshots, *, skip: bool = False) -> Undone:
    """Restore the files of the last task that changed any. `skip` gives up those changed since."""
    undone = snapshots.undo(skip=skip)
    if undone.restored:
        history.answer_open_calls()
        history.note(well_formed(f"The user undid your changes to: {', '.join(undone.restored)}"))
    return undone
