"""A log of what sessions do, which the dashboard reads. It holds no prompt, reply or file content."""

import asyncio
import time
from contextlib import suppress

from gearshift import events
from gearshift.errors import StoreError
from gearshift.messages import Json
from gearshift.store.database import Row, Store

_DELAY_SECONDS = 0.05
_MOST_WAITING = 100
_LONGEST_LABEL = 64
_SEPARATORS = str.maketrans("", "", "_-.,:")


def metadata(event: events.Event) -> Json | None:
    """The fields of an event that are safe to show, or None if the event is not recorded.

    Each field is picked by name, so a new one is never recorded by accident. Free text is left out even
    where Gearshift wrote it, because it can quote a provider, which can quote the prompt.
    """
    match event:
        case events.Started():
            return {"model": event.model, "effort": event.effort, "budget": event.budget}
        case events.Routed():
            return {"model": event.model, "effort": event.effort, "via": event.via, "cause": event.cause}
        case events.Replied() if event.context and event.agent == events.LEAD:
            # Only the lead's replies say how large the session's own conversation is.
            return {"context": event.context, "window": event.window}
        case events.ToolFinished(id="check", name="check"):
            return None  # the `Checked` event that follows says the same
        case events.ToolFinished():
            return {"name": _label(event.name), "is_error": event.is_error}
        case events.Retrying():
            return {
                "model": event.model,
                "attempt": event.attempt,
                "wait": event.wait,
                "status": event.status,
            }
        case events.Refused():
            return {"model": event.model, "category": event.category and _label(event.category)}
        case events.Checked():
            return {"passed": event.passed}
        case events.Result():
            return {"status": event.status, "limit": event.limit, "cost_usd": event.cost_usd}
    return None


class TaskActivity:
    """Records the events of one task. Rows are written a few at a time, so that no turn waits for them."""

    def __init__(self, store: Store, session: str, task: int) -> None:
        self._store, self._session, self._task = store, session, task
        self._rows: list[Row] = []
        self._timer: asyncio.TimerHandle | None = None

    def record(self, event: events.Event) -> None:
        """Record an event's metadata under its JSON `type`. An agent is named unless it is the lead."""
        data = metadata(event)
        if data is None:
            return
        if event.agent != events.LEAD:
            data["agent"] = event.agent
        self._rows.append((self._session, self._task, time.time(), event.type, events.to_json(data)))
        if isinstance(event, events.Started | events.Result) or len(self._rows) >= _MOST_WAITING:
            self._write()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_DELAY_SECONDS, self._write)

    def _write(self) -> None:
        """Write the rows that are waiting. If the store is failing, the task's own next write reports it."""
        rows, self._rows = self._rows, []
        if self._timer:
            self._timer.cancel()
            self._timer = None
        with suppress(StoreError):
            _add(self._store, rows)


def record_resume(store: Store, session: str, task: int) -> None:
    """Record that a session was opened again, so that its killed task is not shown as running."""
    _add(store, [(session, task, time.time(), "resume", "{}")])


def _add(store: Store, rows: list[Row]) -> None:
    marks = ", ".join(["(NULL, ?, ?, ?, ?, ?)"] * len(rows))
    store.write(f"INSERT INTO activity VALUES {marks}", [value for row in rows for value in row])


def _label(name: str) -> str:
    """A name that a model or provider chose, or `?` if it looks like content from a garbled call."""
    return name if len(name) <= _LONGEST_LABEL and name.translate(_SEPARATORS).isalnum() else "?"
