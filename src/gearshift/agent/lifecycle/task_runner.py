"""Runs the tasks of one session, one at a time, each as a stream of events."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any

from gearshift.agent.lifecycle.event_stream import EventStream, accounted
from gearshift.agent.lifecycle.open_session import OpenSession
from gearshift.agent.session_gear import SessionGear
from gearshift.agent.task import Task
from gearshift.errors import StoreLockedError, UsageError
from gearshift.events import Event, Notice, Result, Started
from gearshift.i18n import _
from gearshift.models.handles.resolver import resolve_gear
from gearshift.store import activity
from gearshift.text import well_formed
from gearshift.tools.base import Tool
from gearshift.workspace.permissions.permissions import Permissions

Events = AsyncGenerator[Event, None]
_LAST_LOOK_SECONDS = 0.4  # how long a task that is out of time may still take to list what it changed


class TaskRunner:
    """`turnstile` is held by the task that is running. `tools` are the user's own."""

    def __init__(self, session: OpenSession, tools: Sequence[Tool[Any]]) -> None:
        self.session = session
        self.turnstile = asyncio.Lock()
        self._tools = tools
        self._stream: EventStream | None = None
        self._closing = False

    async def run(
        self,
        title: str,
        work: Callable[[Task], Awaitable[str]],
        permissions: Permissions,
        *,
        model: str | None = None,
        timeout: float | None = None,
        begun: Callable[[int], None] | None = None,
    ) -> Events:
        """Do some work as a task, after any that is running.

        `model` stands in for the session's gear. `begun` is given the task's number at once.
        """
        if not title.strip():
            raise UsageError(_("The task is empty. Say what should be done."))
        stream = EventStream(self.turnstile.release, self.session.settings.language)
        task: Task | None = None

        async def begin() -> str:
            nonlocal task
            if self._closing:
                raise UsageError(_("The session was closed before this task began."))
            number = self.session.log.begin_task(self.session.worktree.masker.text(well_formed(title)))
            if begun:
                begun(number)
            task = await self._equip(number, stream, permissions, model)
            answer = await work(task)
            with suppress(StoreLockedError):  # the writes still wait, and the answer is paid for
                await self.session.runtime.store.flush()
            return answer

        async def finish(result: Result) -> Result:
            left = None if timeout is None else max(_LAST_LOOK_SECONDS, began + timeout - time.monotonic())
            calls, files = (task.gateway.calls, await self._changed_files(task, left)) if task else ([], [])
            return accounted(result, self.session.log.id, calls, files, permissions.denied)

        await self.turnstile.acquire()  # released by the work, since a reader may never ask for more
        began = time.monotonic()
        async with aclosing(stream.events(begin, finish, timeout)) as events:
            self._stream = stream
            async for event in events:
                yield event

    def interrupt(self) -> None:
        """End the running task, if any."""
        if self._stream:
            self._stream.interrupt()

    async def aclose(self) -> None:
        """End the running task, and begin no other."""
        self._closing = True
        if self._stream:
            await self._stream.stop()

    async def _equip(
        self, number: int, stream: EventStream, permissions: Permissions, model: str | None
    ) -> Task:
        session, log = self.session, self.session.log
        stream.observers.append(activity.TaskActivity(session.runtime.store, log.id, number).record)
        if session.trace:
            stream.observers.append(session.trace(log.id, number, lambda: session.history.prefix.tools))
        start = session.start
        if model:
            start = SessionGear(await resolve_gear(session.runtime.registry, model, start.gear))
            permissions.check_model(start.gear.model.handle)
        task = await session.equip(start, permissions, self._tools, stream.emit)
        stream.emit(Started(log.id, start.gear.model.handle, task.gateway.budget.caps, start.gear.effort))
        return task

    async def _changed_files(self, task: Task, seconds: float | None) -> list[str]:
        snapshots = self.session.worktree.snapshots
        files = await snapshots.end_task(seconds)
        if snapshots.caveat:
            task.emit(Notice(snapshots.caveat, "warning"))
        return files
