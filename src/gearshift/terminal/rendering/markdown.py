"""Renders Markdown as it streams, with work that is linear in its length.

A finished line is rendered once and never again. Only the open tail is redrawn, and that is bounded: a long
line is given up in parts, code a few lines at a time, and a table in batches of rows. The result does not
depend on how the stream was split.
"""

import re
from collections.abc import Callable
from itertools import zip_longest

from rich import box
from rich.table import Table
from rich.text import Text

from gearshift.terminal.rendering.code import Highlighter
from gearshift.terminal.rendering.inline import inline, safe_cut
from gearshift.terminal.rendering.paint import Painter
from gearshift.text import printable

_LONGEST_TAIL = 600
_CODE_LINES = 6
_TABLE_ROWS = 40
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)")
_HEADING = re.compile(r" {0,3}(#{1,6}) +")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *$")
_LEAD = re.compile(r"((?: {0,3}> ?)*)( *)(?:([-*+]|\d{1,9}[.)]) +)?")
_DELIMITER = re.compile(r"[\s|:]*-[\s|:-]*$")
_PIPE = re.compile(r"(?<!\\)\|")


class _Paragraph:
    """A line of prose on its way out: its margin, its style, and the last row, which may yet grow."""

    def __init__(self, first: str, rest: str, style: str = "", *, literal: bool = False) -> None:
        self.margin, self.rest, self.style, self.literal = first, rest, style, literal
        self.carried = Text()


