"""A log of what sessions do, which the dashboard reads. It holds no prompt, reply or file content."""

import time

from gearshift import events
from gearshift.messages import Json
from gearshift.store.database import Store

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


def record(store: Store, session: str, task: int, event: events.Event) -> None:
    """Record an event's metadata under the event's JSON `type`. An agent is named unless it is the lead."""
    data = metadata(event)
    if data is None:
        return
    if event.agent != events.LEAD:
        data["agent"] = event.agent
    _add(store, session, task, event.type, data)


def record_resume(store: Store, session: str, task: int) -> None:
    """Record that a session was opened again, so that its killed task is not shown as running."""
    _add(store, session, task, "resume", {})


def _add(store: Store, session: str, task: int, kind: str, data: Json) -> None:
    row = (session, task, time.time(), kind, events.to_json(data))
    store.write("INSERT INTO activity VALUES (NULL, ?, ?, ?, ?, ?)", row)


def _label(name: str) -> str:
    """A name that a model or provider chose, or `?` if it looks like content from a garbled call."""
    return name if len(name) <= _LONGEST_LABEL and name.translate(_SEPARATORS).isalnum() else "?"
