"""The rows in the user's store that the team's database has yet to confirm, and what it is told of them."""

import re
import time

import msgspec
from msgspec import Struct

from gearshift.events import Call
from gearshift.messages import Json
from gearshift.metering.ledgers.rows import CALL_COLUMNS, head_of, result_of, to_call
from gearshift.store.database import Store
from gearshift.text import printable, well_formed

BATCH = 200
_LONGEST_NAME = 150
# A local server can name its model by the path of its file.
_FOLDERS_IN_HANDLE = re.compile(r"(?<=:)(?:[/\\~.]|[A-Za-z]:[/\\]).*[/\\]")


class Batch(Struct, frozen=True):
    """Calls that have ended, and the ids of those that were never made. `ids` names them all."""

    ids: list[str]
    closed: list[Json]
    withdrawn: list[str]


class Outbox:
    """Holds each row from when it is opened until one team's database has booked it."""

    def __init__(self, store: Store, team: str) -> None:
        self._store, self._team = store, team

    def add(self, id: str, row: int, project: str) -> None:
        """Add a row, in the transaction that opens it."""
        self._store.execute("INSERT INTO outbox VALUES (?, ?, ?, ?)", (id, self._team, row, project))

    def withdraw(self, id: str) -> None:
        """Mark a call that was never made, though the database may hold a reservation for it."""
        self._store.write("UPDATE outbox SET call = NULL WHERE key = ?", (id,))

    def remove(self, ids: list[str]) -> None:
        """Forget rows that the database has confirmed."""
        if ids:
            sql = "DELETE FROM outbox WHERE key IN (SELECT value FROM json_each(?))"
            self._store.write(sql, (msgspec.json.encode(ids).decode(),))

    def ready(self) -> Batch:
        """The oldest rows that can be sent, whichever process wrote them."""
        sql = f"""SELECT key, name, user, {CALL_COLUMNS} FROM outbox LEFT JOIN calls ON id = call
            WHERE team = ? AND reserved IS NULL ORDER BY key LIMIT {BATCH}"""
        rows = self._store.execute(sql, (self._team,))
        closed = [as_sent(id, project, user, to_call(call)) for id, project, user, *call in rows if call[0]]
        return Batch([row[0] for row in rows], closed, [row[0] for row in rows if not row[3]])

    def seen_uncapped(self) -> bool:
        """Whether this machine last saw that the team has no cap."""
        return bool(self._store.execute("SELECT 1 FROM uncapped_teams WHERE team = ?", (self._team,)))

    def remember(self, *, capped: bool) -> None:
        """Keep whether the team has a cap, for when its database is down."""
        if capped and self.seen_uncapped():
            self._store.write("DELETE FROM uncapped_teams WHERE team = ?", (self._team,))
        elif not capped and not self.seen_uncapped():
            self._store.write("INSERT OR IGNORE INTO uncapped_teams VALUES (?)", (self._team,))


def as_sent(id: str, project: str, user: str, call: Call) -> Json:
    """A call as the database takes it. Nothing else ever leaves the machine."""
    fields = dict(zip(CALL_COLUMNS.split(", "), (*head_of(call), *result_of(call)), strict=True))
    fields |= {"id": id, "project": project, "member": user, "effort": call.effort or ""}
    fields["age"] = max(0.0, time.time() - fields.pop("time"))
    fields["cost"] = fields["cost"] and max(0, fields["cost"])
    for handle in ("model", "requested"):
        fields[handle] = _FOLDERS_IN_HANDLE.sub("", fields[handle])
    return {key: storable(value) if isinstance(value, str) else value for key, value in fields.items()}


def storable(name: str) -> str:
    """A name that PostgreSQL can store and index. One that it refused would hold up every later row."""
    name = name[:_LONGEST_NAME]
    return name if name.isprintable() else printable(well_formed(name))
