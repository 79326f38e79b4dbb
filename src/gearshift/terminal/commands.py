"""What a message does: a task, a `!command`, a slash command or a skill."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial

from msgspec.structs import replace
from rich.text import Text

from gearshift.agent.context.skills import Skill
from gearshift.display.commands import session_cost
from gearshift.display.config import config_text
from gearshift.display.tables import moment, table, total_cost
from gearshift.display.undone import undo_text
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.metering.ledgers.reports import LocalReports
from gearshift.metering.totals import Scope
from gearshift.store.database import Store
from gearshift.store.sessions import list_sessions
from gearshift.terminal.conversation import Conversation
from gearshift.terminal.menu import COMMANDS, KEYS, full_name, shell_command, split_command
from gearshift.terminal.models import choose_model, choose_provider
from gearshift.terminal.ui import Option, Signal
from gearshift.text import one_line
from gearshift.workspace.permissions.permissions import Mode

_SHELL_ROWS = 40
_RESUMABLE = 200


async def run(talk: Conversation, line: str) -> None:
    """Do what a message says. A `!` runs a command only when somebody typed it."""
    if (command := shell_command(line)) is not None and talk.ui.attended:
        await _shell(talk, command)
    elif slash := split_command(line):
        name, argument = full_name(slash[0], talk.ui.skills), slash[1]
        if name not in COMMANDS:
            await _task(talk, argument or f"Use the {name} skill.", talk.mode, name)
        elif argument and not COMMANDS[name].argument:
            raise UsageError(_("/{name} takes nothing after it.").format(name=name))
        else:
            await _HANDLERS[name](talk, argument)
    else:
        await _task(talk, line, talk.mode)


async def _task(talk: Conversation, text: str, mode: Mode, *skills: str) -> None:
    talk.ui.footer = replace(talk.ui.footer, mode=mode)
    await talk.follow(talk.session.stream(text, mode=mode, skills=skills))


async def _shell(talk: Conversation, command: str) -> None:
    if not command:
        raise UsageError(_("Put a command after the !, as in: !git status"))
    output = await talk.session.shell(command)
    style = "red" if output.is_error else ""
    talk.transcript.output(Text(f"$ {command}"), output.text, _SHELL_ROWS, style, indent="")


async def _in_mode(mode: Mode, talk: Conversation, task: str) -> None:
    if talk.launch.read_only and mode != "ask":
        raise UsageError(_("Gearshift was started with --read-only. Start it without that to change files."))
    if task:
        await _task(talk, task, mode)
    else:
        talk.mode = mode
        message = _("Plain messages now run as /{mode}: {about}.")
        talk.transcript.say(message.format(mode=mode, about=_(COMMANDS[mode].about)), "quiet")


async def _moa(talk: Conversation, argument: str) -> None:
    members, words = [], argument.split(maxsplit=2)
    while len(words) > 1 and words[0] in ("--model", "-m"):
        members.append(words[1])
        argument = "".join(words[2:])
        words = argument.split(maxsplit=2)
    if not argument:
        raise UsageError(_("Give the panel a prompt: /moa [--model HANDLE]... PROMPT"))
    await talk.follow(talk.session.panel(argument, members))


async def _cost(talk: Conversation, _argument: str) -> None:
    by_model = talk.session.totals("model")
    if not by_model:
        talk.transcript.say(_("This session has made no calls yet."), "quiet")
        return
    talk.transcript.verbatim(session_cost(by_model, talk.session.totals("via")))


async def _config(talk: Conversation, section: str) -> None:
    talk.transcript.verbatim(config_text(talk.settings, section or None))
    talk.transcript.gap()
    file = talk.settings.paths.config_file
    talk.transcript.say(_("Your settings file: {path}").format(path=file), "quiet")


async def _dash(talk: Conversation, _argument: str) -> None:
    dashboard = await talk.dashboard()
    dashboard.open_browser(talk.settings.env)
    talk.transcript.verbatim(dashboard.url)
    talk.transcript.say(_("The dashboard is at this link until you leave. Keep the link private."), "quiet")


async def _skills(talk: Conversation, _argument: str) -> None:
    if skills := talk.session.skills():
        talk.transcript.columns(map(_skill_row, skills))
    else:
        talk.transcript.say(_("There are no skills. Put one in .agents/skills/NAME/SKILL.md."), "quiet")


def _skill_row(skill: Skill) -> tuple[str, str]:
    hint = f" (model: {skill.model})" if skill.model else ""
    return f"/{skill.name}", one_line(skill.description, 200) + hint


async def _diff(talk: Conversation, _argument: str) -> None:
    if diff := talk.session.diff():
        talk.transcript.diff(diff)
    else:
        talk.transcript.say(_("No task has changed a file."), "quiet")


async def _undo(talk: Conversation, argument: str) -> None:
    skip = argument.lower() in ("skip", "--skip")
    if argument and not skip:
        raise UsageError(_("Type /undo, or /undo skip to give up on files that have changed since."))
    talk.transcript.say(undo_text(talk.session.undo(skip=skip), None if skip else "/undo skip"))


async def _compact(talk: Conversation, _argument: str) -> None:
    await talk.follow(talk.session.compact())


async def _resume(talk: Conversation, session: str) -> None:
    if not session:
        picked = await talk.ui.pick(_("Resume"), _earlier_sessions(talk), saves=False)
        session = picked.value if picked else ""
    if session and talk.session.id.startswith(session.lower()):
        raise UsageError(_("That session is the one that is open."))
    if session:
        await talk.open(None, session)


async def _earlier_sessions(talk: Conversation) -> list[Option]:
    with closing(Store(talk.settings.paths.data)) as store:
        found = list_sessions(store, talk.settings.folder, _RESUMABLE, conversations=True)
        found = [info for info in found if info.id != talk.session.id]
        costs = [total_cost(LocalReports(store).total(Scope(info.id))) for info in found]
    if not found:
        raise UsageError(_("There is no earlier session in this folder."))
    cells = [(moment(i.updated), c, one_line(i.title, 36), i.id) for i, c in zip(found, costs, strict=True)]
    return [Option(i.id, row) for i, row in zip(found, table(cells, range(1, 2)).split("\n"), strict=True)]


async def _new(talk: Conversation, _argument: str) -> None:
    talk.settings = talk.launch.reload()
    await talk.open(talk.launch.model, False)
    talk.transcript.say(_("A new session, on {model}.").format(model=talk.session.model.handle), "quiet")


async def _help(talk: Conversation, _argument: str) -> None:
    rows = [(command.usage(name), _(command.about)) for name, command in COMMANDS.items()]
    if talk.ui.styled:
        rows += [("", ""), *((_(key), _(about)) for key, about in KEYS.items())]
    talk.transcript.columns(rows)


async def _exit(talk: Conversation, _argument: str) -> None:
    talk.ui.inputs.put_nowait(Signal.LEAVE)


_HANDLERS: dict[str, Callable[[Conversation, str], Awaitable[None]]] = {
    "coder": partial(_in_mode, "coder"),
    "agent": partial(_in_mode, "agent"),
    "ask": partial(_in_mode, "ask"),
    "model": choose_model,
    "switch": choose_provider,
    "moa": _moa,
    "cost": _cost,
    "config": _config,
    "dash": _dash,
    "skills": _skills,
    "diff": _diff,
    "undo": _undo,
    "compact": _compact,
    "resume": _resume,
    "new": _new,
    "help": _help,
    "exit": _exit,
}
