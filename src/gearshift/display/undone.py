"""What an undo did, in words."""

from gearshift.i18n import _
from gearshift.text import printable
from gearshift.workspace.snapshots.undo import Undone


def undo_text(undone: Undone, how_to_skip: str | None = None) -> str:
    """The files restored and declined, and what undo never covers."""
    if not (undone.restored or undone.declined):
        return _("There is nothing to undo.")
    lines = [_("Restored {path}").format(path=path) for path in undone.restored]
    lines += [_("Left {path} alone: it has changed since.").format(path=path) for path in undone.declined]
    if undone.declined and how_to_skip:
        lines.append(_("To give those up and go further back: {command}").format(command=how_to_skip))
    return printable("\n".join([*lines, _("What commands did is not undone.")]))
