"""Pictures are checked, converted and shrunk once, and fitted to each provider's limits."""

import io
import random
import struct
import zlib

import pytest
from PIL import Image as pillow

from gearshift.errors import ToolError
from gearshift.images import MAX_BYTES, checked_image, media_type


def picture(kind="PNG", size=(40, 30), mode="RGB", color="red", **options):
    bitmap = pillow.new(mode, size, color)
    if options.pop("noise", False):
        bitmap.frombytes(random.Random(1).randbytes(len(bitmap.tobytes())))
    bitmap.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def opened(image):
    return pillow.open(io.BytesIO(image.data))


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_usual_picture_keeps_its_bytes(kind):
    image = checked_image(data := picture(kind), "a")
    assert (image.media_type, image.data) == (f"image/{kind.lower()}", data)


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "BMP", "TIFF", "AVIF"])
def test_other_formats_are_recognised_and_converted(kind):
    data = picture(kind)
    assert media_type(data) == f"image/{kind.lower()}"
    image = checked_image(data, "a")
    assert (image.media_type, opened(image).format, opened(image).size) == ("image/png", "PNG", (40, 30))
    assert opened(image).getpixel((5, 5))[:3] == pytest.approx((255, 0, 0), abs=8)


def test_sixteen_bits_of_grey_stay_grey():
    image = checked_image(picture(mode="I;16", color=0x8000), "a")
    assert opened(image).getpixel((0, 0)) == (128, 128, 128)


def test_a_photo_is_turned_upright():
    exif = pillow.Exif()
    exif[0x0112] = 6
    assert opened(checked_image(picture("JPEG", exif=exif), "a")).size == (30, 40)


def test_a_large_picture_is_shrunk_to_the_same_result_each_time():
    assert opened(checked_image(picture(size=(9000, 90)), "a")).size == (2000, 20)
    heavy = picture(size=(1200, 1200), noise=True, compress_level=0)
    assert len(heavy) > MAX_BYTES > len((image := checked_image(heavy, "a")).data)
    assert opened(image).size == (1200, 1200)
    assert checked_image(image.data, "a") == image
    assert len(checked_image(image.data, "a", 50_000).data) <= 50_000


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP", "BMP"])
def test_a_picture_that_is_cut_off_is_rejected(kind):
    data = picture(kind, (100, 100), noise=True)
    with pytest.raises(ToolError, match=r"half\.png is damaged"):
        checked_image(data[: len(data) // 2], "half.png")


@pytest.mark.parametrize("side", [9000, 12_000, 60_000])
def test_a_small_file_that_claims_a_huge_size_is_not_decoded(side):
    data = picture()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(ToolError, match="pixels"):
        checked_image(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:], "a")


def test_any_damage_gives_a_whole_picture_or_a_tool_error():
    dice, outcomes = random.Random(7), set()
    for kind in ["PNG", "JPEG", "GIF", "WEBP", "BMP"] * 40:
        data = bytearray(picture(kind, (16, 16), noise=True))
        data[dice.randrange(len(data))] = dice.randrange(256)
        try:
            opened(checked_image(bytes(data), "a")).load()
            outcomes.add("whole")
        except ToolError:
            outcomes.add("rejected")
    assert outcomes == {"whole", "rejected"}


def test_text_is_no_picture():
    assert media_type(b"BMW owners' club") is None
    with pytest.raises(ToolError, match="known format"):
        checked_image(b"%!PS-Adobe-3.0 EPSF-3.0", "a.eps")
