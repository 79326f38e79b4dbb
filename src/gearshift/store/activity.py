"""What sessions are doing, for other processes to watch. It holds metadata and never any content."""

import time

from gearshift import events
from gearshift.messages import Json
from gearshift.store.database import Store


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
        case events.Replied():
            return {"context": event.context, "window": event.window}
        case events.ToolFinished():
            return {"name": event.name[:64], "is_error": event.is_error, "by": event.by}
        case events.Retrying():
            return {
                "model": event.model,
                "attempt": event.attempt,
                "wait": event.wait,
                "status": event.status,
            }
        case events.Refused():
            return {"model": event.model, "category": event.category}
        case events.Result():
            return {"status": event.status, "cost_usd": event.cost_usd}
    return None


def record(store: Store, session: str, task: int, event: events.Event) -> None:
    """Add an event's metadata to the feed, under the event's JSON `type`."""
    if (data := metadata(event)) is not None:
        store.execute(
            "INSERT INTO activity VALUES (NULL, ?, ?, ?, ?, ?)",
            (session, task, time.time(), event.__struct_config__.tag, events.to_json(data)),
        )
