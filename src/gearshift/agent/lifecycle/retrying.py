"""Takes back a session's last task, so that it can be run again in `top`."""

from msgspec import Struct

from gearshift.agent.lifecycle.open_session import OpenSession
from gearshift.agent.lifecycle.rewinding import Rewinder
from gearshift.agent.work import Asked, TaskOptions
from gearshift.errors import UsageError
from gearshift.events import Notice
from gearshift.i18n import _
from gearshift.messages import User
from gearshift.models.gear import Gear
from gearshift.models.handles.resolver import resolve_gear


class TakenBack(Struct, frozen=True):
    """A task that is no longer in the conversation, the gear to run it in, and what to tell the user."""

    asked: Asked
    top: Gear
    notices: tuple[Notice, ...] = ()


async def take_back_last_task(session: OpenSession, rewinder: Rewinder, asked: Asked | None) -> TakenBack:
    """Rewind the files and the conversation. Nothing changes if this raises.

    `asked` is the latest task that this process began, if any.
    """
    await session.runtime.store.flush()
    point = next((point for point in reversed(rewinder.points()) if point.starts_task), None)
    number, _first_entry = (session.log.task_at(point.entry) if point else None) or (0, 0)
    if asked and asked.number > number and session.log.has_task(asked.number):
        return TakenBack(asked, await _top(session))  # it ended before its message joined the conversation
    if point is None:
        raise UsageError(_("There is no task to retry yet."))
    top = await _top(session)
    if asked is None or asked.number != number:
        stored = next(entry for at, entry in session.log.entries() if at == point.entry)
        images = [image.data for image in stored.images] if isinstance(stored, User) else []
        was_read_only = session.history.told("mode") == "read-only"
        asked = Asked(point.text, TaskOptions(images=images), "ask" if was_read_only else "coder")
    rewound = await rewinder.rewind(point.entry, files=point.has_files)
    if rewound.undone and not rewound.done:
        message = _("The task cannot be taken back without losing later changes. `/undo` says which.")
        raise UsageError(message)
    told = _("The last task was taken back. To resume it as it was: gearshift --resume {id}")
    notices = [Notice(told.format(id=rewound.branch))]
    if not point.has_files:
        notices.append(Notice(_("No snapshot of it is kept, so its changes to files stay."), "warning"))
    return TakenBack(asked, top, tuple(notices))


async def _top(session: OpenSession) -> Gear:
    """The gear to retry in. Raises unless it can be called."""
    top = await resolve_gear(session.runtime.registry, "top", session.start.gear)
    if session.rulebook.deny.has_name("model", top.model.handle):
        message = _("A deny rule forbids {model}, the top gear. Name another under [gears].")
        raise UsageError(message.format(model=top.model.handle))
    session.gateway(session.start, lambda _event: None, None).check(top.model)
    return top
