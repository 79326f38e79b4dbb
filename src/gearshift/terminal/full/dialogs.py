"""The dialogs that can take the place of the prompt: a question, an editable line and a picker."""

import asyncio
from collections.abc import Sequence

from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.utils import get_cwidth

from gearshift.i18n import _
from gearshift.terminal.ui import Choice, Option, Picked
from gearshift.text import printable, well_formed

QUIET_SECONDS = 0.6


class Asking:
    """An open question. Typing that was meant for the prompt cannot answer it.

    It takes keys only once it is `armed`, which is when the keyboard has been quiet. Nothing is selected at
    first, and an answer is a letter or an arrow followed by Enter. The `letter` is held back, so that it can
    go to the draft after all if it turns out to be the start of a word.
    """

    def __init__(self, title: str, choices: Sequence[Choice]) -> None:
        self.answer: asyncio.Future[Choice] = asyncio.get_running_loop().create_future()
        self.armed = False
        self.letter = ""
        self.selected: int | None = None
        self._title = printable(title)
        self._choices = choices

    def type(self, key: str) -> str:
        """Take a key, and return the text for the draft. That is empty if the key selected an answer."""
        keys = [choice.key for choice in self._choices]
        if self.armed and not self.letter and key.lower() in keys:
            self.letter, self.selected = key, keys.index(key.lower())
            return ""
        self.armed = False
        return self.release() + key

    def release(self) -> str:
        """Select nothing, and return the letter that was held back."""
        letter, self.letter, self.selected = self.letter, "", None
        return letter

    def move(self, step: int) -> None:
        """Select the next or the previous answer."""
        start = (-1 if step > 0 else 0) if self.selected is None else self.selected
        self.letter, self.selected = "", (start + step) % len(self._choices)

    def confirm(self) -> None:
        """Give the selected answer."""
        if self.selected is not None and not self.answer.done():
            self.answer.set_result(self._choices[self.selected])

    def fragments(self, width: int) -> StyleAndTextTuples:
        """Return the question's styled text, which has the same height whether or not it is armed."""
        drawn: StyleAndTextTuples = [("class:question", f"? {self._title}\n")]
        used = 0
        for index, choice in enumerate(self._choices):
            label = f" [{choice.key}] {choice.label} "
            if used and used + get_cwidth(label) >= width:
                drawn.append(("", "\n"))
                used = 0
            used += get_cwidth(label)
            style = "class:selected" if index == self.selected else "" if self.armed else "class:quiet"
            drawn.append((style, label))
        hint = (
            _("A letter or an arrow, then Enter. Esc stops.") if self.armed else _("Pause typing to answer.")
        )
        return [*drawn, ("class:quiet", f"\n {hint}")]


class Editing:
    """An open request for one line of text. Its `answer` is None if the user cancels."""

    def __init__(self, title: str) -> None:
        self.answer: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self.title = printable(title)

    def end(self, text: str | None) -> None:
        """Give the answer."""
        if not self.answer.done():
            self.answer.set_result(text and well_formed(text).strip())


class Picker:
    """A list that narrows as the user types. `options` is None while they load."""

    def __init__(self, title: str, *, saves: bool) -> None:
        self.picked: asyncio.Future[Picked | None] = asyncio.get_running_loop().create_future()
        self.title = title
        self.options: list[Option] | None = None
        self._saves = saves
        self._found: list[Option] = []
        self._selected = 0

    def search(self, text: str) -> None:
        """Keep the rows that hold every word of the text."""
        words = text.lower().split()
        self._found = [o for o in self.options or () if all(word in o.row.lower() for word in words)]
        self._selected = next((n for n, o in enumerate(self._found) if o.is_current and not words), 0)

    def move(self, step: int) -> None:
        """Select another row."""
        self._selected = max(0, min(self._selected + step, len(self._found) - 1))

    def confirm(self, *, save: bool = False) -> None:
        """Pick the selected row."""
        if self._found and (self._saves or not save) and not self.picked.done():
            self.picked.set_result(Picked(self._found[self._selected].value, save))

    def cancel(self) -> None:
        """Close the picker without a choice."""
        if not self.picked.done():
            self.picked.set_result(None)

    def fragments(self, width: int, height: int) -> StyleAndTextTuples:
        """Return the rows around the selected one and a hint about keys. Only the selected row wraps."""
        first = max(0, min(self._selected - height // 2, len(self._found) - height))
        drawn: StyleAndTextTuples = []
        for index, option in enumerate(self._found[first : first + height], first):
            row = printable(option.row)
            if index == self._selected:
                drawn += [("class:selected", f"› {row}"), ("", "\n")]
            else:
                drawn.append(("", f"  {row[: width - 3]}\n"))
        if not self._found:
            drawn.append(("", f"  {_('Loading…') if self.options is None else _('Nothing matches.')}\n"))
        keys = (
            _("Enter: this session · Ctrl-S: save as default · Esc: cancel")
            if self._saves
            else _("Enter: choose · Esc: cancel")
        )
        place = f"{self._selected + 1}/{len(self._found)} · " if self._found else ""
        return [*drawn, ("class:quiet", f"  {place}{keys}")]
