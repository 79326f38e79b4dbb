"""What a prompt does: a task, a slash command or a skill."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Literal

from acp import schema
from msgspec import Struct
from msgspec.structs import replace

from gearshift.acp.conversation import EditorConversation
from gearshift.acp.markdown import fenced
from gearshift.acp.options import MODES
from gearshift.acp.prompts import Block, EditorPrompt, read_prompt
from gearshift.display.commands import session_cost, slash_command
from gearshift.display.undone import undo_text
from gearshift.errors import UsageError
from gearshift.events import Result
from gearshift.i18n import N_, _
from gearshift.models.listing import price_label
from gearshift.text import one_line, well_formed
from gearshift.workspace.permissions.permissions import Mode


class EditorCommand(Struct, frozen=True):
    """A slash command. `run` gets the prompt without the command's name. With no `hint`, it takes nothing."""

    run: Callable[[EditorConversation, EditorPrompt], Awaitable[Result | None]]
    about: str
    hint: str = ""
    changes_files: bool = False


async def run(talk: EditorConversation, blocks: Sequence[Block]) -> Result | None:
    """Do what a prompt says, and return the result if that was a task."""
    prompt = read_prompt(blocks, talk.settings.folder)
    if (slash := slash_command(prompt.text)) is None:
        return await _task(talk, prompt, talk.mode)
    name, argument = slash
    if command := _COMMANDS.get(name):
        if argument and not command.hint:
            raise UsageError(_("/{name} takes nothing after it.").format(name=name))
        if command.changes_files:
            talk.check_writable()
        return await command.run(talk, replace(prompt, text=argument))
    if name not in (skill.name.lower() for skill in talk.session.skills()):
        raise UsageError(_("There is no command or skill /{name}. Type / to list them.").format(name=name))
    return await _task(talk, prompt, talk.mode)


def available(talk: EditorConversation) -> schema.AvailableCommandsUpdate:
    """The commands and skills, for the editor's completion."""
    offered = {
        name: (_(command.about), command.hint and _(command.hint))
        for name, command in _COMMANDS.items()
        if not (command.changes_files and talk.read_only)
    }
    for skill in talk.session.skills():
        if skill.name.lower() not in _COMMANDS:
            offered[skill.name] = (one_line(skill.description, 200), skill.argument_hint or _("[TASK]"))
    return schema.AvailableCommandsUpdate(
        available_commands=[_offer(name, about, hint) for name, (about, hint) in offered.items()]
    )


def _offer(name: str, about: str, hint: str) -> schema.AvailableCommand:
    takes = (
        schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=well_formed(hint)))
        if hint
        else None
    )
    return schema.AvailableCommand(name=name, description=well_formed(about), input=takes)


async def _task(talk: EditorConversation, prompt: EditorPrompt, mode: Mode) -> Result:
    return await talk.follow(
        talk.session.stream(prompt.text, mode=mode, attachment=prompt.attachment, images=prompt.images)
    )


async def _in_mode(mode: Mode, talk: EditorConversation, prompt: EditorPrompt) -> Result | None:
    if prompt.text:
        return await _task(talk, prompt, mode)
    await talk.choose("mode", mode)
    talk.view.say([_("Plain messages now run as /{mode}: {about}.").format(mode=mode, about=_(MODES[mode]))])
    return None


async def _model(talk: EditorConversation, prompt: EditorPrompt) -> None:
    if prompt.text:
        await talk.choose("model", prompt.text)
    gear = talk.session.gear
    message = _("Session model: {model} ({facts})")
    talk.view.say([message.format(model=gear.handle, facts=price_label(gear.model))])


async def _cost(talk: EditorConversation, _prompt: EditorPrompt) -> None:
    if by_model := talk.session.totals("model"):
        talk.view.write(fenced(session_cost(by_model, talk.session.totals("via"))))
    else:
        talk.view.say([_("This session has made no calls yet.")])


async def _diff(talk: EditorConversation, _prompt: EditorPrompt) -> None:
    if diff := await talk.session.rewinder.diff():
        talk.view.write(fenced(diff, "diff"))
    else:
        talk.view.say([_("No task has changed a file.")])


async def _go_back(name: Literal["undo", "redo"], talk: EditorConversation, prompt: EditorPrompt) -> None:
    skip, rewinder = prompt.text.lower() in ("skip", "--skip"), talk.session.rewinder
    if prompt.text and not skip:
        message = _("Type /{name}, or /{name} skip to leave out files that have changed since.")
        raise UsageError(message.format(name=name))
    async with talk.protected():
        undone = await (rewinder.undo if name == "undo" else rewinder.redo)(skip=skip)
    talk.view.say([undo_text(undone, None if skip else f"/{name} skip")])


async def _retry(talk: EditorConversation, _prompt: EditorPrompt) -> Result:
    return await talk.follow(talk.session.retry(mode=talk.mode))


async def _compact(talk: EditorConversation, prompt: EditorPrompt) -> Result:
    return await talk.follow(talk.session.compact(prompt.text))


_COMMANDS: dict[str, EditorCommand] = {
    **{
        str(mode): EditorCommand(partial(_in_mode, mode), about, N_("[TASK]"), changes_files=mode != "ask")
        for mode, about in MODES.items()
    },
    "model": EditorCommand(_model, N_("Show or choose the session's gear"), "[HANDLE]"),
    "cost": EditorCommand(_cost, N_("Show what this session spent, by model and via")),
    "diff": EditorCommand(_diff, N_("Show what the last task changed")),
    "undo": EditorCommand(
        partial(_go_back, "undo"),
        N_("Restore the files that the last task changed"),
        "[skip]",
        changes_files=True,
    ),
    "redo": EditorCommand(
        partial(_go_back, "redo"), N_("Take back the last undo"), "[skip]", changes_files=True
    ),
    "retry": EditorCommand(
        _retry, N_("Take back the last task, and run it in the top gear"), changes_files=True
    ),
    "compact": EditorCommand(_compact, N_("Summarise the older part of the conversation"), N_("[FOCUS]")),
}
