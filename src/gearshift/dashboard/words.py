"""The page's fixed words. Its scripts hold none, so the page is translated with the rest of Gearshift."""

from gearshift.i18n import N_, _
from gearshift.messages import Json

STATES = {
    "running": N_("Running"),
    "idle": N_("Idle"),
    "ended": N_("Ended"),
    "killed": N_("Killed"),
    "deleted": N_("Only in the ledger"),
}
STATUSES = {
    "done": N_("done"),
    "failed": N_("failed"),
    "refused": N_("refused"),
    "limit": N_("stopped at a limit"),
    "interrupted": N_("interrupted"),
    "killed": N_("killed"),
}
LIMITS = {
    "budget": N_("stopped by a budget"),
    "pause": N_("stopped at the spending pause"),
    "time": N_("timed out"),
    "turns": N_("stopped at the turn limit"),
    "loop": N_("stopped for repeating itself"),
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
FAULTS = {
    "transient": N_("The provider was busy or could not be reached."),
    "quota": N_("The account's credit or quota is spent."),
    "auth": N_("The credential is missing or wrong."),
    "not_entitled": N_("The account's plan does not include this model."),
    "unknown_model": N_("The provider does not know this model."),
    "image": N_("The provider rejected a picture."),
    "overflow": N_("The prompt did not fit the context window."),
    "no_tools": N_("The model has no native tool calls."),
    "stale_reasoning": N_("The provider rejected earlier reasoning."),
    "invalid": N_("The request was rejected, or the reply could not be read."),
}
CAUSES = {
    "check": N_("The check kept failing."),
    "weakened tests": N_("The check passed only because tests were weakened."),
    "loop": N_("The model kept repeating itself."),
    "unusable replies": N_("The model's replies could not be used."),
    "no progress": N_("A command kept failing after each round of edits."),
    "provider": N_("The provider kept failing."),
}
VIAS = {
    "session": N_("The session's own gear."),
    "use": N_("The model asked for this gear."),
    "skill": N_("A skill asked for this gear."),
    "shift": N_("The task was going badly, so it moved to a stronger gear."),
    "retry": N_("You took the task back with /retry, and it ran again in the top gear."),
    "relay": N_("After the first edit, the work moved to a cheaper gear."),
    "refusal fallback": N_("The provider refused, so another model took over."),
    "outage fallback": N_("The provider was failing, so another model took over."),
    "delegate": N_("One question was sent to another model."),
    "task": N_("A worker took on a job in a conversation of its own."),
    "panel": N_("Several models answered the same question."),
    "compaction": N_("The conversation was summed up to make room."),
    "keep-alive": N_("A small call kept the prompt cache from expiring."),
    "tune": N_("A trial that gearshift tune ran."),
    "doctor": N_("A test call that gearshift doctor made."),
}


def task_ending(task: int, result: Json) -> str:
    """How a task ended, from its result in the activity log, such as `Task 2: timed out`."""
    ending = LIMITS.get(result.get("limit", "")) or STATUSES[result["status"]]
    return f"{_('Task {number}').format(number=task)}: {_(ending)}"


def words() -> Json:
    """Every label of the page, by the name that its script uses."""
    return {
        # Translators: the tag of your language, such as pt-BR. It sets how the page writes dates.
        "language": _("en-GB"),
        "title": _("Gearshift dashboard"),
        "team": _("Team"),
        "live": _("Live"),
        "paused": _("Paused"),
        "disconnected": _("Disconnected"),
        "lost": _(
            "The dashboard has stopped, so this page is out of date. Run `gearshift dash` for a new link."
        ),
        "pause": _("Pause updates"),
        "theme": _("Switch between light and dark"),
        "sessions": _("Sessions"),
        "sessionGear": _("Session gear"),
        "route": _("Current route"),
        "lastRoute": _("Last route"),
        "showAll": _("Show all sessions"),
        "findSession": _("Find a session"),
        "sessionList": _("All sessions"),
        "searchHint": _("Search by id, folder or model"),
        "newest": _("Newest"),
        "sort": _("Sort by"),
        "allProjects": _("Show all projects"),
        "previousPage": _("Previous page"),
        "nextPage": _("Next page"),
        "noMatch": _("No session matches."),
        "deleted": _(STATES["deleted"]),
        "timeline": _("Task timeline"),
        "earlier": _("Earlier task"),
        "later": _("Later task"),
        "tools": _("Tools"),
        "checks": _("Checks"),
        "markCall": _("Answered"),
        "markBroken": _("Failed, refused or cut off"),
        "markPending": _("Waiting for the reply"),
        "markPassed": _("Check passed"),
        "markFailed": _("Check failed"),
        "markTool": _("Tool ended"),
        "markToolError": _("Tool failed"),
        "viaLegend": _("What each via means"),
        "vias": {via: _(meaning) for via, meaning in VIAS.items()},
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
        "shifts": _("Tasks that shifted up"),
        "byGear": _("By gear"),
        "byVia": _("By reason"),
        "byUser": _("By user"),
        "byModel": _("By model"),
        "byProject": _("By project"),
        "time": _("Time"),
        "gear": _("Gear"),
        "outcome": _("Outcome"),
        "tokens": [_("Input"), _("Cache read"), _("Cache write"), _("Output")],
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
