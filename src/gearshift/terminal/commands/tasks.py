"""The messages that set the session to work."""

import asyncio

from rich.text import Text

from gearshift.agent.context.mentions import named_pictures
from gearshift.agent.context.user_message import ImageSource
from gearshift.errors import UsageError
from gearshift.events import Result
from gearshift.i18n import _
from gearshift.terminal.conversation import Conversation
from gearshift.terminal.menu import COMMANDS
from gearshift.terminal.pictures import has_picture
from gearshift.workspace.permissions.permissions import Mode

_SHELL_ROWS = 40


async def run_task(talk: Conversation, text: str, mode: Mode) -> Result | None:
    """Run a message as a task. A picture that the user named in person needs no question, wherever it is."""
    images: list[ImageSource] = []
    if talk.ui.attended:
        images += await talk.ui.pictures.named_in(text)
        images += await asyncio.to_thread(named_pictures, text, talk.settings)
    talk.update_footer(mode=mode)
    return await talk.follow(talk.session.stream(text, mode=mode, images=images))


async def in_mode(mode: Mode, talk: Conversation, task: str) -> None:
    """Run one task in a mode or, with no task, make it the mode of plain messages."""
    if talk.launch.read_only and mode != "ask":
        raise UsageError(_("Gearshift was started with --read-only. Start it without that to change files."))
    if task:
        await run_task(talk, task, mode)
    else:
        talk.mode = mode
        message = _("Plain messages now run as /{mode}: {about}.")
        talk.transcript.say(message.format(mode=mode, about=_(COMMANDS[mode].about)), "quiet")


async def run_shell(talk: Conversation, command: str) -> None:
    """Run a command of the user's own, and show its output."""
    if not command:
        raise UsageError(_("Put a command after the !, as in: !git status"))
    output = await talk.session.shell(command)
    style = "red" if output.is_error else ""
    talk.transcript.output(Text(f"$ {command}"), output.text, _SHELL_ROWS, style, indent="")


async def ask_panel(talk: Conversation, argument: str) -> None:
    """`/moa [--model HANDLE]... PROMPT`."""
    members, words = [], argument.split(maxsplit=2)
    while len(words) > 1 and words[0] in ("--model", "-m"):
        members.append(words[1])
        argument = "".join(words[2:])
        words = argument.split(maxsplit=2)
    if not argument:
        raise UsageError(_("Give the panel a prompt: /moa [--model HANDLE]... PROMPT"))
    if has_picture(argument):
        raise UsageError(_("A panel takes no images. Describe it in words, or send it as a task."))
    await talk.follow(talk.session.panel(argument, members))


async def retry(talk: Conversation, _argument: str) -> None:
    """`/retry`."""
    await talk.follow(talk.session.retry(mode=talk.mode))


async def compact(talk: Conversation, focus: str) -> None:
    """`/compact [FOCUS]`."""
    await talk.follow(talk.session.compact(focus))
