"""A user's task on the session's own conversation."""

import time
from collections import deque
from collections.abc import Sequence

from gearshift.agent.context import prompt
from gearshift.agent.context.history import History
from gearshift.agent.context.skills import Skill
from gearshift.agent.loop import Loop
from gearshift.agent.model_tool import ModelTool
from gearshift.agent.skill_tool import SkillTool, load_skill
from gearshift.agent.task import Task
from gearshift.agent.team.worker import Job, run_checked, run_job
from gearshift.agent.turns import Turns
from gearshift.errors import StuckError, TaskError, UsageError
from gearshift.events import Replied
from gearshift.i18n import _
from gearshift.messages import Assistant, Usage, User
from gearshift.metering.ledger import day_of
from gearshift.models.handles import learn_tiers
from gearshift.models.listing import price_label
from gearshift.routing.route import Route, Routes
from gearshift.store.entries import Checkpoint, Prefix, Turn
from gearshift.tools.toolbox import Toolbox

_READ_ONLY = "This task is read-only: files cannot be changed."
_WRITABLE = "Tasks are no longer read-only: files can be changed."


class Lead:
    """Sets the session's conversation up for a task, and runs the task on it.

    Each task has a new router, so no override or hint outlives it. Only outages carry over from `last`.
    """

    def __init__(self, task: Task, history: History, last: "Lead | None") -> None:
        base = Route(task.model, "session")
        routes = Routes(base, outages=last.turns.router.routes.outages if last else {})
        shown = last.turns.router.shown if last else base
        self.turns: Turns = Turns(task, history, routes, task.session, lead=True, shown=shown)
        self._task = task
        self._history = history
        tools = task.tools(task.workspace)
        if task.settings.routing.model_tool:
            tools.append(ModelTool(self.turns))
        if task.lists_skills:
            tools.append(SkillTool(task.skills, self.turns))
        self._toolbox = Toolbox(tools, task.workspace, task.emit)

    async def run(self, text: str, skills: Sequence[str], check: str | None, inbox: deque[str]) -> str:
        """Run the task on the loop, and return the answer."""
        chosen = self._skills(skills)
        await self.begin(text)
        for skill in chosen:
            self._history.append(User(await load_skill(skill, self.turns), "skill"))
        return await run_checked(self._task, Loop(self.turns, self._toolbox, inbox), check)

    async def cascade(self, text: str, skills: Sequence[str], check: str) -> str:
        """Give the task to workers from the cheapest tier up. The conversation gets only their report."""
        brief = "\n\n".join(
            [text, *(f"[Skill {skill.name}]\n{skill.body}" for skill in self._skills(skills))]
        )
        await self.begin(text)
        report = await run_job(self._task, None, Job("", self._task.workspace.mask(brief), check))
        self.answer(report.text)
        if isinstance(report.failure, StuckError):
            raise TaskError(str(report.failure))
        if report.failure:
            raise report.failure
        self._task.emit(Replied(report.summary, self._history.tokens, self._task.model.context_window))
        return report.summary

    async def begin(self, text: str) -> None:
        """Bring the prefix up to date, and append the user's message."""
        history, task = self._history, self._task
        if task.settings.routing.model_tool and not history.prefix.routes:
            await learn_tiers(task.registry, task.model)
        history.answer_open_calls()
        old, tools = history.prefix, self._toolbox.specs
        if (old.instructions, old.tools) != (task.instructions, tools):
            routes = prompt.routes(task.registry, task.model) if task.settings.routing.model_tool else ""
            history.append(Checkpoint("prefix", Prefix(task.instructions, routes, tools, task.model.handle)))
        self._tell_changes()
        history.append(User(text))

    def answer(self, text: str) -> None:
        """Record an answer that other models worked out, so that the conversation can go on from it."""
        self._history.append(Turn(Assistant(text), self._task.model.handle, time.time(), Usage()))

    def _tell_changes(self) -> None:
        """Note the day, the session model and the mode, which would cost a cold cache in the prefix."""
        history, model, today = self._history, self._task.model, day_of(time.time())
        if history.told("day") != today:
            history.note(f"Today is {today}.", ("day", today))
        if history.prefix.routes and (history.told("model") or history.prefix.model) != model.handle:
            news = f"The session model is now {model.handle} ({price_label(model)})."
            history.note(news, ("model", model.handle))
        if self._task.workspace.permissions.mode == "ask":
            history.note(_READ_ONLY, ("mode", "read-only"))
        elif history.told("mode") == "read-only":
            history.note(_WRITABLE, ("mode", "writable"))

    def _skills(self, names: Sequence[str]) -> list[Skill]:
        known = self._task.skills
        for name in names:
            if name.lower() not in known:
                message = _(
                    "There is no skill {name}. Found: {names}. Put one in .agents/skills/NAME/SKILL.md."
                )
                raise UsageError(message.format(name=name, names=", ".join(known) or "-"))
        return [known[name.lower()] for name in names]
