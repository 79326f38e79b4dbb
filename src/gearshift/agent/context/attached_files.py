"""Attaches the files that a task names with `@`, by reading them before the model has to ask."""

from collections.abc import Sequence
from pathlib import Path

from gearshift.agent.context.mentions import Mention
from gearshift.agent.context.user_message import attachment_room
from gearshift.agent.task import Task
from gearshift.events import Notice
from gearshift.i18n import _
from gearshift.messages import Json, ToolCall, ToolResult
from gearshift.text import estimated_tokens, well_formed
from gearshift.tools.toolbox import Toolbox


async def run_unasked(toolbox: Toolbox, call: ToolCall) -> ToolResult:
    """Make a call that no model asked for. Rules, hooks and events apply to it as to any other."""
    results: list[ToolResult] = []
    await toolbox.run([call], results.append)
    return results[0]


async def attached_files(task: Task, toolbox: Toolbox, mentions: Sequence[Mention]) -> dict[Path, str]:
    """The text to add to the message for each file or folder, as far as there is room.

    Each is what `read` gives, so a long file is cut with a note on how to read on, and can then be edited.
    """
    room, blocks = attachment_room(task), dict[Path, str]()
    for number, mention in enumerate(mentions, 1):
        name = task.context.worktree.name(mention.path)
        if room <= 0:
            warning = _("There is no room to attach {name} or the files after it. The model can read them.")
            task.emit(Notice(warning.format(name=name), "warning"))
            break
        args: Json = {"path": str(mention.path) if ":" in name or name.startswith("~") else name}
        if mention.first:
            args["offset"] = mention.first
        if mention.first and mention.last:
            args["limit"] = mention.last - mention.first + 1
        result = await run_unasked(toolbox, ToolCall(f"attach-{number}", "read", args))
        if result.is_error:
            task.emit(Notice(_("Not attached: {cause}").format(cause=f"{name}: {result.text}"), "warning"))
            continue
        block = f'\n\n<file path="{task.mask(well_formed(name))}">\n{result.text.rstrip()}\n</file>'
        blocks[mention.path] = blocks.get(mention.path, "") + block
        room -= estimated_tokens(len(block))
    return blocks
