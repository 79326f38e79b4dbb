"""Loads a skill into an agent's conversation, and applies its hints."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from msgspec.structs import replace

from gearshift.agent.agent import Agent
from gearshift.agent.context.attached_files import run_unasked
from gearshift.agent.skills.finding import skill_named
from gearshift.agent.skills.skill import Skill
from gearshift.errors import HandleError, ToolError
from gearshift.events import LEAD, Notice
from gearshift.i18n import _
from gearshift.messages import Effort, Json, ToolCall
from gearshift.models.gear import EFFORTS, Gear
from gearshift.text import count, well_formed
from gearshift.tools.arguments import Args
from gearshift.tools.base import BuiltinTool, Effect, Tool
from gearshift.tools.outputs import Output

Fork = Callable[[Skill], Awaitable[Output]]
"""Runs a skill in a fresh context, and gives the report."""


class _Args(Args, frozen=True, forbid_unknown_fields=False):
    name: str
    arguments: str = ""


class SkillTool(BuiltinTool[_Args]):
    """Gives the model a skill's body, or the report of one that runs in a fresh context."""

    name = "skill"
    description = "Load a listed skill's instructions before doing the work it covers."
    arguments = _Args

    def __init__(self, agent: Agent, skills: dict[str, Skill], fork: Fork | None) -> None:
        super().__init__(agent.context)
        self._agent = agent
        self._skills = skills
        self._fork = fork

    def effect(self, args: Json) -> Effect:
        return "route"

    def summary(self, args: Json) -> str:
        return str(args.get("name", ""))

    async def run(self, args: _Args) -> Output:
        if not (skill := skill_named(self._skills, args.name)):
            raise ToolError(f"There is no skill {args.name!r}. The skills are: {', '.join(self._skills)}.")
        skill = replace(skill, arguments=args.arguments)
        if skill.forks and self._fork:
            return await self._fork(skill)
        return Output(await load_skill(skill, self._agent), limit=None)


def skill_tools(agent: Agent, fork: Fork | None = None) -> list[Tool[Any]]:
    """The `skill` tool, if the prompt lists any skill. Without `fork`, every skill is loaded in place."""
    listed = {name: skill for name, skill in agent.task.equipment.skills.items() if skill.listed}
    return [SkillTool(agent, listed, fork)] if listed else []


async def load_skill(skill: Skill, agent: Agent) -> str:
    """The text that the model gets for a skill, however the skill was called.

    Its hints apply for the rest of the task, but only to the lead: a worker keeps its gear.
    """
    heading = (
        f"Command /{skill.name}" if skill.is_command else f"Skill {skill.name}, from {skill.path.parent}"
    )
    text = well_formed(f"[{heading}]\n{await _body(skill, agent)}")
    if agent.id == LEAD:
        if gear := await _hinted_gear(skill, agent, len(text)):
            agent.router.hint(gear, skill.name)
        if effort := _hinted_effort(skill, agent):
            agent.router.hint_effort(effort)
    return agent.task.mask(text)


async def gear_for_fork(skill: Skill, lead: Agent) -> Gear:
    """The gear of a skill that runs in a fresh context: that of its hints, or else the session's."""
    gear = await _hinted_gear(skill, lead, None) or lead.session
    return replace(gear, effort=_hinted_effort(skill, lead) or gear.effort)


async def _body(skill: Skill, agent: Agent) -> str:
    """The body with its arguments, and the output of each inline command, which is run as a `shell` call."""
    from gearshift.agent.skills.arguments import filled

    texts = []
    for number, part in enumerate(filled(skill)):
        if part.is_command:
            call = ToolCall(f"{skill.name}-{number}", "shell", {"command": part.text})
            texts.append(f"`{part.text}` gave:\n{(await run_unasked(agent.toolbox, call)).text}\n")
        else:
            texts.append(part.text)
    return "".join(texts)


@contextmanager
def _ignorable(skill: Skill, field: str, agent: Agent) -> Iterator[None]:
    """A hint that cannot be followed is a warning, and the skill loads all the same."""
    try:
        yield
    except HandleError as error:
        warning = _("The skill {name}'s {field} hint is ignored: {cause}")
        agent.emit(Notice(warning.format(name=skill.name, field=field, cause=error), "warning"))


async def _hinted_gear(skill: Skill, agent: Agent, chars: int | None) -> Gear | None:
    """`chars` is what the skill adds to the conversation, or None if its model will not be sent that."""
    if not skill.model:
        return None
    with _ignorable(skill, "model", agent):
        history, gear = agent.history, await agent.task.resolve(skill.model, agent.router.route.model)
        model = gear.model
        if chars is not None and not history.fits(model, more=chars):
            message = _("{tokens} tokens do not fit the {window} window of {model}.")
            tokens, window = history.tokens + history.to_tokens(chars), model.context_window or 0
            raise HandleError(message.format(model=model.handle, tokens=count(tokens), window=count(window)))
        try:
            await agent.task.permit(model)
        except ToolError:  # whose words are for the model
            raise HandleError(_("{model} is not permitted.").format(model=model.handle)) from None
        return gear
    return None


def _hinted_effort(skill: Skill, agent: Agent) -> Effort | None:
    if not skill.effort:
        return None
    with _ignorable(skill, "effort", agent):
        if skill.effort.lower() not in EFFORTS:
            raise HandleError(_("use one of {choices}.").format(choices=", ".join(EFFORTS)))
        return cast(Effort, skill.effort.lower())
    return None
