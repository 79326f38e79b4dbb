"""Turns a web page into Markdown, without the parts that only cost tokens."""

import re
import warnings
from itertools import islice
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

_MOST_TAGS = 40_000  # the time goes with the tags, opening and closing, and not with the bytes
_LONG_LIST = 200
_UNSEEN = ("script", "style", "noscript", "template", "svg", "iframe", "nav")
_CELL_ENDS = ("p", "td", "th")
_ENDED_BY = {
    "p": ("p",),
    "li": ("p", "li"),
    **dict.fromkeys(("dt", "dd"), ("p", "dt", "dd")),
    **dict.fromkeys(("td", "th"), _CELL_ENDS),
    "tr": (*_CELL_ENDS, "tr"),
    **dict.fromkeys(("tbody", "tfoot"), (*_CELL_ENDS, "tr", "thead", "tbody")),
}


class _Soup(BeautifulSoup):
    """Supplies the end tags that HTML lets a page leave out, which Python's own parser does not."""

    def handle_starttag(self, name: str, *args: Any, **options: Any) -> Tag | None:
        while self.currentTag and self.currentTag.name in _ENDED_BY.get(name, ()):
            self.handle_endtag(self.currentTag.name)
        return super().handle_starttag(name, *args, **options)


def to_markdown(html: bytes, charset: str | None) -> tuple[str, bool]:
    """A page's text, and whether that is all of it. This blocks."""
    # Beautiful Soup warns of pages that look like XML, and a warning would be printed over the terminal.
    warnings.filterwarnings("ignore", module=__name__)
    too_many = next(islice(re.finditer(rb"<[a-zA-Z/]", html), _MOST_TAGS, None), None)
    soup = _Soup(html[: too_many.start()] if too_many else html, "html.parser", from_encoding=charset)
    for tag in soup.find_all(_UNSEEN):
        tag.extract()
    for tag in soup.find_all(("img", "a")):
        for name in ("src", "href"):
            if str(tag.get(name, "")).startswith(("data:", "javascript:", "#")):
                del tag[name]
    for numbered in soup.find_all("ol"):  # markdownify numbers a list in quadratic time
        if len(items := numbered.find_all("li", recursive=False)) > _LONG_LIST:
            numbered.name = "ul"
            for number, item in enumerate(items, 1):
                item.insert(0, f"{number}. ")
    converter = MarkdownConverter(
        heading_style="ATX", bullets="-", escape_underscores=False, escape_asterisks=False
    )
    try:
        text: str = converter.convert_soup(soup)
    except RecursionError:  # tags that are never closed nest without end
        text = soup.get_text("\n", strip=True)
    return text.strip() or "(The page has no text. It may need JavaScript.)", too_many is None
