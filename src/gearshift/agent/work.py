"""The kinds of work that a session does as a task. Each takes the task, and returns its answer."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from gearshift.agent import loop
from gearshift.agent.agent import Agent
from gearshift.agent.context.attached_files import attached_files
from gearshift.agent.context.history import History
from gearshift.agent.context.mentions import at_mentions, own_words
from gearshift.agent.context.user_message import ImageSource, user_message
from gearshift.agent.hooks.nested_instructions import NestedInstructions
from gearshift.agent.lead import begin, new_lead, record_answer, update_prefix
from gearshift.agent.skill_tool import gear_for_fork, load_skill
from gearshift.agent.skills.finding import invoked
from gearshift.agent.skills.skill import Skill
from gearshift.agent.task import Task
from gearshift.agent.team.delegation import Delegation
from gearshift.errors import StuckError, TaskError
from gearshift.events import Notice, Replied
from gearshift.i18n import _
from gearshift.messages import Json, User
from gearshift.tools.toolbox import carry_out
from gearshift.workspace.permissions.permissions import Mode

if TYPE_CHECKING:
    from gearshift.agent.hooks.answer_schema import AnswerSchema
    from gearshift.agent.team.worker import Job


class TaskOptions(Struct, frozen=True):
    """What the user asked for with a task's message. `Session.stream` says what each means."""

    skills: Sequence[str] = ()
    attachment: str = ""
    images: Sequence[ImageSource] = ()
    check: str | None = None
    cascade: bool = False
    output_schema: Json | None = None
    stop_background: bool = False


class Asked(Struct, frozen=True):
    """A task as the user gave it, so that it can be retried. It gets its `number` when it begins."""

    text: str
    options: TaskOptions
    mode: Mode
    timeout: float | None = None
    number: int = 0


async def converse(lead: Agent, text: str, options: TaskOptions) -> str:
    """Add the user's message to the conversation, and work on it until there is an answer."""
    try:
        return await _answer(lead, text, options)
    finally:
        if options.stop_background:  # before the last snapshot, so that undo covers their last writes
            await lead.context.worktree.commands.aclose()


async def _answer(lead: Agent, text: str, options: TaskOptions) -> str:
    if options.output_schema is None:
        return await _work_on(lead, text, options)
    from gearshift.agent.hooks.answer_schema import AnswerSchema, json_in

    schema = AnswerSchema(options.output_schema)
    lead.hooks.insert(0, schema)  # before the check, which is slow
    return json_in(await _work_on(lead, text, options, schema))


async def _work_on(lead: Agent, text: str, options: TaskOptions, schema: "AnswerSchema | None" = None) -> str:
    skills = invoked(lead.task.equipment.skills, own_words(text), options.skills)
    await update_prefix(lead)
    if any(skill.read_only for skill in skills):
        lead.context.permissions.mode = "ask"  # only now, so that the prefix keeps its tools and stays cached
    message, attached = await _message(lead, text, options.attachment, options.images, skills)
    if schema:
        message = replace(message, text=f"{message.text}\n\n{lead.task.mask(schema.request)}")
    begin(lead, message)
    if job := await _job(lead, message, options, skills):
        answer = await _as_job(lead, job)
        if not schema or not (veto := await schema.stop(answer)):
            return answer
        lead.history.note(veto)
        return await loop.run(lead)
    for hook in lead.hooks:
        if isinstance(hook, NestedInstructions):
            hook.tell_about(attached)
    for skill in skills:
        lead.history.append(User(await load_skill(skill, lead), "skill"))
    return await loop.run(lead)


async def _message(
    lead: Agent, text: str, attachment: str, images: Sequence[ImageSource] = (), skills: Sequence[Skill] = ()
) -> tuple[User, list[Path]]:
    """The user's message with the files that it names, or that its command files name, and their paths."""
    task = lead.task
    message, mentions = await user_message(task, text, attachment, images), at_mentions(text, task.settings)
    for command in (skill for skill in skills if skill.is_command):
        from gearshift.agent.skills.arguments import filled

        named = at_mentions("".join(part.text for part in filled(command)), task.settings)
        mentions += [mention for mention in named if mention not in mentions]
    has_files = '\n\n<file path="' in text  # a stored task that is run again
    wanted = [] if has_files else [mention for mention in mentions if not mention.is_picture]
    files = await attached_files(task, lead.toolbox, wanted)
    return replace(message, text="".join([message.text, *files.values()])), list(files)


async def _job(lead: Agent, message: User, options: TaskOptions, skills: Sequence[Skill]) -> "Job | None":
    """The whole task as a worker's job, if a skill or a cascade makes it one."""
    if forking := next((skill for skill in skills if skill.forks), None):
        from gearshift.agent.team.worker import Job

        read_only = lead.context.permissions.mode == "ask"
        return Job(message, [await gear_for_fork(forking, lead)], options.check, read_only, skills)
    if options.cascade and options.check:
        from gearshift.agent.team.cascade import cascade_job

        return await cascade_job(lead, message, options.check, skills)
    return None


async def consult_panel(
    task: Task, history: History, prompt: str, attachment: str, models: Sequence[str]
) -> str:
    """Put a prompt to a panel. The conversation gets the prompt and the merged answer."""
    from gearshift.agent.team.panel import ask_panel

    lead = new_lead(task, history)
    await update_prefix(lead)
    message, _attached = await _message(lead, prompt, attachment)
    begin(lead, message)
    answer = await ask_panel(task, message.text, models)
    record_answer(lead, answer)
    return answer


async def delegate_for_user(task: Task, delegation: Delegation) -> str:
    """Run a delegation on a model that the user picked. The conversation is untouched."""
    from gearshift.agent.team.delegate import delegate

    gear, permissions = await task.resolve(delegation.model, loop=False), task.context.permissions
    permissions.check_model(gear.model.handle)
    answer = await carry_out(await delegate(task, gear, delegation), permissions)
    if answer.is_error:
        raise TaskError(answer.text)
    return answer.text


async def compact_now(task: Task, history: History, focus: str) -> str:
    """Replace the older part of the conversation with a summary."""
    from gearshift.agent.context.compaction import compact

    outcome = await compact(task, history, task.gear.model, focus=task.mask(focus))
    if outcome == "failed":
        raise TaskError(_("No shorter summary came back. The conversation is unchanged."))
    if outcome == "nothing to sum up":
        task.emit(Notice(_("There is nothing to compact yet.")))
    return ""


async def _as_job(lead: Agent, job: "Job") -> str:
    """Give the whole task to a worker. The conversation gets only its report."""
    from gearshift.agent.team.worker import run_job

    report = await run_job(lead.task, job)
    record_answer(lead, report.text)
    if isinstance(report.failure, StuckError):
        raise TaskError(str(report.failure))
    if report.failure:
        raise report.failure
    lead.emit(Replied(report.summary, lead.history.tokens, lead.session.model.context_window))
    return report.summary
