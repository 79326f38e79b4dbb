"""Loads a skill into a task, and applies its hints."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast, get_args

from msgspec import Struct

from gearshift.agent.context.skills import Skill
from gearshift.agent.turns import Turns
from gearshift.errors import HandleError, ToolError
from gearshift.events import Notice
from gearshift.i18n import _
from gearshift.messages import Effort, Json, ToolSpec
from gearshift.models.handles import resolve
from gearshift.text import count, well_formed
from gearshift.tools.base import Effect, Output, Tool, parse_args, schema


class _Args(Struct):
    name: str


class SkillTool(Tool):
    """Gives the model a skill's body. Hints apply only to the lead: a worker keeps its model."""

    spec = ToolSpec(
        "skill",
        "Load a listed skill's instructions before doing the work it covers.",
        schema("name", name="string"),
    )

    def __init__(self, skills: dict[str, Skill], turns: Turns) -> None:
        self._skills = {name: skill for name, skill in skills.items() if skill.listed}
        self._turns = turns

    def effect(self, args: Json) -> Effect:
        return "route"

    def summary(self, args: Json) -> str:
        return str(args.get("name", ""))

    async def run(self, args: Json) -> Output:
        name = parse_args(args, _Args).name
        if not (skill := self._skills.get(name.lower().lstrip("/"))):
            raise ToolError(f"There is no skill {name!r}. The skills are: {', '.join(self._skills)}.")
        return Output(await load_skill(skill, self._turns), limit=None)


async def load_skill(skill: Skill, turns: Turns) -> str:
    """Apply a skill's hints for the rest of the task, and return the text that the model gets."""
    text = well_formed(f"[Skill {skill.name}, from {skill.path.parent}]\n{skill.body}")
    if turns.lead:
        with _ignorable(skill, "model", turns):
            await _hint_model(skill, turns, len(text))
        with _ignorable(skill, "effort", turns):
            _hint_effort(skill, turns)
    return turns.task.workspace.mask(text)


@contextmanager
def _ignorable(skill: Skill, field: str, turns: Turns) -> Iterator[None]:
    """A hint that cannot be followed is a warning, and the skill loads all the same."""
    try:
        yield
    except HandleError as error:
        warning = _("The skill {name}'s {field} hint is ignored: {cause}")
        turns.task.emit(Notice(warning.format(name=skill.name, field=field, cause=error), "warning"))


async def _hint_model(skill: Skill, turns: Turns, chars: int) -> None:
    if skill.model:
        task, history = turns.task, turns.history
        model = await resolve(task.registry, skill.model, task.model, turns.router.route.model)
        if not history.fits(model, more=chars):
            message = _("{tokens} tokens do not fit the {window} window of {model}.")
            sizes = {
                "tokens": count(history.tokens + history.to_tokens(chars)),
                "window": count(model.context_window or 0),
            }
            raise HandleError(message.format(model=model.handle, **sizes))
        try:
            await task.permit(model)
        except ToolError:  # whose words are for the model
            raise HandleError(_("{model} is not permitted.").format(model=model.handle)) from None
        turns.router.hint(model, skill.name)


def _hint_effort(skill: Skill, turns: Turns) -> None:
    if skill.effort:
        if skill.effort.lower() not in get_args(Effort):
            raise HandleError(_("use one of {choices}.").format(choices=", ".join(get_args(Effort))))
        turns.router.effort = cast(Effort, skill.effort.lower())
