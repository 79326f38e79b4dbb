"""Puts a task's questions to the editor's user, as requests for permission."""

import asyncio

from acp import schema

from gearshift.acp.channel import Channel
from gearshift.acp.markdown import escaped, text_block
from gearshift.acp.tool_calls import Content, ShownCall, code_content, diff_content, new_call_id
from gearshift.acp.view import EditorView
from gearshift.events import Answer, Question
from gearshift.i18n import _
from gearshift.text import one_line, printable, well_formed

_YES: dict[str | None, Answer] = {"once": "once", "session": "session", "always": "always"}
# The kinds of call that can raise each kind of question. The first is shown when the call is not known.
_ASKED_BY: dict[str, tuple[schema.ToolKind, ...]] = {
    "command": ("execute",),
    "diff": ("edit",),
    "path": ("other", "read", "search", "edit"),
    "web": ("fetch",),
    "tool": ("other",),
}


async def ask(question: Question, view: EditorView, channel: Channel) -> Answer:
    """Ask on the call that raised the question, or on a call of its own. Anything but a clear yes is no."""
    await asyncio.sleep(0)  # the events before the question are shown first
    kinds = _ASKED_BY.get(question.kind, ())
    candidates = [call for call in view.running if call.kind in kinds]
    asker = candidates[0] if len(candidates) == 1 else None
    call_id, title = asker.id if asker else new_call_id(), _title(question)
    # Clients approve reads without asking anyone, but a read that Gearshift asks about is no ordinary one.
    kind: schema.ToolKind = kinds[0] if kinds else "other"
    if asker and asker.kind == "edit":
        kind = "edit"
    if not asker:
        view.send(schema.ToolCallStart(tool_call_id=call_id, title=title, kind=kind, status="pending"))
    content = _content(question, view, candidates)
    request = schema.ToolCallUpdate(
        tool_call_id=call_id, title=title, kind=kind, status="pending", content=content
    )
    answer: Answer = "no"
    try:
        answer = _YES.get(await channel.ask(request, _options(question)), "no")
    finally:
        if not asker:
            view.send(
                schema.ToolCallProgress(
                    tool_call_id=call_id, status="failed" if answer == "no" else "completed"
                )
            )
        elif answer != "no":
            view.send(schema.ToolCallProgress(tool_call_id=call_id, kind=asker.kind, status="in_progress"))
    return answer


def _title(question: Question) -> str:
    """Some clients show nothing but the title, so it holds the start of a command or a price too."""
    detail = "" if question.kind in ("diff", "path") else one_line(question.detail, 200)
    return printable(well_formed(f"{question.title} {detail}".strip()))


def _content(question: Question, view: EditorView, candidates: list[ShownCall]) -> list[Content]:
    content: list[Content] = []
    if question.kind == "diff":
        paths = [path for call in candidates for path in call.paths]
        content, _locations = diff_content(question.detail, view.settings.folder, paths)
    elif question.detail:
        content = [code_content(question.detail)]
    if question.rules:
        rules = _("A lasting answer also allows: {rules}").format(rules=", ".join(question.rules))
        content.append(schema.ContentToolCallContent(content=text_block(escaped(rules))))
    return content


def _options(question: Question) -> list[schema.PermissionOption]:
    """The narrowest yes comes first, since a client that answers by itself takes the first of a kind."""
    once = schema.PermissionOption(option_id="once", name=_("Allow once"), kind="allow_once")
    no = schema.PermissionOption(option_id="no", name=_("Decline"), kind="reject_once")
    if not question.rules:
        return [once, no]
    return [
        once,
        schema.PermissionOption(option_id="session", name=_("Allow for this session"), kind="allow_always"),
        schema.PermissionOption(option_id="always", name=_("Always allow"), kind="allow_always"),
        no,
    ]
