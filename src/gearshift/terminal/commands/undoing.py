"""`/diff`, `/undo`, `/redo` and `/rewind`."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from gearshift.agent.context.mentions import own_words
from gearshift.display.undone import rewind_text, undo_text
from gearshift.errors import UsageError
from gearshift.i18n import N_, _
from gearshift.terminal.conversation import Conversation
from gearshift.terminal.ui import Option
from gearshift.text import one_line

if TYPE_CHECKING:
    from gearshift.agent.lifecycle.rewinding import RewindPoint

T = TypeVar("T")
_PARTS = {
    "both": N_("The files and the conversation"),
    "conversation": N_("Only the conversation"),
    "files": N_("Only the files"),
}
_ROW_WIDTH = 160


async def show_diff(talk: Conversation, argument: str) -> None:
    """`/diff [tree | branch [BASE]]`."""
    rewinder, (kind, *bases) = talk.session.rewinder, argument.split() or [""]
    match kind.lower(), bases:
        case "", []:
            diff, nothing = await rewinder.diff(), _("No task has changed a file.")
        case "tree", []:
            diff, nothing = await rewinder.diff("tree"), _("Nothing has changed since the last commit.")
        case "branch", [] | [_]:
            diff, nothing = await rewinder.diff("branch", *bases), _("The branch is the same as its base.")
        case _:
            raise UsageError(_("Type /diff, /diff tree, or /diff branch [BASE]."))
    if diff:
        talk.transcript.long_diff(diff)
    else:
        talk.transcript.say(nothing, "quiet")


async def undo(talk: Conversation, argument: str) -> None:
    """`/undo [skip]`."""
    skip = _skips("undo", argument)
    undone = await _to_the_end(talk.session.rewinder.undo(skip=skip))
    talk.transcript.say(undo_text(undone, None if skip else "/undo skip"))


async def redo(talk: Conversation, argument: str) -> None:
    """`/redo [skip]`."""
    skip = _skips("redo", argument)
    undone = await _to_the_end(talk.session.rewinder.redo(skip=skip))
    talk.transcript.say(undo_text(undone, None if skip else "/redo skip"))


def _skips(name: str, argument: str) -> bool:
    if argument.lower() not in ("", "skip", "--skip"):
        message = _("Type /{name}, or /{name} skip to give up on files that have changed since.")
        raise UsageError(message.format(name=name))
    return bool(argument)


async def rewind(talk: Conversation, argument: str) -> None:
    """`/rewind [NUMBER [both | conversation | files]]`. Pickers ask for what is left out."""
    points = {str(number): point for number, point in enumerate(talk.session.rewinder.points(), 1)}
    if not points:
        raise UsageError(_("There is no message to go back to yet."))
    number, _space, part = " ".join(argument.lower().split()).partition(" ")
    if (number and number not in points) or (part and part not in _PARTS):
        message = _("Type /rewind, or /rewind NUMBER [both|conversation|files]. The last number is {last}.")
        raise UsageError(message.format(last=len(points)))
    number = number or await _pick(talk, _("Go back to before"), _message_rows(points))
    if not number:
        return
    point = points[number]
    part = part or await _pick(talk, _("Take back"), _part_rows(talk, number, point))
    if part:
        await _go_back(talk, point, files=part != "conversation", conversation=part != "files")


async def _go_back(talk: Conversation, point: "RewindPoint", *, files: bool, conversation: bool) -> None:
    await talk.before_change()
    rewound = await _to_the_end(
        talk.session.rewinder.rewind(point.entry, files=files, conversation=conversation)
    )
    talk.transcript.verbatim(rewind_text(rewound))  # not broken into rows, so that its command can be copied
    if rewound.done and conversation and talk.ui.styled:
        talk.ui.give_back([own_words(rewound.text)])


async def _pick(talk: Conversation, title: str, options: list[Option]) -> str:
    picked = await talk.ui.pick(title, options, saves=False)
    return picked.value if picked else ""


def _message_rows(points: dict[str, "RewindPoint"]) -> list[Option]:
    width = len(str(len(points)))
    return [
        Option(number, f"{number:>{width}}  {one_line(own_words(point.text), _ROW_WIDTH)}")
        for number, point in reversed(points.items())
    ]


def _part_rows(talk: Conversation, number: str, point: "RewindPoint") -> list[Option]:
    """A plain terminal only prints the rows, so there each starts with what to type."""
    start = "" if talk.ui.styled else f"{number} "
    parts = _PARTS if point.has_files else {"conversation": N_("Only the conversation: it has no snapshot")}
    return [Option(part, f"{start}{part:12}  {_(about)}") for part, about in parts.items()]


async def _to_the_end(change: Awaitable[T]) -> T:
    """Wait for a change to the files even if the user presses Esc. It cannot stop, so it must be reported."""
    running = asyncio.ensure_future(change)
    while not running.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([running])
    return running.result()
