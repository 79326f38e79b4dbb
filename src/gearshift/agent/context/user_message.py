"""Turns what the user gave for a task into the message that the model gets."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from gearshift.agent.context.mentions import named_pictures
from gearshift.agent.task import Task
from gearshift.errors import ToolError, UsageError
from gearshift.events import Notice
from gearshift.i18n import _
from gearshift.images import MAX_FILE_BYTES, ImageError, checked_image
from gearshift.messages import Image, User
from gearshift.text import well_formed
from gearshift.tools.outputs import Output
from gearshift.workspace import files
from gearshift.workspace.permissions.access import ReadAccess

ImageSource = bytes | str | Path
"""A picture's bytes, or its path."""

_ATTACHED_TOKENS = 50_000
MOST_IMAGES = 20


async def user_message(
    task: Task, text: str, attachment: str = "", images: Sequence[ImageSource] = ()
) -> User:
    """The user's text with no key in it, the piped `attachment` and the pictures.

    An attachment that is too large for the prompt is kept, and cut there. It is never searched for names.
    """
    message = task.mask(well_formed(text))
    if attachment.strip():
        shown, _number = task.context.outputs.keep(Output(attachment, limit=attachment_room(task)))
        message += f"\n\n<input>\n{shown}\n</input>"
    return User(message, images=await _pictures(task, text, images))


def attachment_room(task: Task) -> int:
    """How many tokens the piped input may take, and the attached files together as many again."""
    window = task.gear.model.context_window or 4 * _ATTACHED_TOKENS
    return min(_ATTACHED_TOKENS, window // 4)


async def _pictures(task: Task, text: str, given: Sequence[ImageSource]) -> tuple[Image, ...]:
    """Those that were given, and those that the text names and `read` may read.

    A picture that is only given must be sound. One that is named draws a warning if it is not, since the
    task may be to mend it.
    """
    worktree, pictures = task.context.worktree, list[Image]()
    sources = [source if isinstance(source, bytes) else worktree.path(os.fspath(source)) for source in given]
    named = named_pictures(text, task.settings)
    if len(set(sources) - set(named)) > MOST_IMAGES:
        raise UsageError(_("A task can have {count} images. Give fewer.").format(count=MOST_IMAGES))
    for source in dict.fromkeys([*(source for source in sources if source not in named), *named]):
        if len(pictures) == MOST_IMAGES:
            task.emit(
                Notice(_("Only the first {count} images are attached.").format(count=MOST_IMAGES), "warning")
            )
            break
        name = worktree.name(source) if isinstance(source, Path) else _("The image")
        try:
            if isinstance(source, Path):
                await _permit(task, source, given=source in sources)
            pictures.append(await asyncio.to_thread(_picture, source, name))
        except ToolError as error:
            if source not in named:
                raise UsageError(str(error)) from None
            task.emit(Notice(_("Not attached: {cause}").format(cause=error), "warning"))
        else:
            if isinstance(source, Path):
                task.emit(Notice(_("Attached {name}.").format(name=name)))
    return tuple(dict.fromkeys(pictures))


async def _permit(task: Task, path: Path, *, given: bool) -> None:
    """A picture that the caller gave needs no question, though a deny rule still holds."""
    permissions = task.context.permissions
    if given and not any(map(permissions.hides, (os.path.normpath(path), os.path.realpath(path)))):
        return
    try:
        await permissions.require(ReadAccess(path))
    except ToolError:  # whose words are for the model
        raise ToolError(_("Reading {path} is not permitted.").format(path=path)) from None


def _picture(source: bytes | Path, name: str) -> Image:
    try:
        if isinstance(source, bytes):
            return checked_image(source, name)
        with files.open_file(source, name) as file:
            return checked_image(file.read(MAX_FILE_BYTES + 1), name)
    except ImageError as error:
        raise ToolError(error.translated) from None
    except OSError as error:
        raise ToolError(_("Cannot read {path}: {cause}.").format(path=name, cause=error.strerror)) from None
