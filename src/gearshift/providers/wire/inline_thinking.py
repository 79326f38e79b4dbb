"""Reasoning that a server leaves in the text, between `<think>` tags at the start of a reply."""

from typing import Literal

from gearshift.providers.decoder import Decoder, PartDraft

_OPEN, _CLOSE = "<think>", "</think>"
_MAX_INDENT = 64


class InlineThinking:
    """Takes a reply's text piece by piece, and passes on as text only what follows such reasoning."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._state: Literal["start", "inside", "after", "text"] = "start"
        self._held = ""
        self._part: PartDraft | None = None

    def add(self, piece: str) -> None:
        """Take the next piece."""
        text, self._held = self._held + piece, ""
        if self._state == "start":
            start = text.lstrip()
            if start.startswith(_OPEN):
                self._state, text = "inside", start.removeprefix(_OPEN)
            elif _OPEN.startswith(start) and len(text) < _MAX_INDENT:
                self._held = text
                return
        if self._state == "inside":
            thought, closed, text = text.partition(_CLOSE)
            if not closed:
                thought, self._held = thought[: 1 - len(_CLOSE)], thought[1 - len(_CLOSE) :]
            if thought:
                self._decoder.arrived("thought", thought)
            if not closed:
                return
            self._state = "after"
        self._say(text.lstrip() if self._state == "after" else text)

    def close(self) -> None:
        """Pass on a start that only looked like a tag."""
        if self._state == "start":
            self._say(self._held)
        self._held = ""

    def _say(self, text: str) -> None:
        if text:
            self._state = "text"
            self._part = self._part or self._decoder.open("text")
            self._decoder.add(self._part, text)
