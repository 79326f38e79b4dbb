"""Tells what a message is: a task, a `!command`, a slash command or a skill."""

from collections.abc import Awaitable, Callable
from functools import partial

from gearshift.agent.skills.finding import skill_named
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.terminal.commands import models, reports, routing, sessions, tasks, undoing
from gearshift.terminal.commands.plan import offer_plan
from gearshift.terminal.conversation import Conversation
from gearshift.terminal.menu import COMMANDS, full_name, shell_command, split_command

_HANDLERS: dict[str, Callable[[Conversation, str], Awaitable[None]]] = {
    "coder": partial(tasks.in_mode, "coder"),
    "agent": partial(tasks.in_mode, "agent"),
    "ask": partial(tasks.in_mode, "ask"),
    "moa": tasks.ask_panel,
    "retry": tasks.retry,
    "compact": tasks.compact,
    "model": models.choose_model,
    "switch": models.choose_provider,
    "effort": routing.choose_effort,
    "policy": routing.choose_policy,
    "diff": undoing.show_diff,
    "undo": undoing.undo,
    "redo": undoing.redo,
    "rewind": undoing.rewind,
    "gears": reports.show_gears,
    "cost": reports.show_cost,
    "config": reports.show_config,
    "dash": reports.open_dashboard,
    "skills": reports.show_skills,
    "mcp": reports.show_mcp_servers,
    "help": reports.show_help,
    "resume": sessions.resume,
    "new": sessions.start_new,
    "exit": sessions.leave,
}


async def run(talk: Conversation, line: str) -> None:
    """Do what a message says. A `!` runs a command only when somebody typed it."""
    if (command := shell_command(line)) is not None and talk.ui.attended:
        await tasks.run_shell(talk, command)
    elif slash := split_command(line):
        await _run_named(talk, *slash)
    else:
        await tasks.run_task(talk, line, talk.mode)


async def _run_named(talk: Conversation, typed: str, argument: str) -> None:
    skills = {} if typed in COMMANDS else await talk.find_skills()  # one may have just been written
    name = typed if skill_named(skills, typed) else full_name(typed, skills)
    if name not in COMMANDS:
        result = await tasks.run_task(talk, f"/{name} {argument}".rstrip(), talk.mode)
        if name == "plan":
            offer_plan(talk, result)
    elif argument and not COMMANDS[name].argument:
        raise UsageError(_("/{name} takes nothing after it.").format(name=name))
    else:
        await _HANDLERS[name](talk, argument)
