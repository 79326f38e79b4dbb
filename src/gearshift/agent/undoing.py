"""Undo as a session does it: the files are restored, and the model is told."""

from pathlib import Path

from gearshift.agent.context.history import History
from gearshift.store.snapshots import Snapshots
from gearshift.text import well_formed
from gearshift.workspace.snapshots.undo import Undone, undo


def undo_task(history: History, snapshots: Snapshots, folder: Path, *, skip: bool = False) -> Undone:
    """Restore the files of the last task that changed any. `skip` gives up those changed since."""
    undone = undo(snapshots, folder, skip=skip)
    if undone.restored:
        history.answer_open_calls()
        history.note(well_formed(f"The user undid your changes to: {', '.join(undone.restored)}"))
    return undone
