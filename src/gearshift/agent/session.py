"""`Session`: one stored conversation, and the public way to run tasks on it."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gearshift.agent.context.compaction import compact
from gearshift.agent.context.skills import Skill
from gearshift.agent.event_stream import Run, accounted
from gearshift.agent.lead import Lead
from gearshift.agent.state import State, open_state
from gearshift.agent.task import Task
from gearshift.agent.team.delegate import Delegation, delegate
from gearshift.catalog.model import Model
from gearshift.errors import TaskError, UsageError
from gearshift.events import Approve, Event, Notice, Result, Started, Total
from gearshift.i18n import _, speaking
from gearshift.messages import Message, User
from gearshift.metering.ledger import Grouping, Scope
from gearshift.models.handles import resolve
from gearshift.models.registry import Listing
from gearshift.settings.load import load_settings
from gearshift.settings.schema import Settings
from gearshift.store import activity
from gearshift.text import well_formed
from gearshift.tools.base import Output, Tool
from gearshift.tools.keep import keep
from gearshift.workspace.permissions.permissions import Mode

if TYPE_CHECKING:
    from gearshift.workspace.snapshots.undo import Undone

Events = AsyncGenerator[Event, None]
_ATTACHMENT_TOKENS = 50_000
_COMMAND_SECONDS = 600


class Session:
    """A conversation with a coding agent. Use it with `async with`.

    `model` is any handle; without one, the settings choose. `tools` are your own functions. `resume` is a
    session's id, or True for the latest in the folder. `approve` answers questions, and `yes` answers them
    all with yes; with neither, the answer is no. `settings` come from `load_settings`, which is called for
    `folder` if none are given. `standby` is a handle to open on if the session's own model cannot be used;
    a stored session keeps its model all the same.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        tools: Sequence[Callable[..., Any]] = (),
        folder: Path | str | None = None,
        settings: Settings | None = None,
        resume: str | bool | None = None,
        approve: Approve | None = None,
        yes: bool = False,
        standby: str | None = None,
    ) -> None:
        if settings and folder:
            raise UsageError(_("Give either folder or settings: load_settings(folder) sets the folder."))
        self.settings = settings or load_settings(folder)
        self.approve = approve
        self._open = partial(
            open_state, settings=self.settings, handle=model, resume=resume, yes=yes, standby=standby
        )
        self._tools = _function_tools(tools)
        self._stack = AsyncExitStack()
        self._opened: State | None = None
        self._last_id: str | None = None
        self._turnstile = asyncio.Lock()
        self._run: Run | None = None
        self._inbox: deque[str] | None = None
        self._lead: Lead | None = None

    async def __aenter__(self) -> Self:
        try:
            with speaking(self.settings.language):
                self._opened = await self._open(self._stack)
            self._last_id = self._opened.log.id
        except BaseException:
            await self._stack.aclose()
            raise
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        if self._opened:
            self._opened.closing = True
        if self._run:
            await self._run.stop()
        await self._stack.aclose()
        self._opened = None

    @property
    def id(self) -> str:
        """The id to resume this session by. It can still be read after closing."""
        return self._last_id or self._state.log.id

    @property
    def model(self) -> Model:
        """The session model. Routing never changes it; `set_model` does."""
        return self._state.model

    @property
    def messages(self) -> tuple[Message, ...]:
        """The conversation as the model now sees it."""
        return tuple(self._state.history.messages)

    @property
    def context(self) -> int:
        """About how many tokens the conversation holds."""
        return self._state.history.tokens

    def stream(
        self,
        task: str,
        *,
        mode: Mode = "coder",
        model: str | None = None,
        skills: Sequence[str] = (),
        attachment: str = "",
        check: str | None = None,
        cascade: bool = False,
        timeout: float | None = None,
    ) -> Events:
        """Run a task and yield its events. The last is always a `Result`; a failure is one too.

        `mode` is `coder`, `agent` (asks before each edit) or `ask` (read-only). `model` stands in for the
        session model for this task only. `check` is a command that must pass, and `cascade` gives the task
        to the cheapest tier that can make it pass. Leaving the loop early interrupts the task.
        """
        if cascade and not check:
            raise UsageError(
                _("A cascade needs a check, to know when to move up a tier. Add --check COMMAND.")
            )

        async def work(job: Task) -> str:
            lead, text = self._new_lead(job), _message(job, task, attachment)
            if cascade and check:
                return await lead.cascade(text, skills, check)
            self._inbox = deque()
            try:
                return await lead.run(text, skills, check, self._inbox)
            finally:
                unread, self._inbox = self._inbox, None
                for message in unread:
                    self._state.history.append(User(message, "message"))

        return self._perform(task, work, mode=mode, model=model, timeout=timeout)

    async def run(self, task: str, **options: Any) -> Result:
        """Run a task to its end. It takes the options of `stream`."""
        return await result_of(self.stream(task, **options))

    def panel(
        self, prompt: str, models: Sequence[str] = (), *, attachment: str = "", timeout: float | None = None
    ) -> Events:
        """Put a prompt to several models, and have the session model merge their answers."""

        async def work(job: Task) -> str:
            from gearshift.agent.team.panel import ask_panel

            lead, text = self._new_lead(job), _message(job, prompt, attachment)
            await lead.begin(text)
            answer = await ask_panel(job, text, models)
            lead.answer(answer)
            return answer

        return self._perform(prompt, work, timeout=timeout)

    def delegate(
        self,
        prompt: str,
        model: str = "fast-cheap",
        *,
        inputs: Sequence[str] = (),
        each: bool = False,
        output: str | None = None,
        max_tokens: int | None = None,
    ) -> Events:
        """Do what the model's own `delegate` does, on a model of your choice. The history is untouched."""

        async def work(job: Task) -> str:
            target = await resolve(job.registry, model, job.model)
            job.workspace.permissions.check_model(target.handle)
            order = Delegation(model, _message(job, prompt), max_tokens, tuple(inputs), each, output)
            answer = await delegate(job, target, order)
            if answer.is_error:
                raise TaskError(answer.text)
            return answer.text

        return self._perform(prompt, work)

    def compact(self) -> Events:
        """Replace the older part of the conversation with a summary."""

        async def work(job: Task) -> str:
            outcome = await compact(job, self._state.history, job.model)
            if outcome == "failed":
                raise TaskError(_("No shorter summary came back. The conversation is unchanged."))
            if outcome == "nothing to sum up":
                job.emit(Notice(_("There is nothing to compact yet.")))
            return ""

        return self._perform("/compact", work)

    def steer(self, message: str) -> bool:
        """Add a message to the running task, which keeps its route. False if no task can take it."""
        if self._inbox is None or not message.strip():
            return False
        self._inbox.append(self._state.workspace.mask(well_formed(message)))
        return True

    def interrupt(self) -> None:
        """End the running task, if any. Its stream ends with an `interrupted` result."""
        if self._run:
            self._run.interrupt()

    async def set_model(self, handle: str) -> Model:
        """Change the session model, from the next task on."""
        state = self._state
        with speaking(self.settings.language):
            model = await resolve(state.registry, handle, state.model)
        state.log.set_gear(model.handle, None, named=True)
        state.model, self._lead = model, None
        return model

    async def models(self, provider: str | None = None) -> list[Listing]:
        """The models of every configured provider, or of one."""
        with speaking(self.settings.language):
            return await self._state.registry.listing(provider)

    def skills(self) -> list[Skill]:
        """The skills that can be loaded."""
        return list(self._state.skills().values())

    def totals(self, by: Grouping = "model") -> list[Total]:
        """What this session has spent."""
        return self._state.ledger.totals(Scope(self.id), by)

    async def shell(self, command: str) -> Output:
        """Run a command of the user's own, with no question asked. The model sees it in the next task."""
        async with self._turnstile:
            state = self._state
            output = Output.of_command(await state.workspace.run(command, _COMMAND_SECONDS))
            state.history.answer_open_calls()
            said = state.workspace.mask(well_formed(command))
            state.history.note(f"The user ran `{said}`:\n{keep(state.workspace, output)[0]}")
            return output

    def undo(self, *, skip: bool = False) -> "Undone":
        """Restore the files that the last task changed, except those that have changed since.

        Those keep that task the last one, unless `skip` gives them up.
        """
        from gearshift.agent.undoing import undo_task

        if self._turnstile.locked():
            raise UsageError(_("A task is running. Interrupt it, or wait for it, before you undo."))
        return undo_task(self._state.history, self._state.snapshots, self.settings.folder, skip=skip)

    def diff(self) -> str:
        """What the last task changed, as a unified diff."""
        from gearshift.workspace.snapshots.undo import task_diff

        return self._state.workspace.mask(task_diff(self._state.snapshots, self.settings.folder))

    @property
    def _state(self) -> State:
        if self._opened is None:
            raise UsageError(_("The session is not open. Use it as `async with Session() as session:`."))
        return self._opened

    def _new_lead(self, job: Task) -> Lead:
        self._lead = Lead(job, self._state.history, self._lead)
        return self._lead

    async def _perform(
        self,
        title: str,
        work: Callable[[Task], Awaitable[str]],
        *,
        mode: Mode = "coder",
        model: str | None = None,
        timeout: float | None = None,
    ) -> Events:
        """Run work as a task of this session, after any that is running."""
        if not title.strip():
            raise UsageError(_("The task is empty. Say what should be done."))
        state, run, jobs = self._state, Run(self._turnstile.release, self.settings.language), list[Task]()
        permissions = state.workspace.permissions

        async def begin() -> str:
            if state.closing:
                raise UsageError(_("The session was closed before this task began."))
            permissions.mode, permissions.approve, permissions.denied = mode, self.approve, []
            number = state.log.begin_task(state.workspace.mask(well_formed(title)))
            run.observers.append(partial(activity.record, state.store, state.log.id, number))
            if state.trace:
                run.observers.append(state.trace(state.log.id, number, lambda: state.history.prefix.tools))
            base = await resolve(state.registry, model, state.model) if model else state.model
            if model:
                permissions.check_model(base.handle)
            jobs.append(job := await state.equip(base, self._tools, run.emit))
            run.emit(Started(job.session, base.handle, job.gateway.budget.caps))
            return await work(job)

        def finish(result: Result) -> Result:
            calls, files = (jobs[0].gateway.calls, state.workspace.changed()) if jobs else ([], [])
            scope = Scope(state.log.id, state.log.task)
            return accounted(result, state.ledger, scope, calls, files, permissions.denied)

        await self._turnstile.acquire()  # released by the work, since a reader may never ask for more
        async with aclosing(run.events(begin, finish, timeout)) as events:
            self._run = run
            async for event in events:
                yield event


async def result_of(events: Events) -> Result:
    """Let a stream of events run to its end, and return its result."""
    async with aclosing(events):
        return [event async for event in events if isinstance(event, Result)][-1]


def _message(job: Task, text: str, attachment: str = "") -> str:
    """The user's text with no key in it. An attachment too large for the prompt is kept, and cut there."""
    message = job.workspace.mask(well_formed(text))
    if attachment.strip():
        limit = min(_ATTACHMENT_TOKENS, (job.model.context_window or 4 * _ATTACHMENT_TOKENS) // 4)
        message += f"\n\n<input>\n{keep(job.workspace, Output(attachment, limit=limit))[0]}\n</input>"
    return message


def _function_tools(functions: Sequence[Callable[..., Any]]) -> list[Tool]:
    if not functions:
        return []
    from gearshift.tools.function import function_tool

    return [function_tool(function) for function in functions]
