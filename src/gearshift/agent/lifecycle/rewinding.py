"""Going back in a session: undo, redo, diffs, and the rewind to an earlier message."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from gearshift.agent.context.history import History
from gearshift.agent.lifecycle.open_session import OpenSession
from gearshift.agent.lifecycle.undoing import tell_model
from gearshift.concurrency import in_daemon_thread
from gearshift.errors import UsageError
from gearshift.i18n import _, speaking
from gearshift.messages import User
from gearshift.store.database import Store
from gearshift.store.snapshots import tasks_of
from gearshift.workspace.snapshots.diffs import repository_diff
from gearshift.workspace.snapshots.undo import Undone
from gearshift.workspace.snapshots.undoing.undoer import Undoer

T = TypeVar("T")


class RewindPoint(Struct, frozen=True):
    """A message of the user's. One that joined a running task does not `starts_task`.

    `has_files` says whether the files can go back to it too. That takes a task whose snapshots are kept.
    """

    entry: int
    text: str
    starts_task: bool
    has_files: bool


class Rewound(Struct, frozen=True):
    """The outcome of a rewind to the message `text`.

    `undone` is what happened to the files, if they were to go back. `branch` is the session that keeps the
    conversation as it was, if that went back.
    """

    text: str
    undone: Undone | None = None
    branch: str | None = None

    @property
    def done(self) -> bool:
        """False if the files could not go back, in which case nothing did."""
        return not (self.undone and self.undone.refused)


class Rewinder:
    """Takes an open session back. Nothing is changed while a task holds the `turnstile`."""

    def __init__(self, session: OpenSession, turnstile: asyncio.Lock) -> None:
        self._session, self._turnstile = session, turnstile

    async def undo(self, *, skip: bool = False) -> Undone:
        """Take back the last task, whole or not at all. With `skip`, files that conflict are left out."""
        return await self._alone(partial(self._change_files, partial(Undoer.undo, skip=skip)))

    async def redo(self, *, skip: bool = False) -> Undone:
        """Take back the last undo, or the files of the last rewind."""
        return await self._alone(partial(self._change_files, partial(Undoer.redo, skip=skip)))

    async def diff(self, of: Literal["task", "tree", "branch"] = "task", base: str | None = None) -> str:
        """A unified diff: of the last task, the working tree, or the branch since it left its `base`."""
        settings, mask = self._session.settings, self._session.worktree.masker.text
        of_repository = partial(repository_diff, settings, of_branch=of == "branch", base=base)
        compare = self._undoer().diff if of == "task" else of_repository
        return await self._in_thread(lambda: mask(compare()))

    def undo_blocking(self, *, skip: bool = False) -> Undone:
        """`undo`, for a caller that cannot await."""
        with speaking(self._session.settings.language):
            self._require_idle()
            undone = self._undoer().undo(skip=skip)
        tell_model(self._session.history, undone)
        return undone

    def diff_blocking(self) -> str:
        """The last task's `diff`, for a caller that cannot await."""
        with speaking(self._session.settings.language):
            return self._session.worktree.masker.text(self._undoer().diff())

    def points(self) -> list[RewindPoint]:
        """The user's messages, oldest first. Those that a summary has replaced are among them."""
        log, store = self._session.log, self._session.runtime.store
        kept = {row.task for row in tasks_of(store, log.id, self._session.settings.folder)}
        points = []
        for number, message in _user_messages(store, log.id):
            task = log.task_at(number) if message.kind == "task" else None
            has_files = task is not None and task[0] in kept
            points.append(RewindPoint(number, message.text, message.kind == "task", has_files))
        return points

    async def rewind(self, entry: int, *, files: bool = True, conversation: bool = True) -> Rewound:
        """Go back to just before one of the `points`, whole or not at all.

        What the user changed in the files meanwhile is kept, as by `undo`. `redo` brings the files back.
        """
        return await self._alone(partial(self._rewind, entry, files, conversation))

    async def _rewind(self, entry: int, files: bool, conversation: bool) -> Rewound:
        session = self._session
        point = next((point for point in self.points() if point.entry == entry), None)
        if point is None:
            raise UsageError(_("The conversation has no such message."))
        if files and not point.has_files:
            raise UsageError(
                _("No snapshot is kept for that message. Only the conversation can go back to it.")
            )
        task, first_entry = (session.log.task_at(entry) if point.starts_task else None) or (0, entry)
        undoer, undone = self._undoer(), None
        if files:
            undone = await self._in_thread(partial(undoer.undo_from, task))
        if undone and (undone.refused or not conversation):
            tell_model(session.history, undone)
            return Rewound(point.text, undone)
        if not conversation:
            return Rewound(point.text)
        try:
            branch = await session.log.rewind(first_entry)
        except BaseException:
            if undone and undone.outcome == "done":
                await self._in_thread(undoer.redo)
            raise
        session.history = History(session.log)
        return Rewound(point.text, undone, branch)

    async def _change_files(self, change: Callable[[Undoer], Undone]) -> Undone:
        undone = await self._in_thread(partial(change, self._undoer()))
        tell_model(self._session.history, undone)
        return undone

    async def _alone(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do work in place of a task. Once begun it runs to its end, even if the caller stops waiting."""

        async def whole() -> T:
            try:
                await self._session.runtime.store.flush()
                return await work()
            finally:
                self._turnstile.release()

        with speaking(self._session.settings.language):
            self._require_idle()
            await self._turnstile.acquire()
            return await asyncio.shield(whole())

    async def _in_thread(self, work: Callable[[], T]) -> T:
        def spoken() -> T:
            with speaking(self._session.settings.language):
                return work()

        return await in_daemon_thread(spoken)

    def _undoer(self) -> Undoer:
        return Undoer(self._session.settings, self._session.runtime.store, self._session.log.id)

    def _require_idle(self) -> None:
        if self._turnstile.locked():
            raise UsageError(_("A task is running. Interrupt it, or wait for it, before you undo."))


def _user_messages(store: Store, session: str) -> Iterator[tuple[int, User]]:
    """What the user typed in a session, with each entry's number. SQLite picks them out, which is quick."""
    sql = """SELECT seq, CAST(body AS BLOB) FROM entries
        WHERE session = ? AND CAST(substr(body, 1, 15) AS TEXT) = '{"type":"user",' ORDER BY seq"""
    for number, body in store.iterate(sql, (session,)):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            if (message := msgspec.json.decode(body, type=User)).kind in ("task", "message"):
                yield number, message
