"""The page's fixed words. Its files hold none, so that it speaks the language of the terminal."""

from pathlib import PurePath

from gearshift.i18n import N_, _

STATES = {"running": N_("Running"), "idle": N_("Idle"), "ended": N_("Ended"), "killed": N_("Killed")}
STATUSES = {
    "done": N_("done"),
    "failed": N_("failed"),
    "refused": N_("refused"),
    "limit": N_("stopped at a limit"),
    "interrupted": N_("interrupted"),
}
OUTCOMES = {
    "end": N_("Reply"),
    "tool_calls": N_("Reply with tool calls"),
    "length": N_("Reply cut off"),
    "refusal": N_("Reply stopped"),
    "guardrail": N_("Reply stopped by a policy"),
    "error": N_("Call failed"),
    "interrupted": N_("Call interrupted"),
}


def short_name(folder: str) -> str:
    """What a folder is called where there is no room for its path."""
    return PurePath(folder).name or folder


def words() -> dict[str, str]:
    """Every label of the page, by the name that its script uses."""
    return {
        # Translators: the tag of your language, such as pt-BR. It sets how the page writes dates.
        "language": _("en-GB"),
        "title": _("Gearshift dashboard"),
        "live": _("Live"),
        "paused": _("Paused"),
        "disconnected": _("Disconnected"),
        "lost": _(
            "The dashboard has stopped, so this page is out of date. Run `gearshift dash` for a new link."
        ),
        "pause": _("Pause updates"),
        "theme": _("Switch between light and dark"),
        "sessions": _("Sessions"),
        "sessionModel": _("Session model"),
        "route": _("Current route"),
        "lastRoute": _("Last route"),
        "showAll": _("Show all sessions"),
        "timeline": _("Task timeline"),
        "earlier": _("Earlier task"),
        "later": _("Later task"),
        "tools": _("Tools"),
        "noCalls": _("This task has made no calls."),
        "callList": _("Each call"),
        "feed": _("Live feed"),
        "everything": _("Everything"),
        "routing": _("Routing"),
        "noLines": _("Nothing to show yet."),
        "spend": _("Spend"),
        "today": _("Today"),
        "week": _("7 days"),
        "month": _("30 days"),
        "all": _("All time"),
        "noSpend": _("No calls were booked in this period."),
        "total": _("Total"),
        "alone": _("Estimate against the session model alone"),
        "cache": _("Cache hit rate"),
        "byModel": _("By model"),
        "byProject": _("By project"),
        "time": _("Time"),
        "model": _("Model"),
        "outcome": _("Outcome"),
        "calls": _("Calls"),
        "cached": _("Cached"),
        "cost": _("Cost"),
        "emptyTitle": _("No sessions yet"),
        "emptyText": _(
            "Start one in another terminal. It shows here at once, with its routes and what they cost."
        ),
        "emptyTerminal": _("Open the terminal"),
        "emptyRun": _("Run one task"),
        "emptyRunCommand": _('gearshift run "explain this project"'),
        "emptyDemo": _("See this page filled, with no key"),
        "privacy": _("Read-only. Prompts, replies and file contents are never shown here."),
    }
