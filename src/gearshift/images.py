"""Recognises the pictures that every provider with vision accepts."""

from gearshift.errors import ToolError

# A picture that a provider rejects would fail every later request of the conversation. Anthropic's limits
# are the tightest: 5 MB once encoded as base64, and 8000 pixels a side.
_MOST_BYTES = 3_750_000
_MOST_PIXELS = 8000
_PNG = b"\x89PNG\r\n\x1a\n"


def media_type(start: bytes) -> str | None:
    """The type of the picture whose bytes start like this, if it is one."""
    if start.startswith(_PNG):
        return "image/png"
    if start.startswith(b"\xff\xd8\xff"):
        return "image/jpeg"
    if start.startswith((b"GIF87a", b"GIF89a")) and b"\0" in start:
        return "image/gif"
    return "image/webp" if start.startswith(b"RIFF") and start[8:12] == b"WEBP" else None


def check(start: bytes, size: int, name: str) -> None:
    """Decline a picture that is too large to send."""
    if size > _MOST_BYTES:
        raise ToolError(
            f"{name} has {size:,} bytes, and the limit for an image is {_MOST_BYTES:,}. Shrink it."
        )
    if (
        start.startswith(_PNG)
        and max(int.from_bytes(start[16:20]), int.from_bytes(start[20:24])) > _MOST_PIXELS
    ):
        raise ToolError(f"{name} has a side of more than {_MOST_PIXELS} pixels. Shrink or crop it.")
