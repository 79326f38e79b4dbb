"""What has changed in the files, as a model may be told of it."""

from msgspec.structs import replace

from gearshift.concurrency import in_daemon_thread
from gearshift.i18n import _
from gearshift.tools.base import ToolContext
from gearshift.workspace.diff import Change, describe
from gearshift.workspace.snapshots.snapshots import Mark

_LISTED_FILES = 50


async def changes_since(context: ToolContext, mark: Mark | None) -> list[Change]:
    """The changes since a mark, or since the task began. A file that may not be read has no diff."""
    worktree, changes = context.worktree, []
    for edit in await worktree.snapshots.edits(mark):
        change = await in_daemon_thread(describe, worktree.name(edit.path), edit.before, edit.after)
        readable = context.permissions.may_read(edit.path)
        changes.append(replace(change, diff=worktree.masker.text(change.diff) if readable else ""))
    return changes


def listed(changes: list[Change]) -> str:
    """The files with their line counts, on one line."""
    shown = [f"{change.path} +{change.added} -{change.removed}" for change in changes[:_LISTED_FILES]]
    if more := len(changes) - len(shown):
        shown.append(_("and {count} more").format(count=more))
    return ", ".join(shown) or _("no files")
