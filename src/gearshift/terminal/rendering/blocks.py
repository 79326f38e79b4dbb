"""Asks markdown-it what each line of a reply is, without parsing the earlier lines again.

CommonMark decides what a line is from the quotes and list items that are open, and from the kind of block
that the line before it was in. A `Context` holds just that, and can write it as a line or two of Markdown.
Parsing those lines followed by the new one gives the same answer as parsing the whole reply.
"""

from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.parser_block import ParserBlock
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from msgspec import Struct

Kind = Literal[
    "blank", "text", "more text", "heading", "underline", "rule", "fence", "code", "fence end",
    "indented", "table", "row",
]  # fmt: skip

_DEEPEST = 16
_CLOSED = "#"  # An empty heading stands for any block that the next line cannot continue.
_FILLER = "x"


class Container(Struct, frozen=True):
    """A quote or a list item. `width` is how far an item's content is indented in the source."""

    marker: str
    width: int = 2

    @property
    def is_quote(self) -> bool:
        """Whether this is a quote."""
        return self.marker == ">"

    def opening(self) -> str:
        """Return Markdown that opens a container of this kind and width."""
        if self.is_quote:
            return "> "
        return ("+" if self.width == 2 else "1" * min(self.width - 2, 9) + ".").ljust(min(self.width, 14))


class Context(Struct, frozen=True):
    """What the next line may continue. `leaf` is Markdown that stands for the innermost open block."""

    containers: tuple[Container, ...] = ()
    leaf: tuple[str, ...] = (_CLOSED,)

    def lines(self) -> list[str]:
        """Return Markdown that leaves the parser in this context."""
        first = "".join(container.opening() for container in self.containers)
        rest = "".join("> " if c.is_quote else " " * len(c.opening()) for c in self.containers)
        return [(rest if number else first) + line for number, line in enumerate(self.leaf)]


class MarkdownLine(Struct, frozen=True):
    """One parsed line. `text` has no block marks, and the last `opened` containers start on this line.

    `mark` is a heading's tag or a fence's marker. A "table" line is the one under the header: its `cells`
    are the header's, and `aligns` has each column's alignment.
    """

    kind: Kind
    context: Context
    opened: int = 0
    text: str = ""
    mark: str = ""
    cells: tuple[str, ...] = ()
    aligns: tuple[str, ...] = ()


class _Blocks(ParserBlock):
    """Notes each list item's width, which markdown-it leaves out of its tokens."""

    def tokenize(self, state: StateBlock, start: int, end: int) -> None:
        if state.tokens and state.tokens[-1].type == "list_item_open":
            state.tokens[-1].meta["width"] = state.blkIndent - state.listIndent
        super().tokenize(state, start, end)


def _note_indent(state: StateBlock, start: int, _end: int, _silent: bool) -> bool:
    """Note how far the latest block is indented, since a fence takes that much off each of its lines."""
    state.env["indent"] = state.sCount[start] - state.blkIndent
    return False


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 4 * _DEEPEST})
    parser.block = _Blocks()
    parser.block.ruler.before("table", "note_indent", _note_indent)
    # A link's definition may come after its use has been shown, so both are shown as written.
    return parser.disable(["reference", "html_block"])


_PARSER = _parser()


def read_line(context: Context, source: str) -> MarkdownLine:
    """Parse the line that follows a context."""
    lines = [*context.lines(), source]
    number = len(lines) - 1
    # The filler is never parsed. Without it, markdown-it would take an empty item for one that has ended.
    state = StateBlock("\n".join([*lines, _FILLER]), _PARSER, {}, [])
    state.lineMax = len(lines)
    _PARSER.block.tokenize(state, 0, len(lines))

    containers: list[Container] = []
    opened = 0
    leaf: list[Token] = []
    for token in state.tokens:
        if not token.map or token.map[1] <= number:
            continue
        if token.type not in ("blockquote_open", "list_item_open"):
            leaf += [] if token.type.endswith("list_open") else [token]
        elif token.map[0] < number:
            containers.append(context.containers[len(containers)])
        else:
            containers.append(Container(token.info + token.markup, token.meta.get("width", 2)))
            opened += 1
    if len(containers) > _DEEPEST:
        return MarkdownLine("text", Context(), text=source)
    if leaf:
        return _leaf_line(context, tuple(containers), opened, leaf, state)
    if opened and not containers[-1].is_quote:
        return MarkdownLine("blank", Context(tuple(containers), ("",)), opened)
    if context.leaf == ("",) and not opened:  # An item cannot start with two blank lines.
        del containers[len(context.containers) - 1 :]
    return MarkdownLine("blank", Context(tuple(containers)), opened)


def as_prose(line: MarkdownLine) -> Context:
    """Return the context after a line of text that is not to be taken for a table's header."""
    return Context(line.context.containers, (_FILLER,))


def _leaf_line(
    before: Context, containers: tuple[Container, ...], opened: int, tokens: list[Token], state: StateBlock
) -> MarkdownLine:
    block, closed = tokens[0], Context(containers)
    continued = bool(block.map and block.map[0] < len(before.leaf))
    match block.type:
        case "paragraph_open":
            text = tokens[1].content.rpartition("\n")[2].lstrip(" \t")
            # The line may turn out to be a table's header. The filler keeps it from opening another block.
            leaf = text if text.startswith("|") else _FILLER + (text if "|" in text else "")
            return MarkdownLine(
                "more text" if continued else "text", Context(containers, (leaf,)), opened, text
            )
        case "heading_open" if continued:
            return MarkdownLine("underline", closed, mark=block.tag)
        case "heading_open":
            return MarkdownLine("heading", closed, opened, tokens[1].content, block.tag)
        case "fence" if not continued:
            # On a line of its own, the fence's indent cannot be taken for part of an item's width.
            inside = Context(
                containers,
                (
                    _CLOSED,
                    " " * state.env["indent"] + block.markup,
                ),
            )
            return MarkdownLine("fence", inside, opened, block.info.strip(), block.markup)
        case "fence" if block.content:
            return MarkdownLine("code", before, text=block.content.removesuffix("\n"))
        case "fence":
            return MarkdownLine("fence end", closed, mark=block.markup)
        case "code_block":
            return MarkdownLine("indented", closed, opened, block.content.removesuffix("\n"))
        case "table_open":
            return _table_line(before, containers, state.tokens[state.tokens.index(block) :])
        case _:
            return MarkdownLine("rule", closed, opened)


def _table_line(before: Context, containers: tuple[Container, ...], tokens: list[Token]) -> MarkdownLine:
    cells = [token.content for token in tokens if token.type == "inline"]
    styles = [str(token.attrs.get("style", "")) for token in tokens if token.type == "th_open"]
    columns = len(styles)
    if len(cells) > columns:
        return MarkdownLine("row", before, cells=tuple(cells[columns:]))
    if not before.leaf[0].startswith("|"):
        cells[0] = cells[0].removeprefix(_FILLER)
    inside = Context(containers, ("|x" * columns + "|", "|-" * columns + "|"))
    aligns = tuple(style.removeprefix("text-align:") for style in styles)
    return MarkdownLine("table", inside, cells=tuple(cells), aligns=aligns)