class MarkdownStream:
    """One reply. `feed` and `finish` return the rows that are final, and `tail` those that are not."""

    def __init__(self, painter: Painter, width: Callable[[], int]) -> None:
        self._painter = painter
        self._width = width
        self._out: list[str] = []
        self._line = ""
        self._open: _Paragraph | None = None
        self._fence = ""
        self._highlighter = Highlighter("")
        self._code: list[str] = []
        self._table: list[str] = []
        self._written_head = 0  # the lines at the start of `_table` that an earlier batch has shown
        self._in_list = self._began = self._gap = False

    def feed(self, text: str) -> list[str]:
        """Take the next piece of the reply."""
        for number, piece in enumerate(printable(text).split("\n")):
            if number:
                self._end_line()
            for start in range(0, len(piece), _LONGEST_TAIL):
                self._line += piece[start : start + _LONGEST_TAIL]
                while len(self._line) > _LONGEST_TAIL:
                    self._give_up_head()
        return self._taken()

    def finish(self) -> list[str]:
        """The reply is over."""
        if self._line or self._open:
            self._end_line()
        self._flush_code()
        self._flush_table()
        return self._taken()

    def tail(self) -> list[str]:
        """The open tail as it looks so far."""
        rows = [Text(line, "dim") for line in self._table[self._written_head :][-_CODE_LINES:]]
        if self._fence and not self._open:
            may_close = not self._line.strip(" `~")
            lines = self._code if may_close else [*self._code, self._line]
            rows += self._highlighter.rows(lines, final=False)
        elif self._line.strip() or self._open:
            paragraph, source = (self._open, self._line) if self._open else self._begin(self._line)
            rows += self._margined(paragraph, self._wrapped(paragraph, source))
        for row in rows:
            row.expand_tabs(4)
        painted = [self._painter.row(row) for row in rows]
        return ["", *painted] if painted and self._gap else painted

    def _end_line(self) -> None:
        line, self._line = self._line, ""
        if self._open:
            self._emit(self._margined(self._open, self._wrapped(self._open, line)))
            self._open = None
        elif self._fence:
            self._code_line(line)
        elif line.lstrip().startswith("|"):
            self._table_line(line)
        else:
            self._flush_table()
            self._prose_line(line)

    def _prose_line(self, line: str) -> None:
        if not line.strip():
            self._gap = self._began
        elif fence := _FENCE.match(line):
            self._fence, self._highlighter = fence[1], Highlighter(fence[2])
            self._emit([Text(line.rstrip(), "dim")])
        elif _RULE.match(line):
            self._emit([Text("─" * min(self._width(), 40), "dim")])
        else:
            paragraph, source = self._begin(line)
            self._note_list(line)
            self._emit(self._margined(paragraph, self._wrapped(paragraph, source)))

    def _note_list(self, line: str) -> None:
        lead = _LEAD.match(line.expandtabs(4))
        self._in_list = bool(lead and (lead[3] or (lead[2] and self._in_list)))

    def _begin(self, line: str) -> tuple[_Paragraph, str]:
        """How a line is laid out, and its text without the marks that say so."""
        line = line.expandtabs(4)
        if heading := _HEADING.match(line):
            style = "bold underline" if heading[1] == "#" else "bold"
            return _Paragraph("", "", style), line[heading.end() :]
        lead = _LEAD.match(line)
        if self._fence or not lead or (len(lead[2]) >= 4 and not self._in_list):
            return _Paragraph("", "", literal=True), line
        quotes, indent, marker = lead.groups("")
        margin = ("│ " * quotes.count(">") + indent)[: self._width() // 2]
        marker = marker and ("•" if len(marker) == 1 else marker) + " "
        return _Paragraph(margin + marker, margin + " " * len(marker)), line[lead.end() :]

    def _give_up_head(self) -> None:
        """Render the start of a line that is too long to keep open, all but its last row."""
        cut = safe_cut(self._line, _LONGEST_TAIL)
        source, self._line = self._line[:cut], self._line[cut:]
        if not self._open:
            self._flush_code()
            self._flush_table()
            self._open, text = self._begin(source)
            self._note_list(source)
            source = text
        paragraph = self._open
        *rows, last = self._wrapped(paragraph, source)
        self._emit(self._margined(paragraph, rows))
        last.rstrip()
        paragraph.carried = last.append(" ") if source.endswith(" ") else last
        paragraph.margin = paragraph.rest if rows else paragraph.margin

    def _wrapped(self, paragraph: _Paragraph, source: str) -> list[Text]:
        text = Text.assemble(paragraph.carried, Text(source) if paragraph.literal else inline(source))
        return self._painter.wrap(text, self._width() - len(paragraph.rest))

    def _margined(self, paragraph: _Paragraph, rows: list[Text]) -> list[Text]:
        for row in rows:
            row.rstrip()
            row.stylize(paragraph.style)
        return [Text.assemble(paragraph.rest if n else paragraph.margin, row) for n, row in enumerate(rows)]

    def _code_line(self, line: str) -> None:
        mark = line.strip()
        if mark.startswith(self._fence) and not mark.strip(self._fence[0]):
            self._flush_code()
            self._fence = ""
            self._emit([Text(line.rstrip(), "dim")])
            return
        self._code.append(line)
        if len(self._code) == _CODE_LINES:
            self._flush_code()

    def _flush_code(self) -> None:
        """Code is neither wrapped nor indented, so that it can be copied as it is."""
        self._emit(self._highlighter.rows(self._code, final=True))
        self._code = []

    def _table_line(self, line: str) -> None:
        if len(self._table) == 1 and not _DELIMITER.match(line):
            self._flush_table()
        self._table.append(line)
        if len(self._table) == _TABLE_ROWS + 2:
            head = self._table[:2]
            self._flush_table()
            self._table, self._written_head = head, len(head)

    def _flush_table(self) -> None:
        lines, written = self._table, self._written_head
        self._table, self._written_head = [], 0
        if len(lines) == 1:
            self._prose_line(lines[0])
        elif len(lines) > written:
            head, marks, *rows = (_PIPE.split(line.strip()[1:].removesuffix("|")) for line in lines)
            columns = max(map(len, (head, *rows)))
            if columns * 6 > self._width():  # too narrow for columns: rich would drop some
                for line in lines[written:]:
                    self._prose_line(line)
                return
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
            for _column, title, mark in zip_longest(range(columns), head, marks[:columns], fillvalue=""):
                right = mark.strip().endswith(":") and not mark.strip().startswith(":")
                table.add_column(_cell(title), justify="right" if right else "left", overflow="fold")
            for row in rows:
                table.add_row(*map(_cell, row))
            self._emit_rows(self._painter.block(table, self._width()))

    def _emit(self, rows: list[Text]) -> None:
        self._emit_rows([self._painter.row(row) for row in rows])

    def _emit_rows(self, rows: list[str]) -> None:
        if rows:
            self._out += ["", *rows] if self._gap else rows
            self._began, self._gap = True, False

    def _taken(self) -> list[str]:
        rows, self._out = self._out, []
        return rows


def _cell(source: str) -> Text:
    return inline(source.strip().replace("\\|", "|"))
