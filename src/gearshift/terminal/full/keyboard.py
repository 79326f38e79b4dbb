"""Turns what the terminal sends into key presses.

prompt_toolkit reads a sequence that it does not know as Esc followed by text, which would stop the task and
type into the draft. Here each sequence is read whole, and one that means nothing to the prompt is dropped.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from gearshift.terminal.escapes import BEGINNING, SEQUENCE

_ESC = "\x1b"
_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_FOCUS = {"\x1b[I": True, "\x1b[O": False}
_STALE_SECONDS = 0.5
_LONGEST_HELD = 256
# See https://sw.kovidgoyal.net/kitty/keyboard-protocol/ and xterm's modifyOtherKeys.
_MODIFIED = re.compile(
    r"\x1b\[(?P<code>[0-9]{1,7})(?::(?P<shifted>[0-9]{0,7})(?::(?P<base>[0-9]{0,7}))?)?"
    r"(?:;(?P<modifiers>[0-9]{0,3})(?::(?P<event>[123]))?(?:;[0-9:]*)?)?(?P<final>[u~A-DFH])"
)
_OTHER_KEY = re.compile(r"\x1b\[27;([0-9]+);([0-9]+)~")
_SHIFT, _ALT, _CTRL, _LOCKS = 1, 2, 4, 64 | 128
_RELEASE = "3"
_KEYPAD_ENTER = 57414
_LAST_CHARACTER = 0x10FFFF
_ALT_LETTERS = frozenset("bfdcluy<>\\")  # the Emacs editing keys
_ALT_KEYS = (Keys.Left, Keys.Right, Keys.ControlH)


class KeyDecoder:
    """Reads keys from input that may be split anywhere. `focused` is None until the terminal reports it."""

    def __init__(self) -> None:
        self.focused: bool | None = None
        self._held = ""
        self._stalled_at: float | None = None
        self._paste: list[str] | None = None

    def feed(self, data: str) -> list[KeyPress]:
        """Return the keys that this input completes."""
        if self._stalled_at is not None and time.monotonic() - self._stalled_at > _STALE_SECONDS:
            self._held = ""  # The sequence never ended, so this input is not part of it.
        data, self._held, self._stalled_at = self._held + data, "", None
        keys: list[KeyPress] = []
        at = 0
        while at < len(data):
            if self._paste is not None:
                at = self._read_paste(self._paste, data, at, keys)
            elif data[at] == _ESC:
                at = self._read_escape(data, at, keys)
            else:
                keys += _character(data[at])
                at += 1
        return keys

    def flush(self) -> list[KeyPress]:
        """Handle a pause in the input. A lone escape character is now known to be the Esc key."""
        if self._paste is not None:
            return []
        if self._held == _ESC:
            self._held = ""
            return [KeyPress(Keys.Escape, "")]
        if len(self._held) == 2 and self._held != "\x1b[":
            self._held = ""  # It was Alt with a key that also starts a sequence.
        self._stalled_at = time.monotonic()
        return []

    def _read_paste(self, parts: list[str], data: str, at: int, keys: list[KeyPress]) -> int:
        end = data.find(_PASTE_END, at)
        if end < 0:
            kept = max(at, len(data) - len(_PASTE_END))  # The end mark may have been split.
            parts.append(data[at:kept])
            self._held = data[kept:]
            return len(data)
        keys.append(KeyPress(Keys.BracketedPaste, "".join(parts) + data[at:end]))
        self._paste = None
        return end + len(_PASTE_END)

    def _read_escape(self, data: str, at: int, keys: list[KeyPress]) -> int:
        if whole := SEQUENCE.match(data, at):
            if whole[0] == _PASTE_START:
                self._paste = []
            elif whole[0] in _FOCUS:
                self.focused = _FOCUS[whole[0]]
            else:
                keys += _sequence(whole[0])
            return whole.end()
        begun = BEGINNING.match(data, at)
        end = begun.end() if begun else at + 1
        if end == len(data):
            held = data[at:]
            self._held = held if len(held) <= _LONGEST_HELD else held[: _LONGEST_HELD - 1] + held[-1]
            return end
        if begun:
            return end  # Another key broke into the sequence.
        following = data[at + 1 : at + 4]
        if following in ("\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"):  # Alt with an arrow, in rxvt and macOS
            keys += _with_alt(_sequence(following))
            return at + 4
        if following[0].isprintable() and following[1:2] in ("", _ESC):
            keys += _with_alt(_character(following[0]))
            return at + 2
        keys.append(KeyPress(Keys.Escape, ""))
        return at + 1


class Keyboard(Vt100Input):
    """The terminal's input. It asks for focus reports only while Gearshift is the one that reads them."""

    def __init__(self, stdin: TextIO, report_focus: Callable[[bool], None]) -> None:
        super().__init__(stdin)
        self.decoder = KeyDecoder()
        self._report_focus = report_focus

    def read_keys(self) -> list[KeyPress]:
        return self.decoder.feed(self.stdin_reader.read())

    def flush_keys(self) -> list[KeyPress]:
        return self.decoder.flush()

    @contextmanager
    def attach(self, input_ready_callback: Callable[[], None]) -> Iterator[None]:
        with super().attach(input_ready_callback), self._reporting(on=True):
            yield

    @contextmanager
    def detach(self) -> Iterator[None]:
        with super().detach(), self._reporting(on=False):
            yield

    @contextmanager
    def _reporting(self, *, on: bool) -> Iterator[None]:
        self._report_focus(on)
        try:
            yield
        finally:
            self._report_focus(not on)


