"""Finds places in a text of many megabytes without splitting it, which would cost 50 bytes a line."""

from collections.abc import Iterator

from gearshift.concurrency import stop_if_abandoned

_PIECE = 1 << 16


def pieces(data: bytes, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    """The text in pieces of whole lines. Other threads can run between the steps that work on them."""
    end = len(data) if end is None else end
    while start < end:
        stop_if_abandoned()
        stop = data.find(b"\n", start + _PIECE, end) + 1 or end
        yield data[start:stop]
        start = stop


def after_lines(data: bytes, count: int, start: int = 0) -> int:
    """The position just past `count` more line breaks, or the end if there are fewer."""
    while count > 0 and start < len(data):
        breaks = data.count(b"\n", start, start + _PIECE)
        if breaks >= count:
            piece = data[start : start + _PIECE]
            return start + len(piece) - len(piece.split(b"\n", count)[-1])
        start, count = start + _PIECE, count - breaks
    return min(start, len(data))


def line_number(data: bytes, at: int) -> int:
    """The number, from 1, of the line that holds a position."""
    return data.count(b"\n", 0, at) + 1


def line_count(data: bytes) -> int:
    """How many lines a text has, with or without a line break at its end."""
    return data.count(b"\n") + (data[-1:] not in (b"", b"\n"))


def shared_ends(old: bytes, new: bytes) -> tuple[int, int]:
    """How many bytes two texts start with in common, and how many of the rest they end with in common."""
    shortest = min(len(old), len(new))
    start, step = 0, _PIECE
    while step:
        if start + step <= shortest and old[start : start + step] == new[start : start + step]:
            start += step
        else:
            step //= 2
    end, step = 0, _PIECE
    while step:
        if (
            start + end + step <= shortest
            and old[-end - step : -end or None] == new[-end - step : -end or None]
        ):
            end += step
        else:
            step //= 2
    return start, end
