"""Loads a skill into an agent's conversation, and applies its hints."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from gearshift.agent.agent import Agent
from gearshift.agent.context.skills import Skill
from gearshift.errors import HandleError, ToolError
from gearshift.events import LEAD, Notice
from gearshift.i18n import _
from gearshift.messages import Effort, Json
from gearshift.models.gear import EFFORTS
from gearshift.text import count, well_formed
from gearshift.tools.arguments import Args
from gearshift.tools.base import BuiltinTool, Effect, Tool
from gearshift.tools.outputs import Output


class _Args(Args, frozen=True, forbid_unknown_fields=False):
    name: str


class SkillTool(BuiltinTool[_Args]):
    """Gives the model a skill's body."""

    name = "skill"
    description = "Load a listed skill's instructions before doing the work it covers."
    arguments = _Args

    def __init__(self, agent: Agent, skills: dict[str, Skill]) -> None:
        super().__init__(agent.context)
        self._agent = agent
        self._skills = skills

    def effect(self, args: Json) -> Effect:
        return "route"

    def summary(self, args: Json) -> str:
        return str(args.get("name", ""))

    async def run(self, args: _Args) -> Output:
        if not (skill := self._skills.get(args.name.lower().lstrip("/"))):
            raise ToolError(f"There is no skill {args.name!r}. The skills are: {', '.join(self._skills)}.")
        return Output(await load_skill(skill, self._agent), limit=None)


def skill_tools(agent: Agent) -> list[Tool[Any]]:
    """The `skill` tool, if the prompt lists any skill."""
    listed = {name: skill for name, skill in agent.task.equipment.skills.items() if skill.listed}
    return [SkillTool(agent, listed)] if listed else []


async def load_skill(skill: Skill, agent: Agent) -> str:
    """The text that the model gets for a skill, however the skill was called.

    Its hints apply for the rest of the task, but only to the lead: a worker keeps its gear.
    """
    text = well_formed(f"[Skill {skill.name}, from {skill.path.parent}]\n{skill.body}")
    if agent.id == LEAD:
        with _ignorable(skill, "model", agent):
            await _hint_model(skill, agent, len(text))
        with _ignorable(skill, "effort", agent):
            _hint_effort(skill, agent)
    return agent.task.mask(text)


@contextmanager
def _ignorable(skill: Skill, field: str, agent: Agent) -> Iterator[None]:
    """A hint that cannot be followed is a warning, and the skill loads all the same."""
    try:
        yield
    except HandleError as error:
        warning = _("The skill {name}'s {field} hint is ignored: {cause}")
        agent.emit(Notice(warning.format(name=skill.name, field=field, cause=error), "warning"))


async def _hint_model(skill: Skill, agent: Agent, chars: int) -> None:
    if not skill.model:
        return
    history, gear = agent.history, await agent.task.resolve(skill.model, agent.router.route.model)
    model = gear.model
    if not history.fits(model, more=chars):
        message = _("{tokens} tokens do not fit the {window} window of {model}.")
        tokens, window = history.tokens + history.to_tokens(chars), model.context_window or 0
        raise HandleError(message.format(model=model.handle, tokens=count(tokens), window=count(window)))
    try:
        await agent.task.permit(model)
    except ToolError:  # whose words are for the model
        raise HandleError(_("{model} is not permitted.").format(model=model.handle)) from None
    agent.router.hint(gear, skill.name)


def _hint_effort(skill: Skill, agent: Agent) -> None:
    if skill.effort:
        if skill.effort.lower() not in EFFORTS:
            raise HandleError(_("use one of {choices}.").format(choices=", ".join(EFFORTS)))
        agent.router.hint_effort(cast(Effort, skill.effort.lower()))
