"""The colours of the full terminal, and how its frames are written."""

from contextlib import suppress

from prompt_toolkit.output.vt100 import Vt100_Output

_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"  # synchronised output; other terminals ignore it
# Only the terminal's own sixteen colours, so that light and dark themes both work.
STYLE = {
    "quiet": "dim",
    "prompt": "bold ansicyan",
    "spinner": "ansicyan",
    "question": "bold ansiyellow",
    "offer": "ansigreen",
    "selected": "reverse",
    "footer": "dim",
    "footer.route": "nodim ansicyan",
    "footer.mode": "nodim ansiyellow",
    "footer.unconfined": "nodim ansiyellow",
    "footer.full": "nodim ansiyellow",
    "completion-menu": "noinherit",
    "completion-menu.completion.current": "noinherit reverse",
    "completion-menu.meta.completion": "noinherit dim",
    "completion-menu.meta.completion.current": "noinherit",
    "scrollbar.background": "noinherit",
    "scrollbar.button": "noinherit",
}


class FrameOutput(Vt100_Output):
    """Writes each frame in one piece, so that nothing flickers and bracketed paste stays on."""

    _in_frame = False

    @property
    def responds_to_cpr(self) -> bool:
        return False  # nothing here needs the cursor's row, and asking for it costs a round trip

    def report_focus(self, on: bool) -> None:
        """Ask the terminal to start or stop saying when it gains and loses the focus."""
        self.write_raw("\x1b[?1004h" if on else "\x1b[?1004l")
        with suppress(OSError):  # The terminal may be gone.
            self.flush()

    def begin_frame(self) -> None:
        """Hold back what is written until `end_frame`."""
        self._in_frame = True
        self.write_raw(_BEGIN_FRAME)

    def end_frame(self) -> None:
        """Send the whole frame."""
        self.write_raw(_END_FRAME)
        self._in_frame = False
        self.flush()

    def flush(self) -> None:
        if not self._in_frame:
            super().flush()
