"""Mixture of agents: one prompt to several models at once, and the session model merges their answers."""

from collections.abc import Sequence

from gearshift.agent.context.history import History
from gearshift.agent.loop import Loop
from gearshift.agent.task import Task
from gearshift.agent.turns import Turns
from gearshift.catalog.model import Model
from gearshift.errors import (
    HandleError,
    ProviderError,
    RefusedError,
    StuckError,
    TaskError,
    ToolError,
)
from gearshift.events import Notice, Progress, Replied, Routed
from gearshift.i18n import _
from gearshift.messages import User
from gearshift.models.handles import default_model, resolve
from gearshift.routing.route import Route, Routes
from gearshift.store.entries import Prefix
from gearshift.tools.base import all_of
from gearshift.tools.toolbox import Toolbox, builtin_tools

MOST_BY_DEFAULT = 4
ROUNDS = 5
_WHITELIST = ("read", "search")
_ROLE = f"You advise: you can only read and search, for at most {ROUNDS} replies. Then give your answer."
_MERGE = """\
Several models answered the question above, each alone. Write the one best answer for the user: keep what \
is right, settle their disagreements or say which remain, and add nothing you cannot support."""


async def ask_panel(task: Task, prompt: str, handles: Sequence[str]) -> str:
    """The merged answer of a panel. A member that fails is shown and left out."""
    members = await _members(task, handles or task.settings.routing.panel)
    finished = 0

    async def one(model: Model) -> str | None:
        nonlocal finished
        answer = cause = None
        try:
            answer = await _advise(task, model, prompt)
        except (ProviderError, RefusedError, StuckError, TaskError, HandleError) as error:
            cause = str(error)
        finished += 1
        task.emit(Progress(model.handle, finished, len(members), cause))
        return answer

    answers = {
        m.handle: text for m, text in zip(members, await all_of(map(one, members)), strict=True) if text
    }
    if not answers:
        raise TaskError(_("No member of the panel gave an answer."))
    return await _merge(task, prompt, answers)


async def _members(task: Task, handles: Sequence[str]) -> list[Model]:
    """The models that the user named; else one for each configured provider that the user agrees to."""
    registry, members = task.registry, dict[str, Model]()
    for handle in handles:
        try:
            model = await resolve(registry, handle, task.model)
            task.workspace.permissions.check_model(model.handle)
            members[model.handle] = model
        except (HandleError, ToolError) as error:
            task.emit(Notice(f"{handle}: {error}", "warning"))
    if handles:
        if not members:
            raise HandleError(
                _("No member of the panel can be called. `gearshift models` lists the handles.")
            )
        return list(members.values())
    await registry.providers.detect()
    members[task.model.handle] = task.model
    for name in (provider.name for provider in registry.configured()):
        if len(members) < MOST_BY_DEFAULT and name != task.model.provider:
            try:
                if default := await default_model(registry, name):
                    await task.permit(
                        default, _("It would join the panel, and can read this folder's files.")
                    )
                    members[default.handle] = default
            except (HandleError, ToolError):
                task.emit(Notice(_("{provider} is left off the panel.").format(provider=name)))
    return list(members.values())


async def _advise(task: Task, model: Model, prompt: str) -> str:
    workspace = task.workspace.fork()
    tools = [tool for tool in builtin_tools(workspace) if tool.spec.name in _WHITELIST]
    toolbox = Toolbox(tools, workspace, task.emit, by=model.handle)
    history = History(prefix=Prefix(f"{task.instructions}\n\n{_ROLE}", tools=toolbox.specs))
    history.append(User(prompt))
    turns = Turns(task, history, Routes(Route(model, "panel")), f"{task.session}-panel", fallbacks=False)
    try:
        return await Loop(turns, toolbox, rounds=ROUNDS).run()
    except StuckError:
        history.note("No more tool calls. Answer now, from what you have seen.")
        return await Loop(turns, toolbox, rounds=1).run()


async def _merge(task: Task, prompt: str, answers: dict[str, str]) -> str:
    """One answer from many. If the merge fails, the answers that were paid for are given as they are."""
    labelled = [f'<answer model="{handle}">\n{text}\n</answer>' for handle, text in answers.items()]
    task.emit(Routed(task.model.handle, "panel", _("merging the answers")))
    try:
        served = await task.ask(task.model, "\n\n".join([prompt, *labelled, _MERGE]), "panel")
        text = served.reply.text if served.reply.outcome == "end" else ""
    except ProviderError as error:
        task.emit(Notice(str(error), "warning"))
        text = ""
    if not text.strip():
        task.emit(Notice(_("The answers could not be merged, so each is given as it is."), "warning"))
        text = "\n\n".join(f"## {handle}\n\n{answer}" for handle, answer in answers.items())
    task.emit(Replied(text, 0, task.model.context_window))
    return text
