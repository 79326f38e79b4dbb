"""Editors render what they are sent as Markdown. These functions keep plain text plain."""

import re
from collections.abc import Iterable

from acp import schema

from gearshift.text import printable, well_formed

# An underscore between two letters or digits starts no emphasis, so most file names need no escape.
_MARKUP = re.compile(r"[\\`*\[\]<]|~(?=~)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def escaped(text: str) -> str:
    """Text in which nothing is a link, an image, HTML or emphasis."""
    return _MARKUP.sub(r"\\\g<0>", printable(well_formed(text)))


def quoted(lines: Iterable[str]) -> str:
    """Gearshift's own words as a block quote, which sets them apart from the model's."""
    rows = (row.strip() for line in lines for row in line.split("\n"))
    return "  \n".join(f"> {escaped(row)}" for row in rows if row)


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    body = printable(text).rstrip("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def text_block(markdown: str) -> schema.TextContentBlock:
    """Markdown as a content block."""
    return schema.TextContentBlock(text=well_formed(markdown))
