"""The cascade: the user's own task as a worker's job, from a cheap gear up, where a check can judge it."""

from collections.abc import Sequence

from msgspec.structs import replace

from gearshift.agent.agent import Agent
from gearshift.agent.hooks.check import NOT_RUNNABLE, run_check
from gearshift.agent.skills.skill import Skill
from gearshift.agent.team.worker import Job, gears_from
from gearshift.events import Notice
from gearshift.i18n import _
from gearshift.messages import User
from gearshift.routing.ranking import is_below


async def cascade_job(lead: Agent, message: User, check: str, skills: Sequence[Skill]) -> Job | None:
    """Run the check first. If it fails it describes the task, and this gives the job for the cheap gear.

    A check that passes or cannot run could not tell a right patch from a wrong one, so there is no job.
    """
    code, output = await run_check(check, lead.context, lead.emit)
    if code in (0, None, *NOT_RUNNABLE):  # None is a check that ran out of time
        problem = _("The check passes already") if code == 0 else _("The check could not run")
        notice = _("{problem}, so it cannot judge a cheaper gear's work. The task starts on {gear}.")
        lead.emit(Notice(notice.format(problem=problem, gear=lead.session.handle), "warning"))
        return None
    cheap = None if "fast-cheap" in lead.task.settings.tiers else await lead.role("cheap")
    gears = await gears_from(lead.task, cheap if cheap and is_below(cheap, lead.session) else None)
    if message.images:
        gears = [gear for gear in gears[:-1] if "vision" in gear.model.capabilities] + gears[-1:]
    while len(gears) > 1 and not await lead.permitted(gears[0]):
        del gears[0]
    brief = replace(message, text=f"{message.text}\n\nThe check now fails:\n{output}")
    return Job(brief, gears, check, skills=skills)
