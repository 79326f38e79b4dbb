"""One task's timeline: a lane of calls for each model, and one of tool calls."""

from gearshift.dashboard.feed import call_line, tool_text
from gearshift.dashboard.overview import Overview, Watched
from gearshift.dashboard.words import short_name
from gearshift.display.tables import total_cost
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.ledger import Scope, grand_total

_MOST = 500


def timeline(overview: Overview, session: Watched, task: int | None) -> Json:
    """The timeline of a task, or of the session's latest. Totals cover the whole task even if bars do not."""
    task = min(task or session.task, session.task)
    scope, running = Scope(session.id, task), session.state == "running" and task == session.task
    rows = overview.calls(scope, _MOST)[::-1]
    totals = {total.key: total for total in overview.ledger.totals(scope, "model")}
    whole = grand_total(totals.values())
    tools = [
        {"key": item.id, "time": item.time, "text": tool_text(item), "failed": item.data["is_error"]}
        for item in overview.activity(scope, ["tool_result"], _MOST)
        if rows and item.time >= rows[0].call.time
    ]
    cut = _("The last {shown} of {count} calls are drawn.").format(shown=len(rows), count=whole.calls)
    return {
        "session": session.id,
        "name": short_name(session.folder),
        "task": task,
        "tasks": session.task,
        "position": _("Task {number} of {count}").format(number=task, count=session.task),
        "running": running,
        "cost": total_cost(whole),
        "lanes": [
            {"model": model, "cost": total_cost(totals[model])}
            for model in dict.fromkeys(row.call.model for row in rows)
        ],
        "calls": [call_line(row, running) | {"seconds": row.call.seconds} for row in rows],
        "tools": tools,
        "note": cut if whole.calls > len(rows) else None,
    }
