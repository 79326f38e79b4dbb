"""What people are told about an event, as lines of plain text with a tone."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from gearshift import events
from gearshift.i18n import _
from gearshift.text import gear_name, one_line, printable

Tone = Literal["plain", "quiet", "model", "route", "warning", "error"]
_MODEL_RESULT_LINES = 8
_NAMED_FILES = 8
_WIDTH = 240


class Line(Struct, frozen=True):
    """Text that is safe for a terminal."""

    text: str
    tone: Tone = "plain"


def describe(event: events.Event) -> list[Line]:
    """The lines for an event. Streamed text, replies and the cost table are each front end's own.

    Workers run side by side, so a line about one starts with its id.
    """
    is_labelled = event.agent != events.LEAD and not isinstance(event, events.ToolFinished)
    label = f"  [{event.agent}] " if is_labelled else ""
    return [Line(printable(label + text), tone) for text, tone in _lines(event)]


def folded(text: str, most: int, indent: str = "  ") -> list[str]:
    """The first lines of a text, and how many more there are."""
    lines = text.strip("\n").split("\n", most)
    shown = [indent + (line if len(line) <= _WIDTH else line[:_WIDTH] + "…") for line in lines[:most]]
    if len(lines) > most:
        shown.append(indent + _("… {count} more lines").format(count=lines[most].count("\n") + 1))
    return shown


def _lines(event: events.Event) -> Iterator[tuple[str, Tone]]:
    match event:
        case events.Started() if event.effort:
            yield f"→ {gear_name(event.model, event.effort)}", "quiet"
        case events.Routed():
            reason = f" ({event.reason.removesuffix('.')})" if event.reason else ""
            yield f"→ {gear_name(event.model, event.effort)} via {event.via}{reason}", "route"
        case events.ToolStarted(name="model"):
            yield f"⚡ @model {event.summary}", "model"
        case events.ToolStarted():
            yield f"• {one_line(event.name, 64)} {event.summary}", "plain"
        case events.ToolFinished() if event.name == "model" or event.is_error:
            most = _MODEL_RESULT_LINES if event.name == "model" else 3
            indent = "  " if event.agent == events.LEAD else f"  [{event.agent}]   "
            yield "\n".join(folded(event.text, most, indent)), "error" if event.is_error else "quiet"
        case events.Progress():
            failure = f": {one_line(event.error, _WIDTH)}" if event.error else ""
            yield f"  [{event.done}/{event.total}] {event.label}{failure}", "error" if failure else "quiet"
        case events.Retrying():
            retry = _("Retry {attempt} in {wait:.1f} s: {cause}")
            yield "↻ " + retry.format(attempt=event.attempt, wait=event.wait, cause=event.cause), "warning"
        case events.Refused():
            why = ": ".join(filter(None, (event.category, event.explanation)))
            refused = "✗ " + _("{model} refused").format(model=event.model)
            yield f"{refused} — {why}" if why else refused, "warning"
        case events.Notice():
            yield (f"! {event.text}", "warning") if event.level == "warning" else (event.text, "quiet")
        case events.Result():
            yield from _ending(event)


def _ending(result: events.Result) -> Iterator[tuple[str, Tone]]:
    if result.status == "interrupted":
        yield _("Interrupted."), "warning"
    if result.error:
        yield result.error, "error"
    if result.files_changed:
        names = ", ".join(result.files_changed[:_NAMED_FILES])
        if len(result.files_changed) > _NAMED_FILES:
            names += ", …"
        yield (
            _("Files changed ({count}): {names}").format(count=len(result.files_changed), names=names),
            "quiet",
        )
    for denial in dict.fromkeys(result.denied):
        import shlex

        flags = " ".join(f"--allow {shlex.quote(rule)}" for rule in denial.rules) or "--yes"
        text = _("Not approved: {call}. To allow it, pass {flags}")
        yield text.format(call=one_line(denial.call), flags=flags), "warning"
