"""What sessions are doing, for other processes to watch. It holds metadata and never any content."""

import time

from gearshift import events
from gearshift.messages import Json
from gearshift.store.database import Store

_LONGEST_LABEL = 64
_SEPARATORS = str.maketrans("", "", "_-.,:")


def metadata(event: events.Event) -> Json | None:
    """The part of an event that may be shown to an onlooker, or None if it has none worth recording.

    Fields are named one by one. Free text is left out even where Gearshift wrote it, because it can quote
    a provider, which can quote the prompt.
    """
    match event:
        case events.Started():
            return {"model": event.model, "budget": event.budget}
        case events.Routed():
            return {"model": event.model, "via": event.via}
        case events.Replied() if event.context:  # a panel's answer measures no conversation
            return {"context": event.context, "window": event.window}
        case events.ToolFinished():
            return {"name": _label(event.name), "is_error": event.is_error, "by": event.by}
        case events.Retrying():
            return {
                "model": event.model,
                "attempt": event.attempt,
                "wait": event.wait,
                "status": event.status,
            }
        case events.Refused():
            return {"model": event.model, "category": event.category and _label(event.category)}
        case events.Result():
            return {"status": event.status, "cost_usd": event.cost_usd}
    return None


def record(store: Store, session: str, task: int, event: events.Event) -> None:
    """Add an event's metadata to the feed, under the event's JSON `type`."""
    if (data := metadata(event)) is not None:
        _add(store, session, task, event.type, data)


def record_resume(store: Store, session: str, task: int) -> None:
    """Note that a session was opened again, so that a task which died with it does not read as running."""
    _add(store, session, task, "resume", {})


def _add(store: Store, session: str, task: int, kind: str, data: Json) -> None:
    row = (session, task, time.time(), kind, events.to_json(data))
    store.write("INSERT INTO activity VALUES (NULL, ?, ?, ?, ?, ?)", row)


def _label(name: str) -> str:
    """A name that a model or provider chose, or `?` if it is none: a garbled call can put content there."""
    return name if len(name) <= _LONGEST_LABEL and name.translate(_SEPARATORS).isalnum() else "?"
