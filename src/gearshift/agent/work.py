"""The kinds of work that a session does as a task. Each takes the task, and returns its answer."""

from collections.abc import Sequence

from msgspec import Struct

from gearshift.agent import loop
from gearshift.agent.agent import Agent
from gearshift.agent.context.compaction import compact
from gearshift.agent.context.history import History
from gearshift.agent.context.skills import Skill
from gearshift.agent.context.user_message import user_message
from gearshift.agent.lead import begin, new_lead, record_answer
from gearshift.agent.skill_tool import load_skill
from gearshift.agent.task import Task
from gearshift.agent.team.cascade import cascade_job
from gearshift.agent.team.delegate import Delegation, delegate
from gearshift.agent.team.panel import ask_panel
from gearshift.agent.team.worker import Job, run_job
from gearshift.errors import StuckError, TaskError, UsageError
from gearshift.events import Notice, Replied
from gearshift.i18n import _
from gearshift.messages import User
from gearshift.tools.toolbox import carry_out


class TaskOptions(Struct, frozen=True, kw_only=True):
    """What the user asked for with a task's message. `Session.stream` says what each means."""

    skills: Sequence[str] = ()
    check: str | None = None
    cascade: bool = False


async def converse(lead: Agent, message: User, options: TaskOptions) -> str:
    """Add the user's message to the conversation, and work on it until there is an answer."""
    skills = _skills(lead.task, options.skills)
    await begin(lead, message)
    if options.cascade and options.check and (job := await cascade_job(lead, message, options.check, skills)):
        return await _as_job(lead, job)
    for skill in skills:
        lead.history.append(User(await load_skill(skill, lead), "skill"))
    return await loop.run(lead)


async def consult_panel(
    task: Task, history: History, prompt: str, attachment: str, models: Sequence[str]
) -> str:
    """Put a prompt to a panel. The conversation gets the prompt and the merged answer."""
    lead, message = new_lead(task, history), await user_message(task, prompt, attachment)
    await begin(lead, message)
    answer = await ask_panel(task, message.text, models)
    record_answer(lead, answer)
    return answer


async def delegate_for_user(task: Task, delegation: Delegation) -> str:
    """Run a delegation on a model that the user picked. The conversation is untouched."""
    gear, permissions = await task.resolve(delegation.model, loop=False), task.context.permissions
    permissions.check_model(gear.model.handle)
    answer = await carry_out(await delegate(task, gear, delegation), permissions)
    if answer.is_error:
        raise TaskError(answer.text)
    return answer.text


async def compact_now(task: Task, history: History, focus: str) -> str:
    """Replace the older part of the conversation with a summary."""
    outcome = await compact(task, history, task.gear.model, focus=task.mask(focus))
    if outcome == "failed":
        raise TaskError(_("No shorter summary came back. The conversation is unchanged."))
    if outcome == "nothing to sum up":
        task.emit(Notice(_("There is nothing to compact yet.")))
    return ""


async def _as_job(lead: Agent, job: Job) -> str:
    """Give the whole task to a worker. The conversation gets only its report."""
    report = await run_job(lead.task, job)
    record_answer(lead, report.text)
    if isinstance(report.failure, StuckError):
        raise TaskError(str(report.failure))
    if report.failure:
        raise report.failure
    lead.emit(Replied(report.summary, lead.history.tokens, lead.session.model.context_window))
    return report.summary


def _skills(task: Task, names: Sequence[str]) -> list[Skill]:
    known = task.equipment.skills
    for name in names:
        if name.lower() not in known:
            message = _("There is no skill {name}. Found: {names}. Put one in .agents/skills/NAME/SKILL.md.")
            raise UsageError(message.format(name=name, names=", ".join(known) or "-"))
    return [known[name.lower()] for name in names]
