"""Small helpers for text and text files, which every layer shares."""

import os
from collections.abc import Sequence
from decimal import Decimal
from itertools import takewhile
from pathlib import Path

from gearshift.errors import SettingsError
from gearshift.i18n import _

CHARS_PER_TOKEN = 4
MAX_TEXT_FILE = 1 << 20

_BIDI_OVERRIDES = (*range(0x202A, 0x202F), *range(0x2066, 0x206A))
_CONTROLS = {c: "\ufffd" for c in (*range(0x20), *range(0x7F, 0xA0), *_BIDI_OVERRIDES) if c not in (9, 10)}
_CONTROLS[13] = ""


def read_text(path: Path) -> str:
    """A config file, skill or instruction file, with any BOM dropped and line endings made `\\n`."""
    try:
        if path.stat().st_size > MAX_TEXT_FILE:
            raise SettingsError(_("{path} is larger than 1 MiB. Shorten it.").format(path=path))
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError(_("{path} is not UTF-8 text. Save it as UTF-8.").format(path=path)) from None
    except OSError as error:
        message = _("Cannot read {path}: {cause}.").format(path=path, cause=error.strerror)
        raise SettingsError(message) from None


def write_whole(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace one of the user's Gearshift files. Others see the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        draft.touch(mode=0o600, exist_ok=False)
        draft.write_bytes(data)
        draft.chmod(mode)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def estimated_tokens(chars: int) -> int:
    """About how many tokens this many characters are, rounded up."""
    return (chars + CHARS_PER_TOKEN - 1) // CHARS_PER_TOKEN


def printable(text: str) -> str:
    """Text that is safe to write to a terminal: no control character but tab and newline is left."""
    return text.translate(_CONTROLS)


def well_formed(text: str) -> str:
    """Text with no lone surrogate, which neither JSON encoders nor providers accept."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def one_line(text: str, width: int = 100) -> str:
    """The start of a text, on one line of at most `width` characters."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def common_start(old: Sequence[str], new: Sequence[str]) -> int:
    """How many lines, or characters, two texts start with in common."""
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def gear_name(model: str, effort: str | None) -> str:
    """A model's handle with its effort, as people write a gear."""
    return f"{model}@{effort}" if effort else model


def tool_name(called: str) -> str:
    """The name of the tool that a call means. Some models write `@model` for `model`."""
    return called.removeprefix("@")


def fair_length(lengths: Sequence[int], most: int) -> int:
    """The length to which the longest of some texts must all be cut, so that together they fit in `most`."""
    share = left = most
    for done, length in enumerate(sorted(lengths)):
        share = left // (len(lengths) - done)
        if length > share:
            break
        left -= length
    return share


def count(tokens: int) -> str:
    """A token count as people read it: 950, 200.0K, 1.0M."""
    if tokens >= 999_950:
        return f"{tokens / 1e6:.1f}M"
    return f"{tokens / 1e3:.1f}K" if tokens >= 1000 else str(tokens)


def dollars(usd: Decimal | None) -> str:
    """An amount of money as people read it. Unknown is never shown as zero."""
    if usd is None:
        return _("price unknown")
    size = abs(usd)
    places = 2 if size >= 1 or not size else 4 if size >= Decimal("0.00005") else 6
    return f"{'-' if usd < 0 else ''}${size:,.{places}f}"
