"""The open session as the terminal holds it: opening it, following its tasks, and its questions."""

import asyncio
import time
from contextlib import AsyncExitStack, ExitStack, aclosing, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gearshift import events
from gearshift.agent.session import Events, Session
from gearshift.display.tables import total_cost
from gearshift.errors import StoreError
from gearshift.i18n import N_, _
from gearshift.metering.totals import grand_total
from gearshift.terminal.footer import SEPARATOR
from gearshift.terminal.launch import Launch
from gearshift.terminal.rendering.transcript import Transcript
from gearshift.terminal.ui import Choice, Ui
from gearshift.workspace.permissions.permissions import Mode

if TYPE_CHECKING:
    from gearshift.dashboard.server import Dashboard

_ANSWERS: dict[str, tuple[events.Answer, str]] = {
    "y": ("once", N_("yes, once")),
    "t": ("session", N_("this session")),
    "a": ("always", N_("always")),
    "n": ("no", N_("no")),
}


class Conversation:
    """One session at a time, shown on one terminal. `mode` is what plain input runs in."""

    def __init__(self, ui: Ui, launch: Launch) -> None:
        self.ui, self.launch, self.settings = ui, launch, launch.settings
        self.transcript = Transcript(ui, colour=not launch.settings.env.get("NO_COLOR"))
        self.mode: Mode = "ask" if launch.read_only else "coder"
        self.following = False
        self.exit_status = 0
        self._session: Session | None = None
        self._stack = AsyncExitStack()
        self._serving = ExitStack()
        self._dashboard: Dashboard | None = None
        self._asking = asyncio.Lock()
        self._has_tasks = False
        ui.live = self.transcript.live

    @property
    def is_open(self) -> bool:
        """Whether there is a session yet."""
        return self._session is not None

    @property
    def session(self) -> Session:
        """The open session."""
        if self._session is None:
            raise RuntimeError("no session is open")
        return self._session

    async def open(self, model: str | None, resume: str | bool) -> None:
        """Open a session in place of the current one, which stays open if that fails."""
        approve = self._approve if self.ui.attended else None
        session = Session(model, settings=self.settings, resume=resume, approve=approve, yes=self.launch.yes)
        stack = AsyncExitStack()
        await stack.enter_async_context(session)
        old, self._stack, self._session, self._has_tasks = self._stack, stack, session, bool(resume)
        await old.aclose()
        if resume and self.ui.attended:
            self.transcript.replay(session.messages)
            self.transcript.say(_("Resumed session {id}.").format(id=session.id), "quiet")

    async def close(self) -> None:
        """Close the session, and say how to return to it."""
        if self._session and self._has_tasks and self.ui.attended:
            self.transcript.gap()
            self.transcript.say(_("To go on: gearshift --resume {id}").format(id=self.session.id), "quiet")
        self._session = None
        with self._serving:
            await self._stack.aclose()

    async def dashboard(self) -> "Dashboard":
        """The dashboard, served from the first call until the terminal closes."""
        await asyncio.to_thread(__import__, "gearshift.dashboard.server")
        from gearshift.dashboard.server import Dashboard

        self._dashboard = self._dashboard or self._serving.enter_context(Dashboard(self.settings.paths))
        return self._dashboard

    async def follow(self, stream: Events) -> None:
        """Show a task's events until it ends."""
        began, self.following = time.monotonic(), True
        try:
            async with aclosing(stream):
                async for event in stream:
                    self._has_tasks = True
                    self.transcript.show(event)
                    self._track(event)
                    if isinstance(event, events.Result):
                        self._sum_up(event, time.monotonic() - began)
        finally:
            self.following = False
            self.transcript.end_task()

    def settle(self) -> None:
        """Bring the footer and the skills up to date, now that nothing is running."""
        if session := self._session:
            model, self.ui.skills = session.model, {s.name.lower(): s.description for s in session.skills()}
            self._set(mode=self.mode, model=model.handle, route="", window=model.context_window)
            self._count()

    def _track(self, event: events.Event) -> None:
        match event:
            case events.Routed():
                self._set(route="" if event.via == "session" else event.model, via=event.via)
            case events.Replied():
                self._set(context=self.session.context, window=event.window)
            case events.Call():
                self._count()
        if self.ui.activity != _("Stopping"):
            self.ui.set_activity(_("Thinking") if isinstance(event, events.Thinking) else _("Working"))

    def _count(self) -> None:
        with suppress(StoreError):  # the task that met the failure reports it
            total = grand_total(self.session.totals())
            rate = total.cache_hit_rate if total.calls else None
            self._set(context=self.session.context, cache_hit_rate=rate, cost=total_cost(total))

    def _set(self, **values: object) -> None:
        self.ui.footer = replace(self.ui.footer, **values)

    def _sum_up(self, result: events.Result, seconds: float) -> None:
        self.exit_status = result.exit_status
        if result.by_model:
            parts = [f"{seconds:.1f} s", total_cost(grand_total(result.by_model))]
            if len(result.by_model) > 1:
                parts += [f"{total.key} {total_cost(total)}" for total in result.by_model]
            self.transcript.say(SEPARATOR.join(parts), "quiet")

    async def _approve(self, question: events.Question) -> events.Answer:
        await asyncio.sleep(0)  # the events before the question are shown first
        keys = list(_ANSWERS) if question.rules else ["y", "n"]
        async with self._asking:
            self.transcript.question(question)
            choice = await self.ui.choose(question.title, [Choice(key, _(_ANSWERS[key][1])) for key in keys])
            self.transcript.say(f"? {question.title} {choice.label}", "quiet")
            self.transcript.gap()
        return _ANSWERS[choice.key][0]
