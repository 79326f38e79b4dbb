"""The feed: calls from the ledger and events from the activity log, merged by time."""

from collections.abc import Collection, Sequence

from gearshift.dashboard.projects import ProjectNames
from gearshift.dashboard.reader import Activity, KilledTask, LedgerRow, StoreReader
from gearshift.dashboard.selection import FeedFilter
from gearshift.dashboard.words import CAUSES, FAULTS, OUTCOMES, VIAS, task_ending
from gearshift.display.tables import call_cost
from gearshift.events import LEAD, Call
from gearshift.i18n import _
from gearshift.messages import Json, Via
from gearshift.metering.totals import Scope
from gearshift.text import count

_MOST_LINES = 150
_ROUTING_EVENTS = ("route", "retry", "refusal", "check")
_OTHER_EVENTS = ("start", "tool_result", "result")
# These calls go to another model with no route event, so the Routing filter shows the calls themselves.
# They are limited, so that one large fan-out does not push out every other line.
_SIDE_CALLS: tuple[Via, ...] = ("delegate", "panel", "compaction")
_MOST_SIDE_CALLS = 50


def feed(
    reader: StoreReader,
    session: str | None,
    topic: FeedFilter,
    running: Collection[tuple[str, int]],
    killed: Sequence[KilledTask],
    names: ProjectNames,
) -> list[Json]:
    """The latest lines of one session or of all, newest first. `running` holds each live (session, task)."""
    scope = Scope(session)
    if topic == "routing":
        activity = reader.activity(scope, _ROUTING_EVENTS, _MOST_LINES)
        calls = reader.latest_calls(scope, _MOST_SIDE_CALLS, _SIDE_CALLS)
    else:
        activity = reader.activity(scope, _ROUTING_EVENTS + _OTHER_EVENTS, _MOST_LINES)
        calls = reader.latest_calls(scope, _MOST_LINES)
    lines = []
    for item in activity:
        lines.append(event_line(item))
        if item.kind in ("retry", "refusal"):
            lines[-1]["effort"] = reader.effort_before(item)
    lines += [call_line(row, (row.call.session, row.call.task) in running) for row in calls]
    lines = _newest_first(lines)[:_MOST_LINES]
    if topic == "everything":  # a killed task keeps its line, however many newer ones there are
        lines = _newest_first([*map(_killed_line, killed[:_MOST_LINES]), *lines])
    folders = reader.folders({line["session"] for line in lines})
    return [line | {"name": names.of(folders.get(line["session"]) or line["session"])} for line in lines]


def call_line(row: LedgerRow, task_runs: bool) -> Json:
    """A call, at the time it was sent. An open call is in flight only while its task runs."""
    call = row.call
    line = {
        "key": f"c{row.id}",
        "session": call.session,
        "task": call.task,
        "time": call.time,
        "agent": None if call.agent == LEAD else call.agent,
        "model": call.model,
        "effort": call.effort,
        "via": call.via,
    }
    if row.open and task_runs:
        return line | {"kind": "pending", "text": _("Waiting for the reply")}
    return line | {
        "kind": "call" if call.outcome in ("end", "tool_calls") else "broken",
        "text": _(OUTCOMES[call.outcome]),
        "tag": call.status and f"HTTP {call.status}",
        "reason": _(FAULTS[call.fault]) if call.fault in FAULTS else None,
        "detail": _sizes(call),
        "cost": call_cost(call),
    }


def event_line(item: Activity) -> Json:
    """A row of the activity log. Rows that version 0.1.0 wrote have no effort, agent, cause or limit."""
    line = {"key": f"a{item.id}", "session": item.session, "task": item.task, "time": item.time}
    line |= {name: item.data.get(name) for name in ("agent", "model", "effort")}
    return line | {"kind": item.kind} | _describe(item)


def _describe(item: Activity) -> Json:
    data = item.data
    match item.kind:
        case "start":
            return {"text": _("Task {number} began").format(number=item.task)}
        case "route":
            reason = CAUSES.get(data.get("cause", "")) or VIAS.get(data["via"])
            text = _("Shifted up") if data["via"] == "shift" else _("Route changed")
            return {"text": text, "via": data["via"], "reason": reason and _(reason)}
        case "check" if data["passed"]:
            return {"kind": "check_passed", "text": _("Check passed")}
        case "check":
            return {"kind": "check_failed", "text": _("Check failed")}
        case "tool_result":
            text = _("Tool {name} failed") if data["is_error"] else _("Tool {name}")
            name = "@model" if data["name"] == "model" else data["name"]
            kind = "tool_error" if data["is_error"] else "tool"
            return {"kind": kind, "text": text.format(name=name)}
        case "retry":
            text = _("Retry {attempt} in {wait:.1f} s").format(attempt=data["attempt"], wait=data["wait"])
            return {"text": text, "tag": data["status"] and f"HTTP {data['status']}"}
        case "refusal":
            return {"text": _("Refused"), "tag": data["category"] or _("no category given")}
    return {"kind": "done" if data["status"] == "done" else "stopped", "text": task_ending(item.task, data)}


def _killed_line(killed: KilledTask) -> Json:
    reason = _("Its process died. `gearshift --resume {id}` goes on from there.")
    return {
        "key": f"k{killed.session}.{killed.task}",
        "session": killed.session,
        "task": killed.task,
        "time": killed.time,
        "kind": "killed",
        "text": task_ending(killed.task, {"status": "killed"}),
        "reason": reason.format(id=killed.session),
    }


def _sizes(call: Call) -> str:
    if call.cache_read:
        text = _("{input} in ({cached} cached), {output} out, {seconds:.1f} s")
    else:
        text = _("{input} in, {output} out, {seconds:.1f} s")
    tokens = {"input": count(call.prompt), "cached": count(call.cache_read), "output": count(call.output)}
    return text.format(seconds=call.seconds, **tokens)


def _newest_first(lines: list[Json]) -> list[Json]:
    return sorted(lines, key=lambda line: line["time"], reverse=True)
