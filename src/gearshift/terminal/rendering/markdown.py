"""Renders Markdown as it streams, with work that is linear in its length.

Each line is parsed once, when it ends. Only a bounded tail is held back and redrawn: a few lines of prose or
code, or a batch of a table's rows. The result does not depend on how the stream was split.
"""

from collections.abc import Callable

from rich.text import Text

from gearshift.terminal.rendering.blocks import Context, MarkdownLine, as_prose, read_line
from gearshift.terminal.rendering.layout import MOST_HELD, Code, Grid, Margin, Prose
from gearshift.terminal.rendering.paint import Painter
from gearshift.text import printable

_RULE_WIDTH = 40
_BLOCK_MARKS = " \t`~-=*_|:>#+"


class MarkdownStream:
    """One reply. `feed` and `finish` return the rows that are final, and `tail` those that are not."""

    def __init__(self, painter: Painter, width: Callable[[], int]) -> None:
        self._painter = painter
        self._width = width
        self._context = Context()
        self._block: Prose | Code | Grid | None = None
        self._head = ""  # The first characters of the line that has not ended yet.
        self._overflow: list[str] = []  # The rest of a long line that has to be parsed whole.
        self._flowing: Prose | None = None  # The paragraph that takes the rest of a long line of prose.
        self._out: list[str] = []
        self._gap: list[str] = []  # The blank row that goes before the next row, if there is one.
        self._began = False

    def feed(self, text: str) -> list[str]:
        """Take the next piece of the reply."""
        for number, piece in enumerate(printable(text).split("\n")):
            if number:
                self._end_line()
            self._extend_line(piece)
        return self._taken()

    def finish(self) -> list[str]:
        """End the reply, and return the rows that were held back."""
        if self._head or self._flowing:
            self._end_line()
        self._close()
        self._context = Context()
        return self._taken()

    def tail(self) -> list[str]:
        """Return the rows that are held back, as they look so far."""
        block = self._block
        rows = block.preview() if block else []
        if self._overflow:
            rows.append(self._painter.row(Text(self._head.expandtabs(4) + "…", "dim")))
        elif self._head.strip(_BLOCK_MARKS):  # Marks alone do not yet say what the line will be.
            line = read_line(self._context, self._head)
            if line.kind == "more text" and isinstance(block, Prose):
                rows = block.preview("\n" + line.text)
            elif line.kind == "code" and isinstance(block, Code):
                rows = block.preview(line.text)
            else:
                rows += self._prose(line).preview(line.text or " | ".join(line.cells))
        return [*self._gap, *rows] if rows else []

    def _extend_line(self, piece: str) -> None:
        if not (self._flowing or self._overflow):
            room = MOST_HELD - len(self._head)
            self._head, piece = self._head + piece[:room], piece[room:]
            if not piece:
                return
            self._start_long_line()
        if self._flowing:
            self._emit(self._flowing.extend(piece))
        else:
            self._overflow.append(piece)

    def _start_long_line(self) -> None:
        """Start to show a long line before it ends, if it is prose."""
        line = read_line(self._context, self._head)
        if line.kind in ("text", "more text"):
            self._close()
            self._block = self._flowing = self._prose(line)
            trailing_blanks = self._head[len(self._head.rstrip(" \t")) :]
            self._emit(self._flowing.add(line.text + trailing_blanks))
            self._context, self._head = as_prose(line), ""

    def _end_line(self) -> None:
        if self._flowing:
            self._flowing = None
            return
        line = read_line(self._context, self._head + "".join(self._overflow))
        self._context, self._head, self._overflow = line.context, "", []
        match line.kind, self._block:
            case ("more text", Prose() as block) | ("code", Code() as block):
                self._emit(block.add(line.text))
            case "row", Grid() as grid:
                self._emit(grid.add(line.cells))
            case "underline", Prose() as prose:
                prose.style = _heading_style(line)
                self._close()
            case "table", Prose() as prose:
                prose.drop_last_line()
                self._close()
                self._block = Grid(prose.margin, line)
            case _:
                self._close()
                self._start_block(line)

    def _start_block(self, line: MarkdownLine) -> None:
        margin = Margin(self._painter, self._width, line)
        match line.kind:
            case "blank" if line.context.leaf == ("",):  # an empty list item
                self._emit(margin.behind([""]))
            case "blank":
                self._gap = margin.behind([""]) if self._began else []
            case "rule":
                self._emit(margin.rows([Text("─" * min(margin.room, _RULE_WIDTH), "dim")]))
            case "indented":
                self._emit(margin.rows([Text("    " + line.text)]))
            case "fence":
                self._emit(margin.rows([Text(line.mark + line.text, "dim")]))
                self._block = Code(margin, line.text.partition(" ")[0])
            case "fence end":
                self._emit(margin.rows([Text(line.mark, "dim")]))
            case _:
                self._block = prose = self._prose(line)
                self._emit(prose.add(line.text))
                if line.kind == "heading":
                    self._close()

    def _prose(self, line: MarkdownLine) -> Prose:
        style = _heading_style(line) if line.kind == "heading" else ""
        return Prose(Margin(self._painter, self._width, line), style)

    def _close(self) -> None:
        if self._block:
            self._emit(self._block.close())
        self._block = None

    def _emit(self, rows: list[str]) -> None:
        if rows:
            self._out += [*self._gap, *rows]
            self._began, self._gap = True, []

    def _taken(self) -> list[str]:
        rows, self._out = self._out, []
        return rows


def _heading_style(line: MarkdownLine) -> str:
    return "bold underline" if line.mark == "h1" else "bold"
