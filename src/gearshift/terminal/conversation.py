"""The open session as the terminal holds it: opening it, following its tasks, and its questions."""

import asyncio
import time
from contextlib import AsyncExitStack, ExitStack, aclosing, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gearshift import events
from gearshift.agent.runtime import Runtime
from gearshift.agent.session import Events, Session
from gearshift.agent.skills.skill import Skill
from gearshift.display.tables import total_cost
from gearshift.errors import StoreError
from gearshift.i18n import _
from gearshift.metering.totals import grand_total
from gearshift.settings.schema import Settings
from gearshift.terminal.footer import SEPARATOR
from gearshift.terminal.launch import Launch
from gearshift.terminal.menu import SlashCommand
from gearshift.terminal.questions import answer_text, decide
from gearshift.terminal.rendering.transcript import Transcript
from gearshift.terminal.ui import Ui
from gearshift.text import gear_name
from gearshift.workspace.permissions.permissions import Mode

if TYPE_CHECKING:
    from gearshift.dashboard.server import Dashboard


class Conversation:
    """One session at a time, shown on one terminal. `mode` is what plain input runs in.

    The sessions share one `runtime`, until the settings are read again.
    """

    def __init__(self, ui: Ui, launch: Launch) -> None:
        self.ui, self.launch = ui, launch
        self.runtime = Runtime(launch.settings)
        self.transcript = Transcript(ui, colour=not launch.settings.env.get("NO_COLOR"))
        self.mode: Mode = "ask" if launch.read_only else "coder"
        self.following = False
        self.exit_status = 0
        self._session: Session | None = None
        self._session_stack, self._runtime_stack = AsyncExitStack(), AsyncExitStack()
        self._serving = ExitStack()
        self._dashboard: Dashboard | None = None
        self._asking = asyncio.Lock()
        self._warming: asyncio.Task[None] | None = None
        self._has_tasks = self._stopping = False
        ui.live = self.transcript.live

    @property
    def settings(self) -> Settings:
        """The settings of the open session."""
        return self.runtime.settings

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

    async def open(self, settings: Settings, model: str | None, resume: str | bool) -> None:
        """Open a session in place of the current one, which stays open if that fails."""
        shares = self.is_open and settings is self.settings
        async with AsyncExitStack() as runtime_stack, AsyncExitStack() as session_stack:
            runtime = self.runtime if shares else await runtime_stack.enter_async_context(Runtime(settings))
            approve = self._approve if self.ui.attended else None
            session = Session(model, runtime=runtime, resume=resume, approve=approve, yes=self.launch.yes)
            await session_stack.enter_async_context(session)
            await self.before_change()
            # The two stacks now take over what is to be closed: the old session, and then its runtime.
            self._session_stack = _exchanged(session_stack, self._session_stack)
            if not shares:
                self._runtime_stack = _exchanged(runtime_stack, self._runtime_stack)
            self.runtime, self._session, self._has_tasks = runtime, session, bool(resume)
        self.ui.mcp_servers = list(settings.mcp_servers)
        await self.find_skills()
        if resume and self.ui.attended:
            self.transcript.replay(session.messages)
            self.transcript.say(_("Resumed session {id}.").format(id=session.id), "quiet")

    async def close(self) -> None:
        """Close the session, and say how to return to it."""
        async with self._runtime_stack, self._session_stack:
            with self._serving:
                await self.before_change()
                if self._session and self._has_tasks and self.ui.attended:
                    self.transcript.gap()
                    self.transcript.say(
                        _("To go on: gearshift --resume {id}").format(id=self.session.id), "quiet"
                    )
                self._session = None

    async def dashboard(self) -> "Dashboard":
        """The dashboard, served from the first call until the terminal closes."""
        await asyncio.to_thread(__import__, "gearshift.dashboard.server")
        from gearshift.dashboard.server import Dashboard

        self._dashboard = self._dashboard or self._serving.enter_context(Dashboard(self.settings.paths))
        return self._dashboard

    async def find_skills(self) -> dict[str, Skill]:
        """Read the skills from disk, and offer them for completion."""
        skills = {skill.name.lower(): skill for skill in await asyncio.to_thread(self.session.skills)}
        self.ui.skills = {name: SlashCommand(s.description, s.argument_hint) for name, s in skills.items()}
        return skills

    async def follow(self, stream: Events) -> events.Result | None:
        """Show a task's events until it ends. Its prompt then stays cached while the user thinks."""
        await self.before_change()
        began, result = time.monotonic(), None
        self.following, self._stopping = True, False
        try:
            async with aclosing(stream):
                async for event in stream:
                    self._has_tasks = True
                    if self._stopping and isinstance(event, events.Started):
                        self.session.interrupt()  # it was stopped before it began, as a retry can be
                    self.transcript.show(event)
                    self._track(event)
                    if isinstance(event, events.Result):
                        self._sum_up(result := event, time.monotonic() - began)
        finally:
            self.following = False
            self.transcript.end_task()
        if self.ui.attended:
            self._warming = asyncio.create_task(self.session.keep_warm(self._show_idle))
            await self.find_skills()  # the task may have written one
        return result

    def stop_task(self) -> None:
        """End the task that is being followed."""
        self._stopping = True
        self.ui.set_activity(_("Stopping"))
        self.session.interrupt()

    async def before_change(self) -> None:
        """Give up what depends on the conversation as it is: its warm cache, and any offer to go on."""
        self.ui.offer = ""
        await self.stop_warming()

    async def stop_warming(self) -> None:
        """Stop keeping the last task's prompt cached."""
        if warming := self._warming:
            await asyncio.sleep(0)  # It must begin, or the session would hold that prompt for a later call.
            warming.cancel()
            await asyncio.wait([warming])
            self._warming = None

    def settle(self) -> None:
        """Bring the footer up to date, now that nothing is running."""
        if session := self._session:
            gear, window = session.gear.handle, session.model.context_window
            self.update_footer(mode=self.mode, model=gear, route="", window=window, policy=session.policy)
            self._measure()

    def update_footer(self, **values: object) -> None:
        """Change some parts of the footer."""
        self.ui.footer = replace(self.ui.footer, **values)

    def _track(self, event: events.Event) -> None:
        match event:
            case events.Routed():
                route = "" if event.via == "session" else gear_name(event.model, event.effort)
                self.update_footer(route=route, via=event.via)
            case events.Replied(agent=events.LEAD):
                self.update_footer(context=self.session.context, window=event.window)
            case events.Call():
                self._measure()
        if not self._stopping:
            self.ui.set_activity(_("Thinking") if isinstance(event, events.Thinking) else _("Working"))

    def _show_idle(self, event: events.Event) -> None:
        """Show what keeping the cache alive did and cost."""
        if isinstance(event, events.Notice):
            self.transcript.gap()
            self.transcript.say(event.text, "quiet")
        if isinstance(event, events.Call | events.Notice):
            self._measure()
            self.ui.redraw()

    def _is_sandboxed(self) -> bool:
        """Whether commands are confined. `--yes` runs them outside, wherever that is allowed."""
        must_confine = self.ui.footer.mode == "ask" or self.settings.sandbox.mode == "required"
        return self.session.sandbox.state == "on" and (must_confine or not self.launch.yes)

    def _measure(self) -> None:
        self.update_footer(sandboxed=self._is_sandboxed())
        with suppress(StoreError):  # the task that met the failure reports it
            total = grand_total(self.session.totals())
            rate = total.cache_hit_rate if total.calls else None
            self.update_footer(context=self.session.context, cache_hit_rate=rate, cost=total_cost(total))

    def _sum_up(self, result: events.Result, seconds: float) -> None:
        self.exit_status = result.exit_status
        if result.by_model:
            parts = [f"{seconds:.1f} s", total_cost(grand_total(result.by_model))]
            if len(result.by_model) > 1:
                parts += [f"{total.key} {total_cost(total)}" for total in result.by_model]
            self.transcript.say(SEPARATOR.join(parts), "quiet")

    async def _approve(self, question: events.Question) -> events.Decision:
        await asyncio.sleep(0)  # the events before the question are shown first
        async with self._asking:
            self.transcript.question(question)
            decision = await decide(question, self.ui)
            self.transcript.say(f"? {question.title} {answer_text(decision)}", "quiet")
            self.transcript.gap()
        return decision


def _exchanged(opened: AsyncExitStack, old: AsyncExitStack) -> AsyncExitStack:
    """Take what a stack has opened out of it, and have it close the `old` stack instead."""
    kept = opened.pop_all()
    opened.push_async_exit(old)
    return kept
