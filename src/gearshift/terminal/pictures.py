"""The placeholders that stand for pictures in a message, and the pictures that were pasted."""

import asyncio
import os
import re
import shlex
from collections.abc import Awaitable
from urllib.parse import unquote, urlsplit

from gearshift.errors import UsageError
from gearshift.i18n import _

_PASTED = re.compile(r"\[pasted image [0-9a-f]{4}\]")
_KEPT = 40
_LONGEST_DROP = 20_000


class PastedPictures:
    """The latest pictures from the clipboard. They are kept only in memory."""

    def __init__(self) -> None:
        self._pictures: dict[str, Awaitable[bytes]] = {}

    def add(self, picture: asyncio.Task[bytes]) -> str:
        """Keep a picture, which may still be on its way, and return its placeholder.

        The name is random, so that a message recalled from an earlier run does not get another picture.
        """
        while (placeholder := f"[pasted image {os.urandom(2).hex()}]") in self._pictures:
            pass
        self._pictures[placeholder] = picture
        if len(self._pictures) > _KEPT:
            del self._pictures[next(iter(self._pictures))]
        return placeholder

    async def named_in(self, message: str) -> list[bytes]:
        """The pictures whose placeholders are in a message, in their order."""
        pictures = []
        for placeholder in dict.fromkeys(_PASTED.findall(message)):
            if placeholder not in self._pictures:
                error = _("{placeholder} is no longer kept. Paste the image again, or delete those words.")
                raise UsageError(error.format(placeholder=placeholder))
            pictures.append(await asyncio.shield(self._pictures[placeholder]))
        return pictures


def has_picture(message: str) -> bool:
    """Whether a message has a placeholder for a picture."""
    return bool(_PASTED.search(message)) or "[image '" in message


def dropped_pictures(pasted: str) -> str | None:
    """Placeholders for a paste that is nothing but the whole paths of pictures, as a drop is.

    Each holds its path, so the model can use the file, and a recalled message attaches it again.
    """
    if len(pasted) > _LONGEST_DROP or not pasted.lstrip().lstrip("'\"").startswith(("/", "file://")):
        return None
    from gearshift.agent.context.mentions import PICTURE_ENDS

    readings = [pasted.strip().splitlines()]
    if (words := _shell_words(pasted)) is not None:
        readings.append(words)
    for names in readings:
        paths = [unquote(urlsplit(name).path) if name.startswith("file:///") else name for name in names]
        if all(path.lower().endswith(PICTURE_ENDS) and _is_file(path) for path in paths):
            return "".join("[image '{}'] ".format(path.replace("'", "'\\''")) for path in paths)
    return None


def _shell_words(text: str) -> list[str] | None:
    try:
        return shlex.split(text)
    except ValueError:
        return None


def _is_file(path: str) -> bool:
    return path.startswith("/") and "\n" not in path and os.path.isfile(path)  # noqa: PTH113
