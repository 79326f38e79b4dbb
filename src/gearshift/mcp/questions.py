"""A question as an elicitation form, and the client's reply as an answer."""

from mcp import types

from gearshift.events import Answer, Question
from gearshift.i18n import _
from gearshift.text import printable, well_formed

# A session is open for one call only, so what is allowed for the session is allowed for that task.
_ANSWERS: dict[str, Answer] = {"once": "once", "task": "session", "always": "always", "no": "no"}


def can_ask(capabilities: types.ClientCapabilities | None) -> bool:
    """Whether a client shows forms. One that names no mode of elicitation means forms."""
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def form(question: Question) -> types.ElicitRequestFormParams:
    """The form for a question. It has no default, so a client that accepts forms unseen approves nothing."""
    choices, parts = ["once", "no"], [question.title, question.detail]
    if question.rules:
        choices = list(_ANSWERS)
        parts.append(_('"task" and "always" also allow: {rules}').format(rules=", ".join(question.rules)))
    return types.ElicitRequestFormParams(
        message=printable(well_formed("\n\n".join(filter(None, parts)))),
        requested_schema={
            "type": "object",
            "properties": {"allow": {"type": "string", "title": _("Allow"), "enum": choices}},
            "required": ["allow"],
        },
    )


def answer_in(reply: object) -> Answer:
    """The answer in a client's reply. Anything but a clear yes is no."""
    if isinstance(reply, types.ElicitResult) and reply.action == "accept":
        return _ANSWERS.get(str((reply.content or {}).get("allow")), "no")
    return "no"
