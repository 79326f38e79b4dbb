"""The full terminal: finished text goes to the normal scrollback, and a few rows under it are redrawn."""

import asyncio
import os
import select
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText, StyleAndTextTuples
from prompt_toolkit.input.typeahead import store_typeahead
from prompt_toolkit.layout import (
    AnyContainer,
    BufferControl,
    CompletionsMenu,
    ConditionalContainer,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    VerticalAlign,
    Window,
)
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.styles import Style
from prompt_toolkit.utils import get_cwidth
from prompt_toolkit.widgets import SearchToolbar

from gearshift.concurrency import in_daemon_thread
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.terminal.footer import SEPARATOR, Footer, footer_rows
from gearshift.terminal.full.completion import PromptCompleter
from gearshift.terminal.full.dialogs import QUIET_SECONDS, Asking, Editing, Picker
from gearshift.terminal.full.files import FileIndex
from gearshift.terminal.full.history import PrivateHistory
from gearshift.terminal.full.keyboard import Keyboard
from gearshift.terminal.full.keys import key_bindings
from gearshift.terminal.full.output import STYLE, FrameOutput
from gearshift.terminal.notifications import notification
from gearshift.terminal.ui import Choice, Options, Picked, Signal, Ui, loaded, single_line
from gearshift.text import one_line, printable, well_formed

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_TICK_SECONDS = 0.1
_HINT_SECONDS = 3
_MOST_ROWS = 10


