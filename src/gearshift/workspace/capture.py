"""The two bounds on an output: how much of it is kept, and how much enters the prompt."""

from collections.abc import Callable

from msgspec import Struct

MOST_KEPT = 16 << 20
_HALF = MOST_KEPT // 2 - 64  # leaves room for the line about the gap


class Capture:
    """The start and end of a stream of any length, in flat memory."""

    def __init__(self) -> None:
        self.size = 0
        self._start = bytearray()
        self._end = bytearray()

    def add(self, chunk: bytes) -> None:
        """Take the next piece of the stream."""
        self.size += len(chunk)
        if room := _HALF - len(self._start):
            self._start += chunk[:room]
            chunk = chunk[room:]
        self._end += chunk[-_HALF:]
        del self._end[:-_HALF]

    def value(self, clean: Callable[[bytes], bytes] = bytes, margin: int = 0) -> bytes:
        """What was kept, passed through `clean`.

        Beside a gap, `margin` more bytes are dropped: a key that straddles the gap cannot be recognised.
        """
        lost = self.size - len(self._start) - len(self._end)
        if not lost:
            return clean(b"".join((self._start, self._end)))
        start, end = clean(bytes(self._start)), clean(bytes(self._end))
        gap = f"\n[... {lost + 2 * margin:,} bytes not kept ...]\n".encode()
        return b"".join((memoryview(start)[: max(0, len(start) - margin)], gap, memoryview(end)[margin:]))


class Excerpt(Struct, frozen=True):
    """The start and end of a text, cut between lines where that wastes little."""

    start: bytes
    end: bytes

    @classmethod
    def of(cls, data: bytes, start: int, end: int) -> "Excerpt":
        """About `start` and `end` bytes of UTF-8 text that is longer than both together."""
        stop = data.rfind(b"\n", start // 2, start) + 1 or _character(data, start)
        first = len(data) - end
        resume = data.find(b"\n", first, first + end // 2) + 1 or _character(data, first)
        return cls(data[:stop], data[resume:])

    def around(self, note: str) -> str:
        """The two parts, with a note about what lies between them."""
        start, end = self.start.decode(errors="replace"), self.end.decode(errors="replace")
        return start.removesuffix("\n") + f"\n[… {note} …]\n" + end


def _character(data: bytes, at: int) -> int:
    """The start of the UTF-8 character that holds this byte."""
    return next((n for n in range(at, at - 4, -1) if data[n] & 0xC0 != 0x80), at)
