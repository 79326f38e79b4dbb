"""The feed: calls from the ledger and events from the activity table, in one order."""

from collections.abc import Collection
from typing import Literal

from gearshift.dashboard.overview import Activity, Booked, Overview
from gearshift.dashboard.words import OUTCOMES, STATUSES, short_name
from gearshift.display.tables import call_cost
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.ledger import Scope
from gearshift.text import count

Topic = Literal["everything", "routing"]
_MOST = 150
_ROUTING = ("route", "retry", "refusal")
_KINDS = {"routing": _ROUTING, "everything": (*_ROUTING, "start", "tool_result", "result")}


def feed(
    overview: Overview, session: str | None, topic: Topic, running: Collection[tuple[str, int]]
) -> list[Json]:
    """The latest lines of one session or of all, newest first. `running` holds each live (session, task)."""
    scope = Scope(session)
    lines = [
        {"key": f"a{item.id}", "session": item.session, "time": item.time, **_event(item)}
        for item in overview.activity(scope, _KINDS[topic], _MOST)
    ]
    if topic == "everything":
        lines += [
            {"session": row.call.session, **call_line(row, (row.call.session, row.call.task) in running)}
            for row in overview.calls(scope, _MOST)
        ]
    lines = sorted(lines, key=lambda line: line["time"], reverse=True)[:_MOST]
    folders = overview.folders({line["session"] for line in lines})
    return [line | {"name": short_name(folders.get(line["session"], line["session"]))} for line in lines]


def call_line(row: Booked, task_runs: bool) -> Json:
    """A call, at the time it was sent. An open one is in flight only while its task runs."""
    call = row.call
    line = {"key": f"c{row.id}", "time": call.time, "model": call.model, "via": call.via}
    if row.open and task_runs:
        return line | {"kind": "pending", "text": _("Waiting for the reply")}
    sizes = _("{input} in, {output} out, {seconds:.1f} s")
    return line | {
        "kind": "call" if call.outcome in ("end", "tool_calls") else "broken",
        "text": _(OUTCOMES[call.outcome]),
        "detail": sizes.format(input=count(call.prompt), output=count(call.output), seconds=call.seconds),
        "cost": call_cost(call),
    }


def tool_text(item: Activity) -> str:
    """What a tool call's line says."""
    name = item.data["name"]
    text = _("Tool {name} failed") if item.data["is_error"] else _("Tool {name}")
    return text.format(name="@model" if name == "model" else name)


def _event(item: Activity) -> Json:
    data = item.data
    line = {"kind": item.kind, "model": data.get("model")}
    match item.kind:
        case "start":
            return line | {"text": _("Task {number} began").format(number=item.task)}
        case "route":
            return line | {"text": _("Route changed"), "via": data["via"]}
        case "tool_result":
            kind = "tool_error" if data["is_error"] else "tool"
            return {"kind": kind, "text": tool_text(item), "model": data["by"]}
        case "retry":
            text = _("Retry {attempt} in {wait:.1f} s").format(attempt=data["attempt"], wait=data["wait"])
            return line | {"text": text, "tag": data["status"] and f"HTTP {data['status']}"}
        case "refusal":
            return line | {"text": _("Refused"), "tag": data["category"] or _("no category given")}
    task = _("Task {number}").format(number=item.task)
    kind = "done" if data["status"] == "done" else "stopped"
    return {"kind": kind, "text": f"{task}: {_(STATUSES[data['status']])}"}
