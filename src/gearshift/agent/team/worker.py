"""A worker: a job in a fresh context, gated by a check, that climbs to a stronger gear when it fails."""

from collections.abc import Sequence
from decimal import Decimal
from typing import cast

from msgspec import Struct

from gearshift.agent import loop
from gearshift.agent.agent import Agent, AgentKind
from gearshift.agent.changes import changes_since, listed
from gearshift.agent.context.history import History
from gearshift.agent.hooks.base import Hook
from gearshift.agent.hooks.check import Check, CheckError
from gearshift.agent.skill_tool import load_skill, skill_tools
from gearshift.agent.skills.skill import Skill
from gearshift.agent.task import Task
from gearshift.errors import HandleError, PolicyError, RefusedError
from gearshift.events import Notice
from gearshift.i18n import _
from gearshift.messages import ToolCall, User
from gearshift.models.gear import Gear
from gearshift.routing.policies.base import Situation
from gearshift.routing.policies.ladder import Ladder
from gearshift.routing.ranking import is_below
from gearshift.routing.route import Route
from gearshift.settings.schema import TIERS
from gearshift.store.entries import Checkpoint, Prefix
from gearshift.text import dollars
from gearshift.tools.outputs import Output

_SUMMARY_TOKENS = 1500


class Job(Struct, frozen=True):
    """What a worker is given. `gears` are those that it may use, in order, from the one that it starts in."""

    brief: User
    gears: Sequence[Gear]
    check: str | None = None
    read_only: bool = False
    skills: Sequence[Skill] = ()


class Report(Struct, frozen=True):
    """How a job ended. `text` is all that the lead is told, and `failure` is what stopped the worker."""

    text: str
    summary: str
    diff: str
    failure: Exception | None


class _UnderTaskCheck(Hook):
    """Tells the task's own check which gear is at work, whether or not the worker has a check too."""

    def __init__(self, worker: Agent) -> None:
        self._worker = worker

    async def before_tool(self, call: ToolCall) -> str | None:
        await self._worker.task.before_edits(self._worker.serving)
        return None


async def run_job(task: Task, job: Job) -> Report:
    """Set a worker to a job, and report what it did and cost."""
    worker, ladder = await _new_worker(task, job)
    failure: Exception | None = None
    try:
        summary = await loop.run(worker)
    except PolicyError:
        raise
    except (*loop.SETBACKS, RefusedError) as error:
        summary, failure = error.answer if isinstance(error, CheckError) else "", error

    keep = task.context.outputs.keep
    changes = [] if job.read_only else await changes_since(worker.context, worker.since)
    diff = "".join(change.diff for change in changes)
    gears = _(" then ").join(gear.handle for gear in (job.gears[0], *(route.gear for route in ladder.climbs)))
    verdict = _("Worker {models}: not done, {cost}.") if failure else _("Worker {models}: done, {cost}.")
    lines = [verdict.format(models=gears, cost=_cost(worker))]
    lines += [route.reason for route in ladder.climbs if route.cause == "weakened tests"]
    if summary:
        is_long = len(summary) > _SUMMARY_TOKENS
        lines.append(keep(Output(summary, limit=_SUMMARY_TOKENS))[0] if is_long else summary)
    if not job.read_only:
        lines.append(_("Changed: {files}").format(files=listed(changes)))
    if diff:
        lines.append(f"Diff: output:{keep(Output(diff))[1]}")
    if failure:
        lines.append(failure.detail if isinstance(failure, CheckError) else str(failure))
    elif job.check:
        lines.append(_("The check `{command}` passed.").format(command=job.check))
    return Report("\n".join(lines), summary, diff, failure)


async def gears_from(task: Task, first: Gear | None, asked_as: str = "") -> list[Gear]:
    """The gears of a job that starts in `first`, or else at the bottom, and may climb to the session's.

    Tiers that the user has set are the rungs in between. Without those there is one step, since a third rung
    gained nothing in published runs.
    """
    session, gears = task.gear, [first] if first else []
    if task.settings.tiers:
        top = TIERS.index(session.model.tier) if session.model.tier in TIERS else len(TIERS) - 1
        tier = asked_as.lower() if asked_as.lower() in TIERS else first.model.tier if first else None
        start = next((n + 1 for n, name in enumerate(TIERS) if name == tier), 0)
        for name in (name for name in TIERS[start:top] if name in task.settings.tiers):
            try:
                gear = await task.resolve(name)
            except HandleError as error:
                notice = _("Skipped the {tier} tier: {cause}")
                task.emit(Notice(notice.format(tier=name, cause=error), "warning"))
                continue
            if is_below(gear, session) and all(gear.handle != other.handle for other in gears):
                gears.append(gear)
    return gears if first and not is_below(first, session) else [*gears, session]


async def _new_worker(task: Task, job: Job) -> tuple[Agent, Ladder]:
    """A worker has every tool but `model`, which is what keeps workers one level deep."""
    since = None if job.read_only else await task.context.worktree.snapshots.mark()

    def policy(situation: Situation) -> Ladder:
        return Ladder(situation, job.gears[1:], recalled=lambda: bool(task.inbox))

    def checks(agent: Agent) -> list[Hook]:
        own = [Check(job.check, agent.context, agent.emit, agent.is_cheaper)] if job.check else []
        return [*own] if job.read_only else [*own, _UnderTaskCheck(agent)]

    kind = AgentKind(name="worker", policy=policy, tools=skill_tools, hooks=checks, read_only=job.read_only)
    worker = Agent(task, kind, Route(job.gears[0], "task"), History(), since)
    history = worker.history
    history.append(Checkpoint("prefix", Prefix(task.equipment.instructions, tools=worker.toolbox.specs)))
    terms = [f"When you finish, `{job.check}` must pass."] if job.check else []
    terms += ["You cannot change files. Report what you find."] if job.read_only else []
    history.append(User("\n\n".join([job.brief.text, *terms]), images=job.brief.images))
    for skill in job.skills:
        history.append(User(await load_skill(skill, worker), "skill"))
    return worker, cast(Ladder, worker.policy)


def _cost(worker: Agent) -> str:
    costs = [call.cost_usd for call in worker.task.gateway.calls if call.agent == worker.id]
    known = [cost for cost in costs if cost is not None]
    return dollars(sum(known, Decimal(0)) if len(known) == len(costs) else None)
