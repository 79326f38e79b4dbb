"""Small values kept between runs. A cache that is missing, damaged or unwritable just finds nothing."""

from binascii import crc32
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from gearshift.text import write_whole

T = TypeVar("T")


class Cache:
    """A private folder with one JSON file for each key."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str, shape: type[T]) -> T | None:
        """The value under a key, if there is one of this shape."""
        try:
            stored, _, value = self._file(key).read_bytes().partition(b"\n")
            return msgspec.json.decode(value, type=shape) if stored == _label(key) else None
        except (OSError, ValueError, RecursionError):
            return None

    def put(self, key: str, value: object) -> None:
        """Keep a value. Other processes see the old file or the new one, never a part."""
        with suppress(OSError):
            for folder in reversed((self._folder, *self._folder.parents)):
                if not folder.exists():
                    folder.mkdir(mode=0o700, exist_ok=True)
            write_whole(self._file(key), _label(key) + b"\n" + msgspec.json.encode(value))

    def _file(self, key: str) -> Path:
        return self._folder / f"{crc32(_label(key)):08x}.json"


def _label(key: str) -> bytes:
    """The first line of a file, which tells apart keys that share a file name."""
    return key.encode("unicode_escape")
