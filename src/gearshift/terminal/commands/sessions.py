"""The commands that leave the session, for another or for good."""

import asyncio

from gearshift.display.tables import moment, table, total_cost
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.metering.totals import Scope
from gearshift.store.sessions import list_sessions
from gearshift.terminal.conversation import Conversation
from gearshift.terminal.ui import Option, Signal
from gearshift.text import one_line

_RESUMABLE = 200


async def resume(talk: Conversation, session: str) -> None:
    """`/resume [ID]`."""
    if not session:
        picked = await talk.ui.pick(_("Resume"), _earlier_sessions(talk), saves=False)
        session = picked.value if picked else ""
    if session and talk.session.id.startswith(session.lower()):
        raise UsageError(_("That session is the one that is open."))
    if session:
        await talk.open(talk.settings, None, session)


async def _earlier_sessions(talk: Conversation) -> list[Option]:
    found = list_sessions(talk.runtime.store, talk.settings.folder, _RESUMABLE, conversations=True)
    cells = []
    for info in found:
        if info.id != talk.session.id:
            cost = total_cost(talk.runtime.reports.total(Scope(info.id)))
            cells.append((moment(info.updated), cost, one_line(info.title, 36), info.id))
            await asyncio.sleep(0)  # keys are taken between the sums
    if not cells:
        raise UsageError(_("There is no earlier session in this folder."))
    rows = table(cells, range(1, 2)).split("\n")
    return [Option(cell[-1], row) for cell, row in zip(cells, rows, strict=True)]


async def start_new(talk: Conversation, _argument: str) -> None:
    """`/new`."""
    await talk.open(await asyncio.to_thread(talk.launch.reload), talk.launch.model, False)
    talk.transcript.say(_("A new session, on {model}.").format(model=talk.session.gear.handle), "quiet")


async def leave(talk: Conversation, _argument: str) -> None:
    """`/exit`."""
    talk.ui.inputs.put_nowait(Signal.LEAVE)