class Screen(Ui):
    """The prompt, which takes keys all the time, with the live rows above it and the footer below."""

    styled = True

    def __init__(self, settings: Settings, footer: Footer) -> None:
        super().__init__(footer)
        self.asking: Asking | None = None
        self.picker: Picker | None = None
        self.editing: Editing | None = None
        self.hint = ""
        self._settings = settings
        self._files = FileIndex(settings)
        self.draft = Buffer(
            history=PrivateHistory(settings),
            completer=PromptCompleter(self._files, self),
            complete_while_typing=True,
            tempfile_suffix=".md",
        )
        self.query = Buffer(multiline=False, on_text_changed=lambda _buffer: self._search())
        self.entry = Buffer(multiline=False)
        self._unwritten: list[str] = []
        self._busy_since = self._last_key = 0.0
        self._busy = asyncio.Event()
        self._output = cast(FrameOutput, FrameOutput.from_pty(sys.stdout, settings.env.get("TERM")))
        self._input = Keyboard(sys.stdin, self._output.report_focus if settings.notify else lambda _on: None)
        self._app: Application[None] = Application(
            self._layout(),
            Style.from_dict(STYLE),
            key_bindings=key_bindings(self),
            color_depth=ColorDepth.MONOCHROME
            if settings.env.get("NO_COLOR")
            else ColorDepth.ANSI_COLORS_ONLY,
            include_default_pygments_style=False,
            erase_when_done=True,
            min_redraw_interval=1 / 30,
            before_render=self._begin_frame,
            after_render=lambda _app: self._output.end_frame(),
            input=self._input,
            output=self._output,
        )
        self._app.ttimeoutlen = self._app.timeoutlen = 0.05  # how long Esc waits to be part of another key
        self._app.key_processor.after_key_press += self._key_pressed

    @property
    def width(self) -> int:
        return self._output.get_size().columns

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        started = asyncio.Event()

        async def run() -> None:
            try:
                with suppress(EOFError, OSError):  # the terminal is gone
                    await self._app.run_async(started.set, set_exception_handler=False)
            finally:
                started.set()
                self.inputs.put_nowait(Signal.LEAVE)

        with self._input.raw_mode():
            self._take_early_keys()
            tasks = asyncio.create_task(run()), asyncio.create_task(self._tick())
            try:
                await started.wait()
                yield
            finally:
                self.draft.append_to_history()
                tasks[1].cancel()
                if self._app.future and not self._app.future.done():
                    self._app.exit()
                await tasks[0]

    def write(self, text: str) -> None:
        self._unwritten.append(text)
        self._app.invalidate()

    def redraw(self) -> None:
        self._app.invalidate()

    def set_activity(self, activity: str | None) -> None:
        if not activity:
            self._busy.clear()
            self._files.forget()
        elif not self.activity:
            self._busy_since = time.monotonic()
            self._busy.set()
        if activity != self.activity or not activity:
            self._app.invalidate()
        super().set_activity(activity)

    async def choose(self, title: str, choices: Sequence[Choice], *, notifies: bool = True) -> Choice:
        self.asking = asking = Asking(title, choices)
        self._arm_when_quiet()
        if notifies:
            self.notify(title)
        try:
            return await asking.answer
        finally:
            self.asking = None
            self._app.invalidate()

    async def edit(self, title: str, value: str = "") -> str | None:
        self.editing = editing = Editing(title)
        self.entry.reset(Document(single_line(value)))
        self._app.layout.focus(self.entry)
        self._app.invalidate()
        try:
            return await editing.answer
        finally:
            self.editing = None
            self._app.layout.focus(self.draft)
            self._app.invalidate()

    def notify(self, message: str) -> None:
        if self._settings.notify and not self._input.decoder.focused:
            self.write(notification(message, self._settings.env))

    async def pick(self, title: str, options: Options, *, saves: bool) -> Picked | None:
        picker = self.picker = Picker(title, saves=saves)
        self.query.reset()
        self._app.layout.focus(self.query)
        self._app.invalidate()
        loading = asyncio.ensure_future(loaded(options))
        try:
            either: list[asyncio.Future[Any]] = [loading, picker.picked]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if loading.done():
                picker.options = loading.result()
                self._search()
            return await picker.picked
        finally:
            loading.cancel()
            self.picker = None
            self._app.layout.focus(self.draft)
            self._app.invalidate()

    def give_back(self, messages: Sequence[str]) -> None:
        self.draft.document = Document("\n".join(filter(None, (*messages, self.draft.text))))

    def submit(self) -> None:
        """Send the draft or, if it is empty, take up the offer."""
        if self.draft.text.strip():
            self.inputs.put_nowait(well_formed(self.draft.text).strip())
            self.draft.reset(append_to_history=True)
        elif self.offer and not self.activity:
            self.inputs.put_nowait(Signal.ACCEPT)

    def paste_picture(self) -> None:
        """Put a placeholder in the draft at once, and take it out if the clipboard has no picture."""

        def read() -> bytes:
            from gearshift.terminal.full.clipboard import clipboard_picture

            return clipboard_picture(self._settings)

        def finish(done: asyncio.Task[bytes]) -> None:
            if not done.cancelled() and (error := done.exception()):
                before, after = self.draft.document.text_before_cursor, self.draft.document.text_after_cursor
                before = before.replace(placeholder, "")
                self.draft.document = Document(before + after.replace(placeholder, ""), len(before))
                self.show_hint(str(error))

        reading = asyncio.create_task(in_daemon_thread(read))
        placeholder = self.pictures.add(reading)
        self.draft.insert_text(placeholder)
        reading.add_done_callback(finish)

    def show_hint(self, hint: str) -> None:
        """Show a hint in place of the footer for a moment."""
        self.hint = hint
        self._app.invalidate()
        if hint:
            asyncio.get_running_loop().call_later(_HINT_SECONDS, self.show_hint, "")

    def _take_early_keys(self) -> None:
        """Replay what was typed during start-up. The terminal echoed it, and made each Enter a newline."""
        typed = b""
        while select.select([sys.stdin], [], [], 0)[0] and (more := os.read(sys.stdin.fileno(), 1 << 16)):
            typed += more
        keys = self._input.decoder.feed(typed.decode(errors="replace").replace("\n", "\r"))
        store_typeahead(self._input, keys + self._input.flush_keys())
        self._unwritten.insert(0, "\r\x1b[K")

    async def _tick(self) -> None:
        while await self._busy.wait():
            await asyncio.sleep(_TICK_SECONDS)
            if not self._in_dialog():
                self._app.invalidate()

    def _key_pressed(self, _processor: object) -> None:
        self._last_key = time.monotonic()
        if self.asking and self.asking.selected is None:
            self.asking.armed = False
            self._arm_when_quiet()

    def _arm_when_quiet(self) -> None:
        asking, last_key = self.asking, self._last_key

        def arm() -> None:
            if asking and self._last_key == last_key:
                asking.armed = True
                self._app.invalidate()

        asyncio.get_running_loop().call_later(last_key + QUIET_SECONDS - time.monotonic(), arm)
        self._app.invalidate()

    def _search(self) -> None:
        if self.picker:
            self.picker.search(self.query.text)
            self._app.invalidate()

    def _begin_frame(self, app: Application[None]) -> None:
        self._output.begin_frame()
        if self._unwritten:
            app.renderer.erase()
            self._output.write_raw("".join(self._unwritten))
            self._unwritten.clear()

    def _layout(self) -> Layout:
        picking, search = Condition(lambda: bool(self.picker)), SearchToolbar()
        prompt = Window(
            BufferControl(self.draft, search_buffer_control=search.control, preview_search=True),
            height=Dimension(min=1, max=_MOST_ROWS),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, wraps: [("class:prompt", "  " if line or wraps else "› ")],
        )
        query = Window(
            BufferControl(self.query),
            height=1,
            get_line_prefix=lambda line, wraps: [("class:prompt", f"{self.picker and self.picker.title}: ")],
        )
        editing = Condition(lambda: bool(self.editing))
        entry = HSplit(
            [
                _rows(lambda: [("class:question", f"? {self.editing and self.editing.title}")], wrap=True),
                Window(
                    BufferControl(self.entry),
                    dont_extend_height=True,
                    wrap_lines=True,
                    get_line_prefix=lambda line, wraps: [("class:prompt", "  " if wraps else "› ")],
                ),
                _rows(lambda: [("class:quiet", f"  {_('Enter: accept · Esc: cancel')}")]),
            ]
        )
        rows: list[AnyContainer] = [
            _rows(
                lambda: "" if self.asking or self.editing else ANSI("\n".join(self.live()[-self._room() :]))
            ),
            Window(height=1),
            _rows(self._status),
            _rows(lambda: self.asking.fragments(self.width) if self.asking else "", wrap=True),
            ConditionalContainer(prompt, ~picking & ~editing),
            ConditionalContainer(entry, editing),
            ConditionalContainer(query, picking),
            _rows(lambda: self.picker.fragments(self.width, self._room()) if self.picker else "", wrap=True),
            search,
            CompletionsMenu(max_height=8),
            ConditionalContainer(_rows(self._footer, wrap=True), ~has_completions),
        ]
        return Layout(HSplit(rows, align=VerticalAlign.TOP), prompt)

    def _in_dialog(self) -> bool:
        return bool(self.asking or self.editing or self.picker)

    def _room(self) -> int:
        return max(1, min(_MOST_ROWS, self._output.get_size().rows // 2 - 2))

    def _status(self) -> StyleAndTextTuples:
        drawn: StyleAndTextTuples = []
        if self.activity and not self._in_dialog():
            elapsed = time.monotonic() - self._busy_since
            drawn += [
                (
                    "class:spinner",
                    f"{_SPINNER[int(elapsed / _TICK_SECONDS) % len(_SPINNER)]} {self.activity}",
                ),
                ("class:quiet", f"{SEPARATOR}{int(elapsed)} s{SEPARATOR}{_('Esc stops')}"),
            ]
        elif self.offer and not (self.activity or self.draft.text):
            drawn.append(("class:offer", self.offer))
        for message in list(self.waiting)[:3]:
            queued = _("Next: {message}").format(message=printable(one_line(message)))
            drawn.append(("class:quiet", f"\n  {queued}" if drawn else f"  {queued}"))
        return drawn

    def _footer(self) -> StyleAndTextTuples:
        if self.hint:
            return [("class:quiet", f"  {self.hint}")]
        drawn: StyleAndTextTuples = []
        for row in footer_rows(self.footer, self.width - 3, get_cwidth):
            margin = "\n  " if drawn else "  "
            for index, (kind, text) in enumerate(row):
                gap = SEPARATOR if index else margin
                drawn += [("class:footer", gap), (f"class:footer.{kind}", text)]
        return drawn


def _rows(text: Callable[[], AnyFormattedText], *, wrap: bool = False) -> Window:
    """Return a window that is as tall as its text, and takes no rows when the text is empty."""
    control = FormattedTextControl(text)

    def height() -> int | None:
        return None if control.preferred_width(1) else 0

    return Window(control, height=height, dont_extend_height=True, wrap_lines=wrap)
