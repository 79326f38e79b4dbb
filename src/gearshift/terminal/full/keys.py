"""What each key does at the prompt, in a question, in a picker and in an editable line."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, has_completions, has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from gearshift.i18n import _
from gearshift.terminal.full.dialogs import Asking, Editing, Picker
from gearshift.terminal.pictures import dropped_pictures
from gearshift.terminal.ui import Signal, single_line

_PAGE = 10


class Controls(Protocol):
    """The parts of the screen that keys act on."""

    inputs: asyncio.Queue[str | Signal]
    draft: Buffer
    query: Buffer
    entry: Buffer
    asking: Asking | None
    picker: Picker | None
    editing: Editing | None
    activity: str | None
    hint: str

    def submit(self) -> None:
        """Send the draft or, if it is empty, take up the offer."""

    def paste_picture(self) -> None:
        """Attach the picture on the clipboard to the draft."""

    def show_hint(self, hint: str) -> None:
        """Show a hint in place of the footer for a moment."""


def key_bindings(screen: Controls) -> KeyBindings:
    """Return every binding. Where two match the same key, the later one wins."""
    keys = KeyBindings()
    _prompt_keys(keys, screen)
    _question_keys(keys, screen)
    _picker_keys(keys, screen)
    _editing_keys(keys, screen)
    return keys


def _prompt_keys(keys: KeyBindings, screen: Controls) -> None:
    draft, typing = screen.draft, has_focus(screen.draft)
    leave_hint = _("Press Ctrl-C again to leave.")

    @keys.add("enter", filter=typing)
    def send(event: KeyPressEvent) -> None:
        chosen = draft.complete_state and draft.complete_state.current_completion
        if chosen and chosen.text.startswith("@"):
            draft.complete_state = None
            draft.insert_text("" if chosen.text.endswith("/") else " ")
        elif draft.document.is_cursor_at_the_end and draft.text.endswith("\\"):
            draft.delete_before_cursor()
            draft.insert_text("\n")
        else:
            screen.submit()

    @keys.add("c-j", filter=typing)
    @keys.add("escape", "enter", filter=typing)
    def new_line(event: KeyPressEvent) -> None:
        draft.insert_text("\n")

    @keys.add("escape", filter=typing)
    def stop(event: KeyPressEvent) -> None:
        screen.inputs.put_nowait(Signal.INTERRUPT)

    @keys.add("escape", filter=typing & has_completions)
    def close_menu(event: KeyPressEvent) -> None:
        draft.cancel_completion()

    @keys.add("c-c", filter=typing)
    @keys.add(Keys.SIGINT)
    def stop_clear_or_leave(event: KeyPressEvent) -> None:
        if screen.activity or screen.asking:
            screen.inputs.put_nowait(Signal.INTERRUPT)
        elif draft.text:
            draft.reset(append_to_history=True)
        elif screen.hint == leave_hint:
            screen.inputs.put_nowait(Signal.LEAVE)
        else:
            screen.inputs.put_nowait(Signal.INTERRUPT)  # a task may be about to begin
            screen.show_hint(leave_hint)

    @keys.add("c-d", filter=typing & Condition(lambda: not draft.text))
    def leave(event: KeyPressEvent) -> None:
        screen.inputs.put_nowait(Signal.LEAVE)

    @keys.add("c-v", filter=typing)
    def paste_picture(event: KeyPressEvent) -> None:
        screen.paste_picture()

    @keys.add(Keys.BracketedPaste, filter=typing)
    def paste(event: KeyPressEvent) -> None:
        text = event.data.replace("\r\n", "\n").replace("\r", "\n")
        pictures = None if draft.text.startswith("!") else dropped_pictures(text)
        draft.insert_text(pictures or text)

    @keys.add("c-o")
    def expand(event: KeyPressEvent) -> None:
        screen.inputs.put_nowait(Signal.EXPAND)

    @keys.add("c-g", filter=typing)
    def edit(event: KeyPressEvent) -> None:
        draft.open_in_editor()

    @keys.add("c-z")
    def suspend(event: KeyPressEvent) -> None:
        event.app.suspend_to_background()


def _question_keys(keys: KeyBindings, screen: Controls) -> None:
    def bind(when: Callable[[Asking], object], act: Callable[[Asking, str], object], *names: str) -> None:
        def handle(event: KeyPressEvent) -> None:
            if screen.asking:
                act(screen.asking, event.data)

        active = has_focus(screen.draft) & Condition(lambda: bool(screen.asking and when(screen.asking)))
        for name in names:
            keys.add(name, filter=active)(handle)

    def type_on(asking: Asking, data: str) -> None:
        if text := asking.type(data.replace("\r\n", "\n").replace("\r", "\n")):
            screen.draft.insert_text(text)

    def selected(asking: Asking) -> bool:
        return asking.selected is not None

    bind(lambda asking: True, type_on, Keys.Any, Keys.BracketedPaste)
    bind(lambda asking: asking.armed, lambda asking, _key: asking.move(1), "down", "right", "tab")
    bind(lambda asking: asking.armed, lambda asking, _key: asking.move(-1), "up", "left", "s-tab")
    bind(selected, lambda asking, _key: asking.confirm(), "enter")
    bind(selected, lambda asking, _key: asking.release(), "backspace")


def _picker_keys(keys: KeyBindings, screen: Controls) -> None:
    def bind(act: Callable[[Picker], None], *names: str) -> None:
        for name in names:
            keys.add(name, filter=has_focus(screen.query))(
                lambda event: act(screen.picker) if screen.picker else None
            )

    bind(lambda picker: picker.move(1), "down", "c-n", "tab")
    bind(lambda picker: picker.move(-1), "up", "c-p", "s-tab")
    bind(lambda picker: picker.move(_PAGE), "pagedown")
    bind(lambda picker: picker.move(-_PAGE), "pageup")
    bind(Picker.confirm, "enter", "c-j")
    bind(lambda picker: picker.confirm(save=True), "c-s")
    bind(Picker.cancel, "escape", "c-c", "c-d")


def _editing_keys(keys: KeyBindings, screen: Controls) -> None:
    editing = has_focus(screen.entry)

    @keys.add("enter", filter=editing)
    def accept(event: KeyPressEvent) -> None:
        if screen.editing:
            screen.editing.end(screen.entry.text)

    @keys.add("escape", filter=editing)
    def cancel(event: KeyPressEvent) -> None:
        if screen.editing:
            screen.editing.end(None)

    @keys.add("c-c", filter=editing)
    def stop(event: KeyPressEvent) -> None:
        screen.inputs.put_nowait(Signal.INTERRUPT)

    @keys.add("c-j", filter=editing)
    @keys.add("escape", "enter", filter=editing)
    def stay_on_one_line(event: KeyPressEvent) -> None:
        screen.entry.insert_text(" ")

    @keys.add(Keys.BracketedPaste, filter=editing)
    def paste(event: KeyPressEvent) -> None:
        screen.entry.insert_text(single_line(event.data))
