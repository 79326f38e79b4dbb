"""Reads the loose JSON that providers send, and writes the strict JSON that they accept."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import msgspec

from gearshift.errors import ProviderError
from gearshift.events import encodable
from gearshift.i18n import _
from gearshift.text import one_line, well_formed

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


def loads(data: bytes | str) -> Any:
    """Parse JSON, or raise `ValueError`. Text in the result may hold halves of surrogate pairs."""
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeError):
        import json  # takes lone surrogates and raw line breaks in strings, which msgspec rejects

        return json.loads(
            data if isinstance(data, str) else data.decode("utf-8-sig", "replace"), strict=False
        )


def dumps(value: object) -> bytes:
    """Compact JSON, with bytes in base64 and no lone surrogate."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(encodable(value))


def storable(value: Any) -> Any:
    """A parsed value as it will be once it has been stored and read back."""
    return _decode(dumps(value))


def joined(pieces: list[str]) -> str:
    """Streamed pieces as one text. A surrogate pair that was split between two of them is made whole."""
    text = "".join(pieces)
    return (
        text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    )


def tokens(value: object) -> int:
    """A reported count. Anything but a plausible number counts as none."""
    return int(value) if isinstance(value, int | float) and 0 < value < 1e12 else 0


def money(value: object) -> Decimal | None:
    """A reported amount, exactly. Anything else, such as the -1 of a router's price, is unknown."""
    try:
        amount = Decimal(str(value))
        return amount if 0 <= amount < 10**15 else None
    except ArithmeticError:
        return None


def word(value: object) -> str | None:
    """A reported name or sentence, or None when it is absent or is not text."""
    return well_formed(value) if isinstance(value, str) and value else None


@contextmanager
def reading() -> Iterator[None]:
    """Turn a provider's data of the wrong shape into a `ProviderError`."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, msgspec.DecodeError) as error:
        message = _("The reply could not be read ({cause}). Check the provider's base URL and protocol.")
        raise ProviderError(message.format(cause=one_line(str(error))), "invalid") from None
