"""Checks pictures, and converts and shrinks them so that every provider with vision accepts them."""

import io
import warnings
from typing import TYPE_CHECKING

from gearshift.errors import ToolError
from gearshift.i18n import N_, _
from gearshift.messages import Image

if TYPE_CHECKING:
    from PIL.Image import Image as Bitmap

MAX_FILE_BYTES = 64 << 20
MAX_PIXELS = 64_000_000
"""The largest picture that is decoded. A small file can claim a size that would fill the memory."""
MAX_BYTES = 3_750_000
"""Anthropic's limit of 5 MB, before base64."""
MAX_SIDE = 2000
"""Anthropic's limit in a request with more than 20 images. Models scale down to about this size anyway."""

# Pillow reads many more, some of them by running another program.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF", "ICO", "PPM")
_SENT_AS_IS = {"PNG": ("1", "L", "LA", "P", "RGB", "RGBA"), "JPEG": ("L", "RGB")}
_LOSSLESS_BYTES = 1_000_000
_JPEG_QUALITY = 85
_ORIENTATION = 0x0112
_PNG = b"\x89PNG\r\n\x1a\n"


class ImageError(ToolError):
    """A picture cannot be used. The error is in English for the model, and `translated` for people."""

    def __init__(self, message: str, **fields: object) -> None:
        super().__init__(message.format(**fields))
        self._message, self._fields = message, fields

    @property
    def translated(self) -> str:
        """The message in the current language."""
        return _(self._message).format(**self._fields)


def media_type(start: bytes) -> str | None:
    """The type of the picture whose bytes start like this, if it is one."""
    if start.startswith(_PNG):
        return "image/png"
    if start.startswith(b"\xff\xd8\xff"):
        return "image/jpeg"
    if start.startswith((b"GIF87a", b"GIF89a")) and b"\0" in start:
        return "image/gif"
    if start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        return "image/webp"
    if start[4:12] in (b"ftypavif", b"ftypavis"):
        return "image/avif"
    if start.startswith(b"BM") and start[6:10] == bytes(4):
        return "image/bmp"
    return "image/tiff" if start.startswith((b"II*\0", b"MM\0*")) else None


def checked_image(data: bytes, name: str, max_bytes: int = MAX_BYTES) -> Image:
    """The picture as a PNG or JPEG within the limits above, with the same bytes if it already is one.

    Raises `ImageError` for a picture that is damaged, unknown or too large to decode. This blocks.
    """
    if len(data) > MAX_FILE_BYTES:
        raise ImageError(N_("{name} is over 64 MiB, the limit for an image."), name=name)
    with _decoded(data, name) as bitmap:
        usual = bitmap.mode in _SENT_AS_IS.get(bitmap.format or "", ())
        upright = bitmap.getexif().get(_ORIENTATION, 1) == 1
        still = not getattr(bitmap, "is_animated", False)
        if usual and upright and still and max(bitmap.size) <= MAX_SIDE and len(data) <= max_bytes:
            return Image(f"image/{str(bitmap.format).lower()}", data)
        return _encoded(bitmap, max_bytes)


def _decoded(data: bytes, name: str) -> "Bitmap":
    from PIL import Image as pillow
    from PIL import UnidentifiedImageError

    # Pillow warns of sizes that are refused below, and a warning would be printed over the terminal.
    warnings.filterwarnings("ignore", module="PIL")

    too_large = ImageError(N_("{name} has more than 64 million pixels. Shrink or crop it."), name=name)
    try:
        with pillow.open(io.BytesIO(data), formats=_FORMATS) as header:
            if header.width * header.height > MAX_PIXELS:
                raise too_large
            header.verify()  # this checks a PNG's checksums, and leaves the object unusable
        bitmap = pillow.open(io.BytesIO(data), formats=_FORMATS)
        bitmap.load()
        bitmap.getexif()
    except ImageError:
        raise
    except (pillow.DecompressionBombError, MemoryError):
        raise too_large from None
    except Exception as error:  # Pillow's decoders raise many kinds of error on damaged data
        if isinstance(error, UnidentifiedImageError) and media_type(data[:64]) is None:
            message = N_("{name} is not a picture in a known format. Convert it to PNG or JPEG.")
        else:
            message = N_("{name} is damaged or cut off, so it cannot be shown.")
        raise ImageError(message, name=name) from None
    return bitmap


def _encoded(bitmap: "Bitmap", max_bytes: int) -> Image:
    """A PNG where that is small, as for a screenshot, and otherwise a JPEG."""
    from PIL import Image as pillow
    from PIL import ImageOps

    photo = bitmap.format in ("JPEG", "MPO")
    ImageOps.exif_transpose(bitmap, in_place=True)
    if bitmap.mode.startswith("I"):  # a plain conversion would clip 16 bits of grey to white
        bitmap = bitmap.convert("I").point(lambda value: value / 256)
    mode = "RGBA" if bitmap.has_transparency_data else "RGB"
    if bitmap.mode != mode:
        bitmap = bitmap.convert(mode)
    bitmap.thumbnail((MAX_SIDE, MAX_SIDE))
    bitmap.info.clear()
    if not photo and len(data := _saved(bitmap, "PNG", compress_level=3)) <= min(max_bytes, _LOSSLESS_BYTES):
        return Image("image/png", data)
    if mode == "RGBA":
        bitmap = pillow.alpha_composite(pillow.new(mode, bitmap.size, "white"), bitmap).convert("RGB")
    while len(data := _saved(bitmap, "JPEG", quality=_JPEG_QUALITY)) > max_bytes and max(bitmap.size) > 1:
        side = max(bitmap.size) * 3 // 4
        bitmap.thumbnail((side, side))
    return Image("image/jpeg", data)


def _saved(bitmap: "Bitmap", kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    bitmap.save(buffer, kind, **options)
    return buffer.getvalue()
