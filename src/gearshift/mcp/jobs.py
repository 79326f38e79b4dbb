"""Tasks in progress. Each runs in a session of its own, so concurrent calls never see each other's route."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from weakref import WeakValueDictionary

from msgspec import Struct
from msgspec.structs import replace

from gearshift.agent.lifecycle.event_stream import failure
from gearshift.agent.runtime import Runtime
from gearshift.agent.session import Events, Session
from gearshift.errors import GearshiftError, UsageError
from gearshift.events import Answer, Denial, Event, Notice, Question, Result, Text, Thinking
from gearshift.i18n import _
from gearshift.store.database import Store
from gearshift.store.sessions import find_session
from gearshift.text import one_line

AT_ONCE = 64


def session_named(store: Store, name: str) -> str:
    """The session with exactly this id. A model may make a name up, and "1" can be the start of any id."""
    with suppress(UsageError):
        if (found := find_session(store, name).id) == name.strip().lower():
            return found
    message = _("There is no session {id}. Give the session of an earlier result, or leave it out.")
    raise UsageError(message.format(id=one_line(name)))


class JobRequest(Struct, frozen=True):
    """What to `start`, in which `session` (a new one if empty), and the `model` that the call names."""

    start: Callable[[Session], Events]
    session: str
    model: str | None
    can_ask: bool


class PendingQuestion(Struct, frozen=True):
    """A question that a task is waiting on."""

    question: Question
    answer: asyncio.Future[Answer]

    def settle(self, answer: Answer) -> None:
        """Give the answer, unless the task has stopped waiting."""
        if not self.answer.done():
            self.answer.set_result(answer)


class ClientJob:
    """One task. `updates` gets its events and questions, and None once `task` has ended.

    It runs outside the request's own task: the SDK cancels every await in there, which would cut short the
    booking of an interrupted call, and a question can outlast the request that it was raised in.
    """

    task: asyncio.Task[Result]

    def __init__(self) -> None:
        self.updates: asyncio.Queue[Event | PendingQuestion | None] = asyncio.Queue()
        self.warnings: list[str] = []
        self._declined: list[Denial] = []

    def stop(self) -> None:
        """Interrupt the task. A second call does not cut short the tidying up after the first."""
        if not self.task.cancelling():
            self.task.cancel()

    def result(self) -> Result:
        """How the task ended. What the client's user did not approve counts as denied."""
        if self.task.cancelled():
            return Result(status="interrupted")
        result = self.task.result()
        return replace(result, denied=tuple(dict.fromkeys((*result.denied, *self._declined))))

    async def ask(self, question: Question) -> Answer:
        """Put a question to whoever follows this job."""
        asked = PendingQuestion(question, asyncio.get_running_loop().create_future())
        self.updates.put_nowait(asked)
        answer = await asked.answer
        if answer == "no" and question.kind != "spend":
            self._declined.append(
                Denial(one_line(f"{question.title} {question.detail}", 200), question.rules)
            )
        return answer


class Jobs:
    """Starts jobs. Those on one session run in the order in which they came."""

    def __init__(self, runtime: Runtime, model: str | None, *, yes: bool) -> None:
        self._runtime, self._model, self._yes = runtime, model, yes
        self._running: set[ClientJob] = set()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._warned: set[str] = set()

    def start(self, order: JobRequest) -> ClientJob:
        """Begin a job."""
        job = ClientJob()

        def ended(_task: object) -> None:
            self._running.discard(job)
            job.updates.put_nowait(None)

        job.task = asyncio.create_task(self._run(job, order))
        job.task.add_done_callback(ended)
        self._running.add(job)
        return job

    async def aclose(self) -> None:
        """Stop every job, and wait until its calls are booked and its commands have ended."""
        while self._running:
            for job in self._running:
                job.stop()
            await asyncio.wait([job.task for job in self._running])

    async def _run(self, job: ClientJob, order: JobRequest) -> Result:
        result = Result(status="interrupted")
        try:
            async with self._session(job, order) as session, aclosing(order.start(session)) as events:
                async for event in events:
                    if isinstance(event, Result):
                        result = event
                    elif not isinstance(event, Text | Thinking):
                        self._tell(job, event)
        except GearshiftError as error:
            return failure(error)
        return result

    def _tell(self, job: ClientJob, event: Event) -> None:
        """Pass an event on. The caller pays to read a result, so a warning goes into only one."""
        job.updates.put_nowait(event)
        if isinstance(event, Notice) and event.level == "warning" and event.text not in self._warned:
            self._warned.add(event.text)
            job.warnings.append(event.text)

    @asynccontextmanager
    async def _session(self, job: ClientJob, order: JobRequest) -> AsyncIterator[Session]:
        """The order's session, once its turn has come. It is closed again, so a terminal can resume it."""
        async with AsyncExitStack() as held:
            stored = None
            if order.session:
                stored = session_named(await self._runtime.open_store(), order.session)
                await held.enter_async_context(self._turn(stored))
            await held.enter_async_context(self._slots)
            async with Session(
                None if stored else self._model,
                standby=order.model,
                runtime=self._runtime,
                resume=stored,
                approve=job.ask if order.can_ask else None,
                yes=self._yes,
            ) as session:
                if not stored:
                    await held.enter_async_context(self._turn(session.id))
                yield session

    def _turn(self, session: str) -> asyncio.Lock:
        return self._turns.setdefault(session, asyncio.Lock())
