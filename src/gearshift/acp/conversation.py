"""One open session as an editor holds it: its menus, its running prompt and how that ends."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from typing import Self

from acp import Client, RequestError, schema
from msgspec.structs import replace

from gearshift import events
from gearshift.acp import login, options, questions
from gearshift.acp.channel import Channel
from gearshift.acp.launch import EditorLaunch
from gearshift.acp.replay import Replay
from gearshift.acp.view import EditorView
from gearshift.agent.runtime import Runtime
from gearshift.agent.session import Events, Session
from gearshift.display.tables import total_cost
from gearshift.errors import HandleError, StoreError, UsageError
from gearshift.i18n import _, speaking
from gearshift.messages import User
from gearshift.metering.totals import grand_total
from gearshift.models.gear import EFFORTS
from gearshift.settings.schema import Settings
from gearshift.store.sessions import find_session
from gearshift.workspace.permissions.permissions import Mode

_INTERNAL_ERROR = RequestError.internal_error().code


class EditorConversation:
    """A session with the settings of its own folder. `open` it first. `mode` is what plain prompts run in."""

    view: EditorView
    _channel: Channel

    def __init__(self, launch: EditorLaunch, settings: Settings, resume: str | None) -> None:
        self.settings, self.read_only = settings, launch.read_only
        self.modes: list[Mode] = ["ask"] if launch.read_only else list(options.MODES)
        self.mode = self.modes[0]
        self._runtime = Runtime(settings)
        self.session = Session(
            None if resume else launch.model,
            settings=settings,
            runtime=self._runtime,
            resume=resume,
            approve=lambda question: questions.ask(question, self.view, self._channel),
            yes=launch.yes,
        )
        self._stack = AsyncExitStack()
        self._prompts: set[asyncio.Task[schema.StopReason]] = set()
        self._turn = asyncio.Lock()
        self._protected: object = None
        self._is_stopping = False
        self._has_title = bool(resume)

    async def open(self, client: Client) -> Self:
        """Open the session. One whose last task was read-only goes on in `ask`."""
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._runtime)
            try:
                await stack.enter_async_context(self.session)
            except HandleError as error:
                login.check_logged_in(self._runtime.registry, error)
                raise
            self._channel = Channel(client, self.session.id, self.cancel)
            stack.push_async_callback(self._channel.aclose)
            self.view = EditorView(self._channel.send, self.settings)
            stated = dict(m.states for m in self.session.messages if isinstance(m, User) and m.states)
            if stated.get("mode") == "read-only":
                self.mode = "ask"
            self._stack = stack.pop_all()
        return self

    async def aclose(self) -> None:
        """Stop what is running, wait until its calls are booked, and close the session."""
        self.cancel()
        if self._prompts:
            await asyncio.wait(self._prompts)
        await self._stack.aclose()

    async def replay(self) -> None:
        """Show the whole stored conversation, and what it has cost."""
        replay = Replay(self.view)
        for message in list(self.session.transcript()):
            replay.show(message)
            await self._channel.flush()
        self.view.end_task()
        self._show_usage(self.session.model.context_window)
        await self._channel.flush()

    async def respond(self, work: Callable[[], Awaitable[events.Result | None]]) -> schema.StopReason:
        """Do the work of a prompt after any earlier one, and return once all its updates have been sent.

        The work has an asyncio task of its own, so that cancelling this does not cut its booking short.
        """
        prompt = asyncio.create_task(self._in_turn(work))
        self._prompts.add(prompt)
        prompt.add_done_callback(self._prompts.discard)
        try:
            await asyncio.wait([prompt])
        except asyncio.CancelledError:
            self._stop(prompt)
            raise
        await self._channel.flush()
        return "cancelled" if prompt.cancelled() else prompt.result()

    def cancel(self) -> None:
        """Stop the running prompt, and those that wait for it."""
        for prompt in self._prompts:
            self._stop(prompt)

    async def follow(self, stream: Events) -> events.Result:
        """Show a task's events, and return its result."""
        result, window = events.Result(status="interrupted"), self.session.model.context_window
        try:
            async with self.protected(), aclosing(stream):
                async for event in stream:
                    if self._is_stopping:  # a retry can be stopped before it has a task to interrupt
                        self.session.interrupt()
                    if isinstance(event, events.Result):
                        result = event
                        continue
                    self.view.show(event)
                    if isinstance(event, events.Replied) and event.agent == events.LEAD:
                        window = event.window
                    if isinstance(event, events.Call | events.Replied):
                        self._show_usage(window)
            self._sum_up(result)
        finally:
            self.view.end_task()
        return result

    @asynccontextmanager
    async def protected(self) -> AsyncIterator[None]:
        """Within this, stopping the prompt only interrupts its task, so that what was changed is reported."""
        self._protected = asyncio.current_task()
        try:
            yield
        finally:
            self._protected, self._is_stopping = None, False

    def mode_state(self) -> schema.SessionModeState:
        """The modes and the current one."""
        return options.mode_state(self.mode, self.modes)

    def config_options(self) -> list[options.ConfigOption]:
        """The menus with their current values."""
        return options.config_options(self.session, self._runtime.registry, self.mode, self.modes)

    def check_writable(self) -> None:
        """Raise `UsageError` if the command line forbids changes to files."""
        if self.read_only:
            message = _("Gearshift was started with --read-only. Start it without that to change files.")
            raise UsageError(message)

    async def choose(self, option: str, value: str) -> None:
        """Set one menu's value, from the next task on, and tell the editor.

        An editor may send back the values that it was given. Those change nothing, since a gear that the
        user has named is never shifted up from.
        """
        current = {menu.id: menu.current_value for menu in self.config_options()}
        if option not in current:
            raise _not_a_choice(option, "configId", list(current))
        if value == current[option]:
            return
        if option == "mode":
            self._set_mode(value)
        elif option == "model":
            await self.session.set_model(value)
        elif option == "policy":
            self.session.policy = value
        elif value in (options.OWN_EFFORT, *EFFORTS):
            self.session.set_effort(next((effort for effort in EFFORTS if effort == value), None))
        else:
            raise _not_a_choice(value, option, [options.OWN_EFFORT, *EFFORTS])
        if self._protected:
            self.view.say([_("The change applies from the next task. Stop this one to change course now.")])
        self._show_options()

    def _set_mode(self, name: str) -> None:
        mode = next((mode for mode in options.MODES if mode == name), None)
        if mode is None:
            raise _not_a_choice(name, "mode", self.modes)
        if mode != "ask":
            self.check_writable()
        self.mode = mode
        self.view.send(schema.CurrentModeUpdate(current_mode_id=mode))

    def _stop(self, prompt: asyncio.Task[schema.StopReason]) -> None:
        if prompt is self._protected:
            self._is_stopping = True
            self.session.interrupt()
        elif not prompt.cancelling():
            prompt.cancel()

    async def _in_turn(self, work: Callable[[], Awaitable[events.Result | None]]) -> schema.StopReason:
        async with self._turn:
            with speaking(self.settings.language):
                gear = self.session.gear
                result = await work()
                if result and self.session.gear != gear:  # the user's key did not cover the default
                    self._show_options()
        return _stop_reason(result) if result else "end_turn"

    def _show_options(self) -> None:
        self.view.send(schema.ConfigOptionUpdate(config_options=self.config_options()))

    def _show_usage(self, window: int | None) -> None:
        """The protocol has no way to say that a size or a price is unknown, so those are left out."""
        if window:
            with suppress(StoreError):  # the task that met the failure reports it
                total = grand_total(self.session.totals())
                cost = None if total.unpriced else schema.Cost(amount=float(total.priced_usd), currency="USD")
                self.view.send(schema.UsageUpdate(used=self.session.context, size=window, cost=cost))

    def _sum_up(self, result: events.Result) -> None:
        """Show how a task ended and what it cost. An error that the response carries is not shown twice."""
        self.view.show(replace(result, error=None) if _is_failure(result) else result)
        with suppress(StoreError):
            if result.by_model:
                parts = [f"{total.key} {total_cost(total)}" for total in result.by_model]
                costs = _("This task: {task}. This session: {session}.").format(
                    task=total_cost(grand_total(result.by_model)),
                    session=total_cost(grand_total(self.session.totals())),
                )
                self.view.say([costs, " · ".join(parts) if len(parts) > 1 else ""])
            if result.by_model and not self._has_title:
                self._has_title = True
                title = find_session(self._runtime.store, self.session.id).title
                self.view.send(schema.SessionInfoUpdate(title=title))


def _is_failure(result: events.Result) -> bool:
    """Whether a task ended in a way that the protocol has no stop reason for, such as a budget."""
    return result.status == "failed" or (result.status == "limit" and result.limit != "turns")


def _stop_reason(result: events.Result) -> schema.StopReason:
    if _is_failure(result):
        if result.status == "failed" and result.calls and result.calls[-1].fault == "auth":
            raise login.login_required(result.error or "")
        raise RequestError(_INTERNAL_ERROR, result.error or "")
    reasons: dict[events.Status, schema.StopReason] = {
        "interrupted": "cancelled",
        "refused": "refusal",
        "limit": "max_turn_requests",
    }
    return reasons.get(result.status, "end_turn")


def _not_a_choice(value: str, option: str, choices: Sequence[str]) -> UsageError:
    message = _("{option} is {value!r}. Set it to one of: {choices}.")
    return UsageError(message.format(option=option, value=value, choices=", ".join(choices)))
