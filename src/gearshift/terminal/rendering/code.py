"""Colours the code in a fence, a few lines at a time."""

from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType
from pygments.util import ClassNotFound
from rich.text import Text

_MOST_CONTEXT = 4000
_STYLES = {
    Token.Comment: "dim",
    Token.Keyword: "magenta",
    Token.Operator.Word: "magenta",
    Token.Literal.String: "green",
    Token.Literal.Number: "yellow",
    Token.Name.Function: "cyan",
    Token.Name.Class: "cyan",
    Token.Name.Decorator: "cyan",
    Token.Name.Tag: "cyan",
    Token.Generic.Inserted: "green",
    Token.Generic.Deleted: "red",
    Token.Generic.Subheading: "cyan",
}


class Highlighter:
    """Colours the successive parts of one fence.

    A part that ends inside a string or a comment is read again with the next, up to a fixed size, so that
    the work stays linear.
    """

    def __init__(self, language: str) -> None:
        self._lexer = _lexer(language.lower())
        self._context = ""

    def rows(self, lines: list[str], *, final: bool) -> list[Text]:
        """Return one coloured text for each line. With `final`, the next call continues after them."""
        if not (self._lexer and lines) or max(map(len, lines)) > _MOST_CONTEXT:
            return [Text(line) for line in lines]
        code, text, kind = self._context + "\n".join(lines) + "\n", Text(), Token.Text
        for _index, kind, value in self._lexer.get_tokens_unprocessed(code):
            text.append(value, _style(kind))
        rows = list(text[len(self._context) :].split("\n", allow_blank=True))[: len(lines)]
        if final:
            unclosed = _is(kind, Token.Literal.String) or _is(kind, Token.Comment.Multiline)
            self._context = code if unclosed and len(code) < _MOST_CONTEXT else ""
        # Some lexers drop or change text, and the code matters more than its colours.
        return rows if [row.plain for row in rows] == lines else [Text(line) for line in lines]


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language) if language else None
    except ClassNotFound:
        return None


@lru_cache(maxsize=512)
def _style(kind: _TokenType) -> str:
    return next((style for parent, style in _STYLES.items() if _is(kind, parent)), "")


def _is(kind: _TokenType, parent: _TokenType) -> bool:
    return kind[: len(parent)] == parent
