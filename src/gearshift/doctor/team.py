"""Whether the team's ledger, if there is one, can be booked to."""

from gearshift.agent.runtime import Runtime
from gearshift.doctor.finding import Finding
from gearshift.errors import GearshiftError
from gearshift.i18n import _
from gearshift.metering.ledgers.base import CAPS
from gearshift.metering.opening import catch_up_with_team, has_team


async def check_team(runtime: Runtime, *, private: bool) -> list[Finding]:
    """One finding if `GEARSHIFT_LEDGER_URL` is set. A `private` one names neither the host nor the role."""
    if not has_team(runtime.settings):
        return []
    try:
        standings = await catch_up_with_team(runtime.settings, await runtime.open_store())
    except GearshiftError as error:
        detail = _("It cannot be used. Run doctor without --live to see why.") if private else str(error)
        return [Finding("team", "broken", detail)]
    caps = ", ".join(_(cap.label) for key, cap in CAPS.items() if key in standings)
    detail = _("connected; caps: {caps}").format(caps=caps) if caps else _("connected; no cap")
    return [Finding("team", "ok", detail)]
