"""Puts a session's question to the user. The terminal and `gearshift run` ask in the same way."""

import re
from collections.abc import Sequence
from typing import Protocol

from gearshift.events import Answer, Decision, Question
from gearshift.i18n import N_, _
from gearshift.terminal.ui import Choice

_LABELS = {
    "y": N_("yes, once"),
    "t": N_("this session"),
    "a": N_("always"),
    "n": N_("no"),
    "i": N_("no, do this instead"),
    "e": N_("edit the rule"),
}
_ANSWERS: dict[str, Answer] = {"y": "once", "t": "session", "a": "always", "n": "no"}
_RULE = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_SCRIPT_RULE = re.compile(r"shell\(script [0-9a-f]+\)")


class Asker(Protocol):
    """The dialogs that a question needs, as `Ui` describes them."""

    async def choose(self, title: str, choices: Sequence[Choice], *, notifies: bool = True) -> Choice:
        """Ask for one of the choices."""

    async def edit(self, title: str, value: str = "") -> str | None:
        """Ask for a line of text. Return None if the user cancels."""


async def decide(question: Question, asker: Asker) -> Decision:
    """Ask until the user answers. An edit of the rules, or a cancelled line, leads back to the question."""
    rules, title, is_first = question.rules, question.title, True
    while True:
        keys = "ytani" if rules else "yni"
        if any(map(_is_editable, rules)):
            keys += "e"
        choices = [Choice(key, _(_LABELS[key])) for key in keys]
        key = (await asker.choose(title, choices, notifies=is_first)).key
        if key in _ANSWERS:
            return Decision(_ANSWERS[key], rules if key in "ta" else None)
        if key == "i" and (instead := await asker.edit(_("What should the model do instead?"))):
            return Decision("no", instead=instead)
        if key == "e" and (edited := await _edited(rules, asker)):
            rules = edited
            title = _("{question} The rule is now: {rules}").format(
                question=question.title, rules=_named(rules)
            )
        is_first = False


def rules_text(rules: Sequence[str]) -> str:
    """What a lasting answer would allow. A script is on the screen already, so it is not repeated."""
    return _('"This session" and "always" allow: {rules}').format(rules=_named(rules))


def answer_text(decision: Decision) -> str:
    """The answer that was given, for the scrollback."""
    if decision.instead:
        return _("no, instead: {instruction}").format(instruction=decision.instead)
    label = next(_(_LABELS[key]) for key, answer in _ANSWERS.items() if answer == decision.answer)
    return f"{label}: {_named(decision.rules)}" if decision.rules else label


def _named(rules: Sequence[str]) -> str:
    return ", ".join(_("exactly this script") if _SCRIPT_RULE.fullmatch(rule) else rule for rule in rules)


def _is_editable(rule: str) -> bool:
    return rule.isprintable() and not _SCRIPT_RULE.fullmatch(rule)


async def _edited(rules: Sequence[str], asker: Asker) -> tuple[str, ...]:
    """The rules with the pattern of each edited in turn. An empty pattern drops its rule."""
    edited = []
    for rule in rules:
        if not (_is_editable(rule) and (parts := _RULE.fullmatch(rule))):
            edited.append(rule)
            continue
        kind, pattern = parts.groups()
        typed = await asker.edit(
            _("The pattern for {kind}(…). A * matches any text.").format(kind=kind), pattern
        )
        if typed is None:
            return ()
        if typed:
            is_whole_rule = typed.startswith(f"{kind}(") and typed.endswith(")")
            edited.append(typed if is_whole_rule else f"{kind}({typed})")
    return tuple(edited)
