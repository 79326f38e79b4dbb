"""Lays out the blocks that span several lines: prose, code and tables.

Each holds a bounded amount of text. `add` returns the rows that have become final, `preview` shows what is
still held, and `close` returns the rest.
"""

from collections.abc import Callable, Sequence

from rich import box
from rich.console import JustifyMethod
from rich.table import Table
from rich.text import Text

from gearshift.terminal.rendering.blocks import MarkdownLine
from gearshift.terminal.rendering.code import Highlighter
from gearshift.terminal.rendering.inline import inline, safe_cut
from gearshift.terminal.rendering.paint import Painter

MOST_HELD = 600
"""The most characters of prose that are held back and redrawn."""
_HELD_LINES = 6
_TABLE_ROWS = 40
_NARROWEST_COLUMN = 6
_JUSTIFY: dict[str, JustifyMethod] = {"right": "right", "center": "center"}


class Margin:
    """What stands left of a block: the bars of quotes, and the markers of list items on its first row."""

    def __init__(self, painter: Painter, width: Callable[[], int], line: MarkdownLine) -> None:
        self.painter = painter
        self._width = width
        containers = line.context.containers
        first = rest = ""
        for depth, container in enumerate(containers):
            marker = (
                "│ " if container.is_quote else "• " if container.marker in "-+*" else container.marker + " "
            )
            below = marker if container.is_quote else " " * len(marker)
            first += marker if depth >= len(containers) - line.opened else below
            rest += below
        most = max(width() // 2, 4)
        self._next, self.rest = first[-most:], rest[-most:]

    @property
    def room(self) -> int:
        """The number of columns that are left for the block."""
        return self._width() - len(self.rest)

    def rows(self, texts: Sequence[Text], *, final: bool = True) -> list[str]:
        """Paint texts behind the margin."""
        return self.behind([self.painter.row(text) for text in texts], final=final)

    def behind(self, painted: Sequence[str], *, final: bool = True) -> list[str]:
        """Put the margin before rows that are painted already."""
        rows = []
        for number, row in enumerate(painted):
            margin = self.rest if number else self._next
            rows.append(margin + row if row else margin.rstrip())
        if rows and final:
            self._next = self.rest
        return rows


class Prose:
    """A paragraph or a heading. Its line breaks are kept, and emphasis may span the lines that are held."""

    def __init__(self, margin: Margin, style: str = "") -> None:
        self.margin = margin
        self.style = style
        self._source = ""
        self._last_row = Text()  # The last row of a long line's rendered start, which may still grow.

    def add(self, text: str) -> list[str]:
        """Start a new line."""
        full = len(self._source) + len(text) >= MOST_HELD or self._source.count("\n") >= _HELD_LINES
        rows = self.close() if full else []
        return rows + self.extend("\n" + text if self._source or self._last_row else text)

    def extend(self, text: str) -> list[str]:
        """Continue the current line, and render its start whenever too much is held."""
        rows = []
        for start in range(0, len(text), MOST_HELD):
            self._source += text[start : start + MOST_HELD]
            while len(self._source) > MOST_HELD:
                cut = safe_cut(self._source, MOST_HELD)
                head, self._source = self._source[:cut], self._source[cut:]
                *done, last = self._wrapped(head)
                rows += self.margin.rows(done)
                self._last_row = last.append(" ") if head.endswith(" ") else last
        return rows

    def drop_last_line(self) -> None:
        """Forget the last line, which has turned out to be a table's header."""
        self._source = self._source.rpartition("\n")[0]

    def preview(self, more: str = "") -> list[str]:
        """Return the held rows, as they would be with `more` after them."""
        if not (self._source or self._last_row or more):
            return []
        return self.margin.rows(self._wrapped(self._source + more), final=False)

    def close(self) -> list[str]:
        """Return the held rows as final ones."""
        rows = self.margin.rows(self._wrapped(self._source)) if self._source or self._last_row else []
        self._source, self._last_row = "", Text()
        return rows

    def _wrapped(self, source: str) -> list[Text]:
        text = Text.assemble(self._last_row, inline(source.expandtabs(4)))
        rows = self.margin.painter.wrap(text, self.margin.room)
        for row in rows:
            row.rstrip()
            row.stylize(self.style)
        return rows


class Code:
    """The lines inside a fence. They are never wrapped, so that they can be copied as they are."""

    def __init__(self, margin: Margin, language: str) -> None:
        self.margin = margin
        self._highlighter = Highlighter(language)
        self._lines: list[str] = []

    def add(self, text: str) -> list[str]:
        """Take a line."""
        self._lines.append(text)
        return self.close() if len(self._lines) == _HELD_LINES or len(text) > MOST_HELD else []

    def preview(self, *more: str) -> list[str]:
        """Return the held lines, with `more` after them."""
        texts = self._highlighter.rows([*self._lines, *more], final=False)
        for text in texts:
            text.expand_tabs(4)
        return self.margin.rows(texts, final=False)

    def close(self) -> list[str]:
        """Return the held lines as final rows."""
        lines, self._lines = self._lines, []
        return self.margin.rows(self._highlighter.rows(lines, final=True))


class Grid:
    """A table. A long one is shown in batches of rows, each under the header."""

    def __init__(self, margin: Margin, header: MarkdownLine) -> None:
        self.margin = margin
        self._header = header
        self._rows: list[Sequence[str]] = []
        self._shown = False

    def add(self, cells: Sequence[str]) -> list[str]:
        """Take a row."""
        self._rows.append(cells)
        return self.close() if len(self._rows) == _TABLE_ROWS else []

    def preview(self) -> list[str]:
        """Return the latest rows. The columns are not lined up until their widths are known."""
        latest = self._unshown()[-_HELD_LINES:]
        texts = [Text(" | ".join(cells)[:MOST_HELD].expandtabs(4), "dim") for cells in latest]
        return self.margin.rows(texts, final=False)

    def close(self) -> list[str]:
        """Return the held rows as final ones."""
        unshown, rows = self._unshown(), self._rows
        self._rows, self._shown = [], True
        painter, room = self.margin.painter, self.margin.room
        if not unshown or len(self._header.cells) * _NARROWEST_COLUMN > room:  # rich would drop columns
            texts = (Text(" | ").join(map(inline, cells)) for cells in unshown)
            return self.margin.rows([row for text in texts for row in painter.wrap(text, room)])
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
        for title, align in zip(self._header.cells, self._header.aligns, strict=True):
            table.add_column(inline(title), justify=_JUSTIFY.get(align, "left"), overflow="fold")
        for cells in rows:
            table.add_row(*map(inline, cells))
        return self.margin.behind(painter.block(table, room))

    def _unshown(self) -> list[Sequence[str]]:
        return self._rows if self._shown else [self._header.cells, *self._rows]
