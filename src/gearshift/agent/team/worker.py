"""`task` and the cascade: a job in a fresh context, gated by a check, that moves up a tier when it fails."""

from collections.abc import AsyncIterator
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct

from gearshift.agent.context.history import History
from gearshift.agent.loop import Loop
from gearshift.agent.skill_tool import SkillTool
from gearshift.agent.task import Task
from gearshift.agent.turns import Turns
from gearshift.catalog.model import Model
from gearshift.errors import (
    HandleError,
    PolicyError,
    ProviderError,
    RefusedError,
    StuckError,
    TaskError,
    ToolError,
)
from gearshift.events import Notice, ToolFinished, ToolStarted
from gearshift.i18n import _
from gearshift.messages import User
from gearshift.models.handles import tier_model
from gearshift.routing.route import Route, Routes
from gearshift.settings.schema import TIERS
from gearshift.store.entries import Checkpoint, Prefix
from gearshift.text import dollars
from gearshift.tools.base import Args, Output
from gearshift.tools.keep import keep
from gearshift.tools.toolbox import Toolbox
from gearshift.workspace.diff import Change

CHECK_SECONDS = 600
_SUMMARY_CHARS = 3000
_LISTED_FILES = 50


class Job(Args, frozen=True):
    """The arguments of `task`."""

    model: str
    prompt: Annotated[str, Meta(min_length=1)]
    check: str | None = None


class Report(Struct, frozen=True):
    """How a job ended. `text` is all that the lead is told; `failure` is what stopped the last worker."""

    text: str
    summary: str
    diff: str
    failure: Exception | None

    @property
    def done(self) -> bool:
        """Whether the last worker finished and any check passed."""
        return self.failure is None


class CheckError(TaskError):
    """The check still fails after the model's second try."""

    def __init__(self, command: str, output: str, answer: str) -> None:
        super().__init__(_("The check `{command}` did not pass.").format(command=command))
        self.command, self.output, self.answer = command, output, answer


async def run_checked(task: Task, loop: Loop, check: str | None) -> str:
    """Run a loop to its answer. If the check then fails, the model sees why and tries once more."""
    answer = await loop.run()
    if check and (output := await _failure(task, check)) is not None:
        loop.history.note(f"The check `{check}` failed. Fix the cause, not the check.\n{output}")
        answer = await loop.run()
        if (output := await _failure(task, check)) is not None:
            raise CheckError(check, output, answer)
    return answer


async def run_job(task: Task, first: Model | None, job: Job) -> Report:
    """Give a job to a worker, then to stronger ones while it fails. With no `first`, start at the bottom."""
    watch, earlier_calls = await task.workspace.watch(), len(task.gateway.calls)
    tried: list[str] = []
    summary = ""
    failure: Exception | None = None
    async for model in _ladder(task, first, job.model):
        brief = job.prompt + (f"\n\nWhen you finish, `{job.check}` must pass." if job.check else "")
        if failure:
            notice = _("{cause} The job moves up to {model}.")
            task.emit(Notice(notice.format(cause=failure, model=model.handle)))
            brief += _handover(task, failure, await watch.changes())
        tried.append(model.handle)
        try:
            summary, failure = await run_checked(task, _worker(task, model, brief), job.check), None
        except PolicyError:
            raise
        except (TaskError, StuckError, ProviderError, RefusedError) as error:
            summary, failure = error.answer if isinstance(error, CheckError) else "", error
        if failure is None or isinstance(failure, RefusedError):
            break

    changes, calls = await watch.changes(), task.gateway.calls[earlier_calls:]
    costs = [call.cost_usd for call in calls if call.cost_usd is not None]
    cost = dollars(sum(costs, Decimal(0)) if len(costs) == len(calls) else None)
    diff = task.workspace.mask("".join(change.diff for change in changes))
    verdict = _("Worker {models}: not done, {cost}.") if failure else _("Worker {models}: done, {cost}.")
    lines = [
        verdict.format(models=_(" then ").join(tried), cost=cost),
        summary[:_SUMMARY_CHARS],
    ]
    lines.append(_("Changed: {files}").format(files=_listed(changes)))
    if diff:
        lines.append(f"Diff: output:{keep(task.workspace, Output(diff))[1]}")
    if failure:
        lines.append(_what_failed(failure))
    elif job.check:
        lines.append(_("The check `{command}` passed.").format(command=job.check))
    return Report("\n".join(filter(None, lines)), summary, diff, failure)


def _worker(task: Task, model: Model, brief: str) -> Loop:
    """A loop in a fresh context, with every tool but `model`. That is what keeps workers one level deep."""
    history, workspace = History(), task.workspace.fork()
    turns = Turns(task, history, Routes(Route(model, "task")), f"{task.session}-task")
    tools = task.tools(workspace)
    if task.lists_skills:
        tools.append(SkillTool(task.skills, turns))
    toolbox = Toolbox(tools, workspace, task.emit, by=model.handle)
    history.append(Checkpoint("prefix", Prefix(task.instructions, tools=toolbox.specs)))
    history.append(User(brief))
    return Loop(turns, toolbox)


async def _ladder(task: Task, first: Model | None, asked_as: str) -> AsyncIterator[Model]:
    """The first model, each tier between it and the session model, and then the session model."""
    session, seen = task.model, set[str]()
    top = TIERS.index(session.tier) if session.tier in TIERS else len(TIERS) - 1
    start = 0
    if first:
        seen.add(first.handle)
        yield first
        tier = asked_as.lower() if asked_as.lower() in TIERS else first.tier
        start = next((n + 1 for n, name in enumerate(TIERS) if name == tier), 0)
    for tier in TIERS[start:top]:
        try:
            model = await tier_model(task.registry, tier, session)
            if model and model.handle not in (*seen, session.handle):
                await task.permit(model)
                seen.add(model.handle)
                yield model
        except (HandleError, ToolError) as error:
            task.emit(Notice(_("Skipped the {tier} tier: {cause}").format(tier=tier, cause=error), "warning"))
    stronger = first and first.price and session.price and first.price.base.output > session.price.base.output
    if session.handle not in seen and not stronger:
        yield session


def _handover(task: Task, failure: Exception, changes: list[Change]) -> str:
    """What the next worker is told. The transcript is left out: it would cost more, and mislead."""
    edits = keep(task.workspace, Output("".join(change.diff for change in changes)))[0] if changes else ""
    head = f"\n\nAn earlier attempt failed. Its edits are still in place: {_listed(changes)}"
    return "\n".join([head, edits, _what_failed(failure)])


def _what_failed(failure: Exception) -> str:
    if isinstance(failure, CheckError):
        return f"The check `{failure.command}` failed.\n{failure.output}"
    return str(failure)


def _listed(changes: list[Change]) -> str:
    shown = [f"{change.path} +{change.added} -{change.removed}" for change in changes[:_LISTED_FILES]]
    if more := len(changes) - len(shown):
        shown.append(_("and {count} more").format(count=more))
    return ", ".join(shown) or _("no files")


async def _failure(task: Task, check: str) -> str | None:
    """Run a check in full view. Returns what the model should see if it fails."""
    task.emit(ToolStarted("check", "check", check, {"command": check}))
    ran = await task.workspace.run(check, CHECK_SECONDS)
    output, number = keep(task.workspace, Output.of_command(ran))
    task.emit(ToolFinished("check", "check", output, ran.exit_code != 0, output=number))
    return None if ran.exit_code == 0 else output
