"""A text file as it is changed: the model works on plain text, and the file keeps its own bytes."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from io import BytesIO
from itertools import chain, repeat

from gearshift.concurrency import stop_if_abandoned
from gearshift.errors import ToolError
from gearshift.workspace.files import encoding_of, is_binary
from gearshift.workspace.text.lines import pieces, shared_ends

Replacement = tuple[int, int, bytes]
"""The start and end of a span of a document's view, and the text to put there."""

_MOST_MATCHED_LINES = 50_000


class Document:
    """The text of a file, with what it takes to encode that text the same way again.

    `body` is the text in UTF-8 with no byte order mark, and `view` is the same with `\\n` line endings.
    Both are bytes because one emoji makes a `str` four times as large.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self._name = name
        self._bom, self._encoding = encoding_of(data)
        self._binary = is_binary(data)
        self.body = data[len(self._bom) :]
        if self._encoding != "utf-8":
            try:
                self.body = self.body.decode(self._encoding, "surrogatepass").encode(errors="surrogatepass")
            except UnicodeDecodeError:
                raise ToolError(f"{name} starts as {self._encoding} but is damaged. Use shell.") from None
        self.view = self.body.replace(b"\r\n", b"\n")

    @cached_property
    def has_legacy_bytes(self) -> bool:
        """Whether some of the file is not valid in its encoding, as when it was saved in Latin-1."""
        try:
            for piece in pieces(self.body):
                piece.decode()
        except UnicodeDecodeError:
            return True
        return False

    def rewritten(self, content: str) -> bytes:
        """The file with all its text replaced. Its encoding stays, as do the endings of unchanged lines."""
        if self._binary:
            return content.encode()
        if self.has_legacy_bytes and "\ufffd" in content:
            raise ToolError(
                f"{self._name} is not UTF-8, and this would lose the bytes shown as \ufffd. Use edit."
            )
        new = (content.removeprefix("\ufeff") if self._bom else content).encode()
        self._check_addable(new)
        if b"\r\n" in new or len(self.view) == len(self.body):
            return self._encode(new)
        if self._is_all_crlf:
            return self._encode(new.replace(b"\n", b"\r\n"))
        return self.edited(self._changed_lines(new))

    def replaced(self, old: bytes, new: bytes) -> bytes:
        """The file with `old` replaced wherever it occurs. Line endings count only if `old` has a `\\r`."""
        self._check_addable(new)
        if b"\r" in old or len(self.view) == len(self.body):
            return self._encode(self.body.replace(old, new))
        new = new.replace(b"\r\n", b"\n")
        if self._is_all_crlf:
            return self._encode(self.view.replace(old, new).replace(b"\n", b"\r\n"))
        return self.edited((at, at + len(old), new) for at in occurrences(self.view, old))

    def edited(self, replacements: Iterable[Replacement]) -> bytes:
        """The file with these spans replaced, and every other byte as it was. They must be in order."""
        body, result = self.body, BytesIO()
        view_at = body_at = 0
        line_end, ending = -1, b"\n"
        for start, end, new in replacements:
            stop_if_abandoned()
            # What both texts start and end with is left alone, so those lines keep their own endings.
            same_start, same_end = shared_ends(self.view[start:end], new)
            self._check_addable(new)
            first = self._advance(body_at, start + same_start - view_at)
            last = self._advance(first, end - same_end - start - same_start)
            if line_end < last:
                line_end, ending = self._line_ending(last)
            *lines, rest = new[same_start : len(new) - same_end].split(b"\n")
            replaced_lines = body[first:last].split(b"\n", len(lines))[:-1]
            endings = (b"\r\n" if line.endswith(b"\r") else b"\n" for line in replaced_lines)
            result.write(memoryview(body)[body_at:first])
            result.writelines([*map(bytes.__add__, lines, chain(endings, repeat(ending))), rest])
            view_at, body_at = end - same_end, last
        result.write(memoryview(body)[body_at:])
        return self._encode(result.getvalue())

    @property
    def _is_all_crlf(self) -> bool:
        return len(self.body) - len(self.view) == self.view.count(b"\n")

    @cached_property
    def _is_legacy_only(self) -> bool:
        """Whether the file has legacy bytes, and no UTF-8 beyond ASCII."""
        return self.has_legacy_bytes and all(p.decode(errors="ignore").isascii() for p in pieces(self.body))

    def _advance(self, at: int, count: int) -> int:
        """The position in the body that lies `count` bytes of the view past another."""
        while count:
            at, count = at + count, self.body.count(b"\r\n", at, at + count + 1)
        return at

    def _line_ending(self, at: int) -> tuple[int, bytes]:
        """Where the line at this position ends, and how. A last line with no ending takes the one before."""
        found = self.body.find(b"\n", at)
        line_break = found if found >= 0 else self.body.rfind(b"\n")
        is_crlf = line_break > 0 and self.body[line_break - 1 : line_break] == b"\r"
        return found if found >= 0 else len(self.body), b"\r\n" if is_crlf else b"\n"

    def _changed_lines(self, new: bytes) -> Iterator[Replacement]:
        """The replacements of whole lines that turn the view into `new`."""
        from gearshift.workspace.text.line_matching import LineMatcher

        if max(self.view.count(b"\n"), new.count(b"\n")) > _MOST_MATCHED_LINES:
            yield 0, len(self.view), new
            return
        was, now = ([line.decode("latin-1") for line in BytesIO(side)] for side in (self.view, new))
        at = 0
        for tag, start, end, new_start, new_end in LineMatcher(was, now).get_opcodes():
            size = sum(map(len, was[start:end]))
            if tag != "equal":
                yield at, at + size, "".join(now[new_start:new_end]).encode("latin-1")
            at += size

    def _check_addable(self, text: bytes) -> None:
        if not text.decode(errors="ignore").isascii() and self._is_legacy_only:
            raise ToolError(f"{self._name} is not UTF-8, so only ASCII can be added. Use shell with iconv.")

    def _encode(self, body: bytes) -> bytes:
        if self._encoding != "utf-8":
            body = body.decode(errors="surrogatepass").encode(self._encoding, "surrogatepass")
        return self._bom + body


def occurrences(text: bytes, wanted: bytes) -> Iterator[int]:
    """Where `wanted` starts in a text, without overlaps."""
    at = text.find(wanted)
    while at >= 0:
        yield at
        at = text.find(wanted, at + len(wanted))