def _character(character: str) -> list[KeyPress]:
    key = ANSI_SEQUENCES.get(character)
    if isinstance(key, Keys):
        return [KeyPress(key, character if character.isascii() else "")]
    return [KeyPress(character)]


def _with_alt(keys: list[KeyPress]) -> list[KeyPress]:
    """Add Alt to a key. Where that has no binding it is dropped, since its first half would act as Esc."""
    if keys and (keys[0].key in _ALT_KEYS or keys[0].key in _ALT_LETTERS):
        return [KeyPress(Keys.Escape, ""), *keys]
    return []


def _sequence(sequence: str) -> list[KeyPress]:
    """Return the keys that a whole sequence stands for."""
    if other := _OTHER_KEY.fullmatch(sequence):
        sequence = f"\x1b[{other[2]};{other[1]}u"
    elif sequence == "\x1bOM":  # Enter on the keypad
        return _character("\r")
    if found := _MODIFIED.fullmatch(sequence):
        modifiers = max(int(found["modifiers"] or 1) - 1, 0) & ~_LOCKS
        code, final = int(found["code"]), found["final"]
        if found["event"] == _RELEASE:
            return []
        if final == "u":
            # `base` is the key's place on a US layout, which gives Ctrl-C its meaning on a Cyrillic one.
            if modifiers & _CTRL and code > 0x7F and found["base"]:
                code = int(found["base"])
            elif modifiers == _SHIFT and found["shifted"]:
                code = int(found["shifted"])
            return _modified_key(code, modifiers)
        unmodified = f"\x1b[{code}~" if final == "~" else f"\x1b[{final}"
        sequence = f"\x1b[{code};{modifiers + 1}{final}" if modifiers else unmodified
    key = ANSI_SEQUENCES.get(sequence, Keys.Ignore)
    if isinstance(key, tuple):
        return _with_alt([KeyPress(key[-1], "")])
    return [] if key in (Keys.Ignore, Keys.BracketedPaste) else [KeyPress(key, "")]


def _modified_key(code: int, modifiers: int) -> list[KeyPress]:
    """Return the keys for a character's code point and the modifiers that were held with it."""
    if code > _LAST_CHARACTER or modifiers & ~(_SHIFT | _ALT | _CTRL):
        return []
    character = "\r" if code == _KEYPAD_ENTER else chr(code)
    if character == "\r":
        return _character("\n" if modifiers else "\r")
    if character in "\x7f\b":
        return _with_alt(_character("\x7f")) if modifiers & (_ALT | _CTRL) else _character("\x7f")
    if character == "\t" and modifiers == _SHIFT:
        return [KeyPress(Keys.BackTab, "")]
    if character in "\t\x1b":
        return [] if modifiers else _character(character)
    if not character.isprintable():
        return []
    if modifiers == _CTRL and character.isascii() and (character.isalpha() or character in "[_"):
        return _character(chr(code & 0x1F))
    if modifiers == _ALT:
        return _with_alt(_character(character))
    if modifiers == _SHIFT:
        return _character(character.upper()[0])
    return [] if modifiers else _character(character)
