"""The lead: the agent that holds the session's own conversation."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from gearshift.agent.agent import Agent, AgentKind
from gearshift.agent.context import prompt
from gearshift.agent.context.history import History
from gearshift.agent.hooks.base import Hook
from gearshift.agent.hooks.steering import Steering
from gearshift.agent.skill_tool import gear_for_fork, skill_tools
from gearshift.agent.skills.skill import Skill
from gearshift.agent.task import Task
from gearshift.agent.team.model_tool import ModelTool
from gearshift.events import LEAD
from gearshift.messages import Assistant, Usage, User, Via
from gearshift.metering.totals import day_of
from gearshift.models.handles.tiers import learn_tiers
from gearshift.models.listing import price_label
from gearshift.routing.policies.base import Policy
from gearshift.routing.route import Route
from gearshift.store.entries import Checkpoint, Prefix, Turn
from gearshift.tools.base import Tool
from gearshift.tools.outputs import Output

_READ_ONLY = "This task is read-only: files cannot be changed."
_WRITABLE = "Tasks are no longer read-only: files can be changed."


def new_lead(
    task: Task,
    history: History,
    policy: type[Policy] = Policy,
    *,
    check: str | None = None,
    hooks: Sequence[Hook] = (),
    via: Via = "session",
) -> Agent:
    """The lead for one task. It has a new router, so no override, hint or shift outlives the task."""

    def own_tools(agent: Agent) -> list[Tool[Any]]:
        routing = [ModelTool(agent)] if task.settings.routing.model_tool else []
        return [*routing, *skill_tools(agent, partial(_fork, agent))]

    def own_hooks(agent: Agent) -> list[Hook]:
        own = [Steering(task.inbox), *hooks]
        if check:
            from gearshift.agent.hooks.check import Check

            hook = Check(check, agent.context, agent.emit, agent.is_cheaper)
            task.tell_check = hook.before_edits
            own.append(hook)
        return own

    kind = AgentKind(name=LEAD, policy=policy, tools=own_tools, hooks=own_hooks)
    task.announcer.begin_task(Route(task.gear, "session"))
    return Agent(task, kind, Route(task.gear, via), history)


async def update_prefix(lead: Agent) -> None:
    """Bring the instructions and the tools that the model is sent up to date."""
    history, task, model = lead.history, lead.task, lead.task.gear.model
    routes_itself = task.settings.routing.model_tool
    if routes_itself and not history.prefix.routes:
        await learn_tiers(task.registry, model)
    history.answer_open_calls()
    instructions, tools = task.equipment.instructions, lead.toolbox.specs
    if (history.prefix.instructions, history.prefix.tools) != (instructions, tools):
        routes = prompt.routes(task.registry, task.gear) if routes_itself else ""
        history.append(Checkpoint("prefix", Prefix(instructions, routes, tools, model.handle)))


def begin(lead: Agent, message: User) -> None:
    """Append the user's message, after what has changed since the last one."""
    _tell_changes(lead)
    lead.history.append(message)


def record_answer(lead: Agent, text: str) -> None:
    """Record an answer that other models worked out, so that the conversation can go on from it."""
    gear = lead.task.gear
    lead.history.append(Turn(Assistant(text), gear.model.handle, time.time(), Usage(), gear.effort))


async def _fork(lead: Agent, skill: Skill) -> Output:
    from gearshift.agent.team.worker import Job, run_job

    brief = User(f"/{skill.name} {skill.arguments}".strip())
    job = Job(brief, [await gear_for_fork(skill, lead)], read_only=skill.read_only, skills=[skill])
    report = await run_job(lead.task, job)
    return Output(report.text, is_error=report.failure is not None, limit=None)


def _tell_changes(lead: Agent) -> None:
    """Note the day, the session's model and the mode. In the prefix, each change would cost a cold cache."""
    history, model, today = lead.history, lead.task.gear.model, day_of(time.time())
    if history.told("day") != today:
        history.note(f"Today is {today}.", ("day", today))
    if history.prefix.routes and (history.told("model") or history.prefix.model) != model.handle:
        news = f"The session model is now {model.handle} ({price_label(model)})."
        history.note(news, ("model", model.handle))
    if lead.context.permissions.mode == "ask":
        history.note(_READ_ONLY, ("mode", "read-only"))
    elif history.told("mode") == "read-only":
        history.note(_WRITABLE, ("mode", "writable"))
