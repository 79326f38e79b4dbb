"""What an undo, a redo or a rewind did, in words."""

from typing import TYPE_CHECKING

from gearshift.i18n import _
from gearshift.text import printable
from gearshift.workspace.snapshots.undo import Undone

if TYPE_CHECKING:
    from gearshift.agent.lifecycle.rewinding import Rewound

_LISTED_FILES = 40


def undo_text(undone: Undone, how_to_skip: str | None = None) -> str:
    """The files that were restored and those that were not, or why nothing was changed."""
    if undone.outcome == "nothing":
        return _("There is nothing to redo.") if undone.is_redo else _("There is nothing to undo.")
    return printable("\n".join(_refusal(undone, how_to_skip) if undone.refused else _account(undone)))


def rewind_text(rewound: "Rewound") -> str:
    """What went back, and how to get it again."""
    undone, lines = rewound.undone, []
    if undone and (undone.refused or undone.restored or undone.too_large or undone.no_snapshot):
        lines.append(undo_text(undone))
    elif undone:
        lines.append(_("No task has changed a file since that message."))
    if rewound.branch:
        message = _("The conversation went back. To resume it as it was: gearshift --resume {id}")
        lines.append(message.format(id=rewound.branch))
    return "\n".join(lines)


def _refusal(undone: Undone, how_to_skip: str | None) -> list[str]:
    if undone.outcome == "branch":
        message = _("Nothing was changed: those changes were made on the branch {name}. Switch to it first.")
        lines = [message.format(name=undone.branch)]
        advice = _("To give them up and go further back: {command}")
    elif undone.cause:
        message = _("Nothing was changed: {path} cannot be written ({cause}).")
        lines = [message.format(path=undone.declined[0], cause=undone.cause)]
        advice = _("To leave that file as it is and restore the rest: {command}")
    else:
        lines = [_("Nothing was changed, because that would destroy later changes.")]
        lines += _each(_("Conflict in {path}"), undone.declined)
        advice = _("To leave those files as they are and restore the rest: {command}")
    return [*lines, advice.format(command=how_to_skip)] if how_to_skip else lines


def _account(undone: Undone) -> list[str]:
    removed = set(undone.removed)
    lines = _each(_("Restored {path}"), [path for path in undone.restored if path not in removed])
    lines += _each(_("Removed {path}"), undone.removed)
    lines += _each(_("Left {path} alone: it has changed since."), undone.declined)
    lines += _each(_("Left {path} alone: it is too large for a snapshot."), undone.too_large)
    if undone.no_snapshot:
        lines.append(_("What commands did is not undone: {cause}.").format(cause=undone.no_snapshot))
    if not lines and undone.is_redo:
        lines.append(_("That undo had changed no files."))
    elif not lines:
        lines.append(_("The last task changed no files. Undo again to go further back."))
    lines += _each(_("Kept {path}: it is not the task's own work."), undone.kept)
    if undone.restored and undone.branch:
        lines.append(_("Commits and git's index were not touched."))
    return lines


def _each(line: str, paths: list[str]) -> list[str]:
    lines = [line.format(path=path) for path in paths[:_LISTED_FILES]]
    if more := len(paths) - len(lines):
        lines.append(_("and {count} more").format(count=more))
    return lines
