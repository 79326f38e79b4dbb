"""Takes back a session's last task, so that it can be run again in `top`."""

from msgspec import Struct

from gearshift.agent.open_session import OpenSession
from gearshift.agent.rewinding import Rewinder
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.messages import User
from gearshift.models.gear import Gear
from gearshift.models.gears import resolve_gear


class TakenBack(Struct, frozen=True):
    """A task that is no longer in the conversation or the files. `branch` is the session that keeps it."""

    number: int | None
    message: User
    was_read_only: bool
    top: Gear
    branch: str | None


async def take_back_last_task(session: OpenSession, rewinder: Rewinder) -> TakenBack:
    """Rewind the files and the conversation. Nothing changes if this raises."""
    point = next((point for point in reversed(rewinder.points()) if point.starts_task), None)
    if point is None:
        raise UsageError(_("There is no task to retry yet."))
    top = await resolve_gear(session.runtime.registry, "top", session.start.gear)
    if session.rulebook.deny.has_name("model", top.model.handle):
        message = _("A deny rule forbids {model}, the top gear. Name another under [gears].")
        raise UsageError(message.format(model=top.model.handle))
    stored = next(entry for number, entry in session.log.entries() if number == point.entry)
    task, was_read_only = session.log.task_at(point.entry), session.history.told("mode") == "read-only"
    rewound = await rewinder.rewind(point.entry, files=point.has_files)
    if rewound.undone and not rewound.done:
        message = _("The task cannot be taken back without losing later changes. `/undo` says which.")
        raise UsageError(message)
    said = stored if isinstance(stored, User) else User(point.text)
    return TakenBack(task[0] if task else None, said, was_read_only, top, rewound.branch)
