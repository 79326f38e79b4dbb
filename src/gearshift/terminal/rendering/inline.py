"""Renders the Markdown inside a block: emphasis, code and links."""

from markdown_it import MarkdownIt
from rich.text import Text

from gearshift.text import printable

# HTML is off, so that `Vec<T>` is shown and not dropped.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "underline"}
_MARKS = frozenset("*_`[<&~\\")


def inline(source: str) -> Text:
    """Return styled text. A link shows its address, so that its label cannot mislead."""
    if _MARKS.isdisjoint(source):
        return Text(source)
    text, opened = Text(), []
    for token in _PARSER.parseInline(source)[0].children or ():
        if token.nesting == 1:
            opened.append((len(text), token))
        elif token.nesting == -1:
            start, opening = opened.pop()
            if opening.markup == "__" and text.plain[start:].isidentifier():  # as in __init__.py
                text = Text.assemble(text[:start], "__", text[start:], "__")
                continue
            text.stylize(_STYLES[token.tag], start)
            if token.tag == "a" and (address := opening.attrs["href"]) != text.plain[start:]:
                text.append(f" ({address})", "dim")
        elif token.type in ("softbreak", "hardbreak"):
            text.append("\n")
        else:
            text.append(printable(token.content).replace("\n", " "), "cyan" if token.tag == "code" else None)
            if token.tag == "img":
                text.append(f" ({token.attrs['src']})", "dim")
    return text


def safe_cut(source: str, most: int) -> int:
    """Return where to cut a long line, preferring a space near `most` that is outside any markup."""
    spaces = [at + 1 for at in range(most - 1, most // 2, -1) if source[at] == " "]

    def closed(head: str) -> bool:
        paired = not any(head.count(mark) % 2 for mark in ("`", "**", "*", "~~"))
        return paired and head.count("[") == head.count("]")

    return next((at for at in spaces if closed(source[:at])), spaces[0] if spaces else most)
