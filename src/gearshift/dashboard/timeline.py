"""One task's timeline: a lane of calls for each gear, and lanes for tool calls and checks."""

from gearshift.dashboard.feed import call_line, event_line
from gearshift.dashboard.projects import ProjectNames
from gearshift.dashboard.reader import LedgerRow, SessionSummary, StoreReader
from gearshift.display.tables import total_cost
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.totals import Scope, grand_total
from gearshift.text import gear_name

_LATEST = 500
_COSTLIEST = 20


def timeline(reader: StoreReader, session: SessionSummary, task: int | None, names: ProjectNames) -> Json:
    """The timeline of a task, or of the session's latest.

    A long task is drawn from its latest and its costliest calls. Every gear still has a lane, and the
    totals cover the whole task.
    """
    task = task or session.task
    scope, running = Scope(session.id, task), session.state == "running" and task == session.task
    drawn = [*reader.latest_calls(scope, _LATEST), *reader.costliest_calls(scope, _COSTLIEST)]
    rows = sorted({row.id: row for row in drawn}.values(), key=lambda row: row.id)
    totals = {total.key: total for total in reader.ledger.totals(scope, "gear")}
    whole = grand_total(totals.values())
    note = _("{shown} of {count} calls are shown: the latest and the most expensive.")
    return {
        "session": session.id,
        "name": names.of(session.folder),
        "task": task,
        "tasks": session.task,
        "position": _("Task {number} of {count}").format(number=task, count=session.task),
        "running": running,
        "cost": total_cost(whole),
        "lanes": [
            {"model": model, "effort": effort, "cost": total_cost(totals[gear_name(model, effort)])}
            for model, effort in dict.fromkeys((row.call.model, row.call.effort) for row in rows)
        ],
        "calls": [_call(row, running) for row in rows],
        "tools": [event_line(item) for item in reader.activity(scope, ["tool_result"], _LATEST)],
        "checks": [event_line(item) for item in reader.activity(scope, ["check"], _LATEST)],
        "note": note.format(shown=len(rows), count=whole.calls) if whole.calls > len(rows) else None,
    }


def _call(row: LedgerRow, task_runs: bool) -> Json:
    """A call with its four counts of tokens, as `gearshift cost --calls` has them."""
    call = row.call
    tokens = [f"{number:,}" for number in (call.input, call.cache_read, call.cache_write, call.output)]
    return call_line(row, task_runs) | {"seconds": call.seconds, "tokens": tokens}
