"""Shows the conversation: messages, streamed replies, tool calls and how each task ended."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace
from rich.table import Column, Table
from rich.text import Text

from gearshift import events
from gearshift.agent.context.mentions import own_words
from gearshift.display.lines import Tone, describe
from gearshift.i18n import _, ngettext
from gearshift.messages import Assistant, Message, User
from gearshift.terminal.questions import rules_text
from gearshift.terminal.rendering.markdown import MarkdownStream
from gearshift.terminal.rendering.paint import Painter, diff_rows
from gearshift.terminal.ui import Ui
from gearshift.text import one_line, printable

_TONES: dict[Tone, str] = {
    "plain": "",
    "quiet": "dim",
    "model": "bold magenta",
    "route": "cyan",
    "warning": "yellow",
    "error": "red",
}
_UNSHOWN = ("read", "skill")  # Their output is folded, since the user already has it on disk.
_OUTPUT_LINES, _MODEL_LINES = 4, 8
_DIFF_ROWS, _MESSAGE_ROWS, _PROSE_ROWS = 24, 12, 5
_EXPANDED_ROWS, _KEPT_FOLDS = 2000, 100
_THOUGHT_CHARS = 400
_REPLAYED_TASKS = 3


class Transcript:
    """Writes to a terminal's scrollback, and gives it the rows that are still changing.

    A tool call is written when it ends, so that calls which ran together each stand above their own output.
    """

    def __init__(self, ui: Ui, *, colour: bool) -> None:
        self._ui = ui
        self._painter = Painter(styled=ui.styled, colour=colour)
        self._stream: MarkdownStream | None = None
        self._streamed = False  # whether text has been shown that no `Replied` has yet confirmed
        self._thought = ""
        self._held: list[tuple[str, str]] = []
        self._running: dict[tuple[str, str], events.ToolStarted] = {}
        self._headed: events.ToolStarted | None = None  # the call whose heading is the last thing written
        self._approved_diff = self._approved_script = ""
        self._folds: deque[tuple[Text, Callable[[], list[Text]]]] = deque(maxlen=_KEPT_FOLDS)
        self._spaced = self._mid_line = self._gap = False

    def show(self, event: events.Event) -> None:
        """Show an event of the running task."""
        match event:
            case events.Started():
                pass  # the footer names the gear
            case events.Text() | events.Thinking() | events.Replied() if event.agent != events.LEAD:
                pass  # a worker's words reach the user in its report
            case events.Text():
                self._feed(event.text)
            case events.Thinking():
                self._thought = (self._thought + event.text)[-_THOUGHT_CHARS:]
            case events.Replied():
                self._feed("" if self._streamed else event.text)
                self._end_reply()
            case events.ToolStarted():
                self._running[event.agent, event.id] = event
                if event.name == "model":  # what it causes is shown under it
                    self._describe(event)
                    self._headed = event
            case events.ToolFinished():
                self._tool(event)
            case events.Call() if event.outcome in ("error", "refusal", "guardrail", "interrupted"):
                self._end_reply(void=True)
            case events.Retrying() | events.Refused() | events.Routed() | events.Result():
                self._end_reply(void=True)
                self._describe(event)
            case _:
                self._describe(event)

    def live(self) -> list[str]:
        """Return the changing rows: the reply's tail, reasoning, running calls and held messages."""
        thought = Text(" ".join(printable(self._thought).split()), "dim italic")
        texts = self._painter.wrap(thought, self._ui.width)[-2:] if thought else []
        texts += [_heading(call) for call in self._running.values() if call.name != "model"]
        for text, note in self._held:
            texts += [Text(), *_message_rows(one_line(text, self._ui.width // 2), note)]
        rows = [*(self._stream.tail() if self._stream else ()), *map(self._painter.row, texts)]
        return ["", *rows] if rows and self._gap else rows

    def end_task(self) -> None:
        """Close any unfinished reply, and forget the running calls."""
        self._end_reply(void=True)
        self._running.clear()

    def message(self, text: str, note: str = "") -> None:
        """Show the user's message. One that joins a task is held until the streaming reply ends."""
        if note and self._streamed:
            self._held.append((text, note))
            return
        self.gap()
        self._first_rows(Text(), _message_rows(text, note), _MESSAGE_ROWS, "  ")
        self.gap()

    def say(self, text: str, tone: Tone = "plain") -> None:
        """Show sentences, broken between words."""
        for line in printable(text).split("\n"):
            indent = line[: len(line) - len(line.lstrip(" "))]
            rows = self._painter.wrap(Text(line.lstrip(" "), _TONES[tone]), self._ui.width - len(indent))
            self._write(Text.assemble(indent, row) for row in rows)

    def verbatim(self, text: str, style: str = "") -> None:
        """Show text whose lines matter, such as a table or a file."""
        self._write(Text(line, style) for line in printable(text).split("\n"))

    def columns(self, rows: Iterable[Sequence[str]]) -> None:
        """Show rows of a name and sentences about it, which wrap in their own column."""
        grid = Table.grid(Column(overflow="fold"), Column(overflow="fold"), padding=(0, 2))
        for row in rows:
            grid.add_row(*(Text(printable(cell)) for cell in row))
        self._write_rows([row.rstrip() for row in self._painter.block(grid, self._ui.width)])

    def long_diff(self, diff: str) -> None:
        """Show a diff that the user asked for. A full terminal takes it in parts, so that keys never wait."""
        if not self._ui.styled:
            self._write(diff_rows(diff))
            return
        rows, count = diff_rows(diff), diff.rstrip("\n").count("\n") + 1
        self._write(islice(rows, _EXPANDED_ROWS))
        if count > _EXPANDED_ROWS:
            self._fold(Text(), lambda: list(rows), count - _EXPANDED_ROWS, "")

    def output(
        self,
        heading: Text,
        text: str,
        most: int,
        style: str = "dim",
        indent: str = "  ",
        *,
        prose: bool = False,
    ) -> None:
        """Show the first lines of an output, and keep the whole for `expand`. Only `prose` is wrapped."""
        lines, width = _lines(text), self._ui.width - len(indent)
        if len(lines) == most + 1:  # A note about one hidden line would take as much room as the line.
            most += 1
        shown, room = [Text(line, style) for line in lines[:most]], width * (_PROSE_ROWS if prose else 1)
        cut = any(line.cell_len > room for line in shown)
        for line in shown:
            line.truncate(room, overflow="ellipsis")
            self._write(Text.assemble(indent, row) for row in self._painter.wrap(line, width))
        if cut or len(lines) > most:
            self._fold(heading, partial(_indented, lines, indent, style), len(lines) - most, indent)

    def expand(self) -> None:
        """Show the latest folded output in full. The next call shows the one before it."""
        self.gap()
        if self._folds:
            heading, rows = self._folds.pop()
            if heading:
                self._write([heading])
            self._first_rows(heading, rows(), _EXPANDED_ROWS, "  ")
        else:
            self.say(_("Nothing more is folded."), "quiet")
        self.gap()

    def question(self, question: events.Question) -> None:
        """Show what is asked about, in full: nobody should approve what they cannot see."""
        self.gap()
        if question.kind == "diff":
            self._approved_diff = question.detail
            self._write(diff_rows(question.detail))
        elif question.kind == "command":
            self._approved_script = question.detail if "\n" in question.detail.strip() else ""
            self.verbatim("$ " + question.detail.rstrip("\n").replace("\n", "\n  "), "bold")
        elif question.kind == "web":
            self.verbatim(question.detail, "bold")
        elif question.detail:
            self.say(question.detail)
        if question.rules:
            self.say(rules_text(question.rules), "quiet")

    def replay(self, messages: Sequence[Message]) -> None:
        """Show the last few exchanges of a stored conversation."""
        starts = [n for n, m in enumerate(messages) if isinstance(m, User) and m.kind == "task"]
        for message in messages[min(starts[-_REPLAYED_TASKS:], default=0) :]:
            if isinstance(message, User) and message.kind in ("task", "message"):
                self.message(own_words(message.text))
            elif isinstance(message, Assistant) and not message.calls:
                self._feed(message.text)
                self._end_reply()

    def gap(self) -> None:
        """Put one blank row before whatever is written next."""
        self._gap = not self._spaced

    def _feed(self, text: str) -> None:
        if not self._streamed:
            if not text.strip():
                return
            self.gap()
        self._streamed, self._thought = True, ""
        if self._ui.styled:
            self._stream = self._stream or MarkdownStream(self._painter, lambda: self._ui.width)
            self._write_rows(self._stream.feed(text))
        elif text:
            blank_row = "\n\n" if self._mid_line else "\n"
            self._ui.write((blank_row if self._gap else "") + printable(text))
            self._mid_line, self._gap, self._spaced = not text.endswith("\n"), False, False

    def _end_reply(self, *, void: bool = False) -> None:
        if self._stream:
            self._write_rows(self._stream.finish())
        if self._streamed:
            self._write_rows([], end_line=True)
            if void:
                self.say(
                    "✗ " + _("The text above was cut off, and is not part of the conversation."), "quiet"
                )
            else:
                self.gap()
        self._stream, self._streamed, self._thought = None, False, ""
        while self._held:
            self.message(*self._held.pop(0))

    def _describe(self, event: events.Event) -> None:
        lines = describe(event)
        if lines and self._stream and isinstance(event, events.Notice):  # it follows the reply's last word
            self._write_rows(self._stream.finish())
        for line in lines:
            self.say(line.text, line.tone)

    def _tool(self, result: events.ToolFinished) -> None:
        call = self._running.pop((result.agent, result.id), None)
        if call and self._approved_script and call.args.get("command") == self._approved_script:
            call, self._approved_script = replace(call, summary=_("(the script above)")), ""
        heading, indent = _heading(call) if call else Text(), "    " if result.by else "  "
        routing, seen, self._approved_diff = result.name == "model", result.diff == self._approved_diff, ""
        if not (result.is_error or result.diff) and (result.by or result.name in _UNSHOWN):
            lines = _lines(result.text)
            size = ngettext("{count} line", "{count} lines", len(lines)).format(count=len(lines))
            self._write([Text.assemble(heading, (f" ({size})", "dim"))])
            self._fold(heading, partial(_indented, lines, indent, "dim"), 0, indent)
            return
        if call and call is not self._headed:
            self._write([heading])
        if result.diff and not seen:
            self._change(heading, result.diff, indent, named=not routing)
        if result.is_error or routing:
            style = "red" if result.is_error else "dim"
            self.output(heading, result.text, _MODEL_LINES, style, indent, prose=result.name != "shell")
        elif seen or not result.diff:
            self.output(heading, result.text, _OUTPUT_LINES, "dim", indent)

    def _change(self, heading: Text, diff: str, indent: str, *, named: bool) -> None:
        """Show the start of a diff, without its header if the heading has `named` the file."""
        count, room = diff.rstrip("\n").count("\n") + 1, self._ui.width * _PROSE_ROWS
        first = 2 if named and count > 2 and diff.startswith("--- ") else 0

        def rows(start: int, end: int) -> list[Text]:
            wanted = list(islice(diff_rows(diff), start, end))
            for row in wanted:  # a minified file is one line; /diff shows all of it
                row.truncate(room, overflow="ellipsis")
            return [Text.assemble(indent, row) for row in wanted]

        self._write(rows(first, shown := first + _DIFF_ROWS))
        if count > shown:
            self._fold(heading, partial(rows, shown, count), count - shown, indent)

    def _first_rows(self, heading: Text, rows: list[Text], most: int, indent: str) -> None:
        self._write(rows[:most])
        if rest := rows[most:]:
            self._fold(heading, lambda: rest, len(rest), indent)

    def _fold(self, heading: Text, rows: Callable[[], list[Text]], hidden: int, indent: str) -> None:
        self._folds.append((heading, rows))
        if hidden > 0:
            note = _("… {count} more lines").format(count=hidden)
            if self._ui.styled:
                note += " (Ctrl-O)"
            self._write([Text(indent + note, "dim")])

    def _write(self, rows: Iterable[Text]) -> None:
        self._write_rows([self._painter.row(row) for row in rows])

    def _write_rows(self, rows: list[str], *, end_line: bool = False) -> None:
        if self._mid_line and (rows or end_line):
            self._ui.write("\n")
            self._mid_line = False
        if rows:
            self._ui.write("\n".join(["", *rows] if self._gap else rows) + "\n")
            self._spaced, self._gap, self._headed = not rows[-1], False, None


def _heading(call: events.ToolStarted) -> Text:
    line = describe(call)[0]
    return Text(line.text, _TONES[line.tone])


def _message_rows(text: str, note: str) -> list[Text]:
    lines = enumerate(printable(text).split("\n"))
    rows = [Text.assemble(("  " if n else "› ", "bold cyan"), (line, "bold")) for n, line in lines]
    if note:
        rows[-1].append(f"  ({note})", "dim")
    return rows


def _lines(text: str) -> list[str]:
    return printable(text).strip("\n").expandtabs(4).split("\n")


def _indented(lines: list[str], indent: str, style: str) -> list[Text]:
    return [Text(indent + line, style) for line in lines]
