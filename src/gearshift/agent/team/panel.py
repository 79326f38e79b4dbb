"""Mixture of agents: one prompt to several models at once, and the session model merges their answers."""

from collections.abc import Sequence

from gearshift.agent import loop
from gearshift.agent.agent import Agent, AgentKind
from gearshift.agent.context.history import History
from gearshift.agent.task import Task, TurnLimit
from gearshift.concurrency import all_of
from gearshift.errors import (
    HandleError,
    ProviderError,
    RefusedError,
    StuckError,
    TaskError,
    ToolError,
)
from gearshift.events import LEAD, Notice, Progress, Replied
from gearshift.i18n import _
from gearshift.messages import User
from gearshift.models.gear import Gear
from gearshift.models.handles.tiers import default_model
from gearshift.routing.route import Route
from gearshift.store.entries import Checkpoint, Prefix

MOST_BY_DEFAULT = 4
ROUNDS = 5
_MEMBER = AgentKind(name="panel", only_tools=("read", "search"), fallbacks=False)
_ROLE = f"You advise: you can only read and search, for at most {ROUNDS} replies. Then give your answer."
_MERGE = """\
Several models answered the question above, each alone. Write the one best answer for the user: keep what \
is right, settle their disagreements or say which remain, and add nothing you cannot support."""


async def ask_panel(task: Task, prompt: str, handles: Sequence[str]) -> str:
    """The merged answer of a panel. A member that fails is shown and left out."""
    members = await _members(task, handles or task.settings.routing.panel)
    finished = 0

    async def one(gear: Gear) -> str | None:
        nonlocal finished
        answer = cause = None
        try:
            answer = await _advise(task, gear, prompt)
        except (ProviderError, RefusedError, StuckError, TaskError, HandleError) as error:
            cause = str(error)
        finished += 1
        task.emit(Progress(gear.handle, finished, len(members), cause))
        return answer

    answers = {
        m.handle: text for m, text in zip(members, await all_of(map(one, members)), strict=True) if text
    }
    if not answers:
        raise TaskError(_("No member of the panel gave an answer."))
    return await _merge(task, prompt, answers)


async def _members(task: Task, handles: Sequence[str]) -> list[Gear]:
    """The models that the user named; else one for each configured provider that the user agrees to."""
    registry, members = task.registry, dict[str, Gear]()
    for handle in handles:
        try:
            gear = await task.resolve(handle)
            task.context.permissions.check_model(gear.model.handle)
            members[gear.handle] = gear
        except (HandleError, ToolError) as error:
            task.emit(Notice(f"{handle}: {error}", "warning"))
    if handles:
        if not members:
            raise HandleError(
                _("No member of the panel can be called. `gearshift models` lists the handles.")
            )
        return list(members.values())
    await registry.providers.detect()
    members[task.gear.handle] = task.gear
    for name in (provider.name for provider in registry.configured()):
        if len(members) < MOST_BY_DEFAULT and name != task.gear.model.provider:
            try:
                if default := await default_model(registry, name):
                    await task.permit(
                        default, _("It would join the panel, and can read this folder's files.")
                    )
                    members[default.handle] = Gear(default, task.settings.effort)
            except (HandleError, ToolError):
                task.emit(Notice(_("{provider} is left off the panel.").format(provider=name)))
    return list(members.values())


async def _advise(task: Task, gear: Gear, prompt: str) -> str:
    member = Agent(task, _MEMBER, Route(gear, "panel"), History())
    instructions = f"{task.equipment.instructions}\n\n{_ROLE}"
    member.history.append(Checkpoint("prefix", Prefix(instructions, tools=member.toolbox.specs)))
    member.history.append(User(prompt))
    try:
        return await loop.run(member, TurnLimit(ROUNDS, StuckError))
    except StuckError:
        member.history.note("No more tool calls. Answer now, from what you have seen.")
        return await loop.run(member, TurnLimit(1, StuckError))


async def _merge(task: Task, prompt: str, answers: dict[str, str]) -> str:
    """One answer from many. If the merge fails, the answers that were paid for are given as they are."""
    labelled = [f'<answer model="{handle}">\n{text}\n</answer>' for handle, text in answers.items()]
    if event := task.announcer.announcement(LEAD, Route(task.gear, "panel", _("merging the answers"))):
        task.emit(event)
    try:
        served = await task.ask(task.gear, "\n\n".join([prompt, *labelled, _MERGE]), "panel")
        text = served.reply.text if served.reply.outcome == "end" else ""
    except ProviderError as error:
        task.emit(Notice(str(error), "warning"))
        text = ""
    if not text.strip():
        task.emit(Notice(_("The answers could not be merged, so each is given as it is."), "warning"))
        text = "\n\n".join(f"## {handle}\n\n{answer}" for handle, answer in answers.items())
    task.emit(Replied(text, 0, task.gear.model.context_window))
    return text
