"""Talks to the team's database from a thread, so that neither it nor `psycopg` holds up the event loop."""

import asyncio
import contextvars
import queue
import threading
from concurrent.futures import Future

import msgspec
from msgspec import Struct

from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.team.address import FORMAT, Address, require_format, unreachable

ANSWER_SECONDS = 8
_Letters = queue.SimpleQueue[tuple[str, Future[str]] | None]


class TeamAnswer(Struct, frozen=True):
    """The database's answer, in picodollars: each cap with what is spent and reserved, and any grant."""

    format: int
    standings: dict[str, tuple[int, int, int]] = {}
    granted: int | None = None


class Link:
    """Sends messages to `gearshift.exchange`, in order.

    The thread is a daemon of its own, and not one of a pool, so a server that hangs cannot delay an exit.
    """

    def __init__(self, address: Address) -> None:
        self._address = address
        self._letters: _Letters | None = None

    async def exchange(self, message: Json) -> TeamAnswer:
        """Send a message, and return the answer. Cancelling this does not take the message back."""
        if self._letters is None:
            self._letters = queue.SimpleQueue()
            arguments = (_serve, self._address, self._letters)
            threading.Thread(target=contextvars.copy_context().run, args=arguments, daemon=True).start()
        answer: Future[str] = Future()
        self._letters.put((msgspec.json.encode({"format": FORMAT, **message}).decode(), answer))
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                verdict = msgspec.json.decode(await asyncio.wrap_future(answer), type=TeamAnswer)
        except TimeoutError:
            self.close()  # the next message gets a new thread and connection
            raise unreachable(_("no answer in {count} seconds").format(count=ANSWER_SECONDS)) from None
        require_format(verdict.format)
        return verdict

    def close(self) -> None:
        """Let the thread end once it has sent what it holds."""
        if self._letters:
            self._letters.put(None)
            self._letters = None


def _serve(address: Address, letters: _Letters) -> None:
    database = None
    while letter := letters.get():
        message, answer = letter
        if not answer.set_running_or_notify_cancel():
            continue
        try:
            from gearshift.metering.team.database import Database

            database = database or Database(address)
            answer.set_result(database.execute("SELECT gearshift.exchange(%s::jsonb)::text", [message])[0][0])
        except Exception as error:  # it is raised again where the answer is awaited
            answer.set_exception(error)
    if database:
        database.close()
