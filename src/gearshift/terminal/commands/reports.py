"""The commands that only show something."""

import asyncio

from gearshift.agent.skills.skill import Skill
from gearshift.display.commands import session_cost
from gearshift.display.config import config_text
from gearshift.display.gears import gears_text
from gearshift.display.mcp import mcp_text
from gearshift.i18n import _
from gearshift.models.overview import gear_overview
from gearshift.terminal.conversation import Conversation
from gearshift.terminal.menu import BUNDLED_SKILLS, COMMANDS, KEYS, is_command
from gearshift.text import one_line


async def show_cost(talk: Conversation, _argument: str) -> None:
    """`/cost`."""
    if by_model := talk.session.totals("model"):
        talk.transcript.verbatim(session_cost(by_model, talk.session.totals("via")))
    else:
        talk.transcript.say(_("This session has made no calls yet."), "quiet")


async def show_config(talk: Conversation, section: str) -> None:
    """`/config [SECTION]`."""
    talk.transcript.verbatim(await asyncio.to_thread(config_text, talk.settings, section or None))
    talk.transcript.gap()
    file = talk.settings.paths.config_file
    talk.transcript.say(_("Your settings file: {path}").format(path=file), "quiet")


async def show_gears(talk: Conversation, _argument: str) -> None:
    """`/gears`."""
    overview = await gear_overview(talk.runtime.registry)
    talk.transcript.say(gears_text(overview, talk.settings))
    for problem in overview.problems:
        talk.transcript.say(problem, "warning")


async def open_dashboard(talk: Conversation, _argument: str) -> None:
    """`/dash`."""
    dashboard = await talk.dashboard()
    dashboard.open_browser(talk.settings.env)
    talk.transcript.verbatim(dashboard.url)
    talk.transcript.say(_("The dashboard is at this link until you leave. Keep the link private."), "quiet")


async def show_skills(talk: Conversation, _argument: str) -> None:
    """`/skills`."""
    talk.transcript.columns(map(_skill_row, (await talk.find_skills()).values()))
    talk.transcript.say(_("To add one, write .agents/skills/NAME/SKILL.md."), "quiet")


def _skill_row(skill: Skill) -> tuple[str, str]:
    hint = f" (model: {skill.model})" if skill.model else ""
    is_shadowed = is_command(skill.name)
    return f"/skill:{skill.name}" if is_shadowed else f"/{skill.name}", one_line(
        skill.description, 200
    ) + hint


async def show_mcp_servers(talk: Conversation, name: str) -> None:
    """`/mcp [NAME]`."""
    talk.transcript.say(mcp_text(await talk.session.mcp_servers(), name))


async def show_help(talk: Conversation, _argument: str) -> None:
    """`/help`."""
    bundled = {name: talk.ui.skills[name] for name in BUNDLED_SKILLS if name in talk.ui.skills}
    rows = [(command.usage(name), _(command.about)) for name, command in (bundled | COMMANDS).items()]
    if talk.ui.styled:
        rows += [("", ""), *((_(key), _(about)) for key, about in KEYS.items())]
    talk.transcript.columns(rows)
