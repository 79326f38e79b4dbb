"""What the model is told of an undo or a redo."""

from gearshift.agent.context.history import History
from gearshift.text import well_formed
from gearshift.workspace.snapshots.undo import Undone

_NAMED_FILES = 50


def tell_model(history: History, undone: Undone) -> None:
    """Note in the conversation which files an undo or a redo has changed."""
    if not undone.restored:
        return
    names = ", ".join(undone.restored[:_NAMED_FILES])
    if len(undone.restored) > _NAMED_FILES:
        names += f" and {len(undone.restored) - _NAMED_FILES} more"
    history.answer_open_calls()
    history.note(well_formed(f"The user {'redid' if undone.is_redo else 'undid'} your changes to: {names}"))
