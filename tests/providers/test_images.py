"""Pictures are checked, converted and shrunk once, and fitted to each provider's limits."""

import io
import random
import struct
import zlib
from base64 import b64encode
from itertools import pairwise

import pytest
from PIL import Image as pillow
from providers.support import BEDROCK, CHAT, CLAUDE, GEMINI, NATIVE, stored, without

from gearshift.errors import ProviderError, ToolError
from gearshift.images import MAX_BYTES, checked_image, media_type
from gearshift.messages import Image, ToolResult, User
from gearshift.simulator import Reply, call, error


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


def shot(number, size=(8, 8)):
    return Image("image/png", picture(size=size, color=(number, 0, 0)))


def sent_images(sim):
    return [block for block in sim.requests[-1].blocks if block.kind == "image"]


@pytest.mark.parametrize("target", NATIVE.values(), ids=NATIVE)
async def test_a_users_images_reach_a_model_with_vision_and_are_named_to_one_without(caller, sim, target):
    reply = await caller.ask(target, call("read", path="a"), first := User("", images=(shot(1),)))
    history = (
        first,
        stored(reply),
        ToolResult(reply.calls[0].id, "read", "ok"),
        User("And?", images=(shot(2),)),
    )
    await caller.ask(target, "Hi.", *history)
    assert len(sent_images(sim)) == 2
    assert sim.requests[-1].extends(sim.requests[-2])
    assert "tool results above" not in sim.requests[-1].text
    await caller.ask(without(target, "vision"), "Hi.", *history)
    assert (sent_images(sim), sim.requests[-1].text.count("image left out")) == ([], 2)


async def test_images_that_nobody_checked_are_fitted_or_left_out(caller, sim):
    unchecked = shot(1, (8100, 9)), Image("image/gif", picture("GIF")), Image("image/png", picture()[:60])
    for target in (CLAUDE, GEMINI):
        await caller.ask(target, "Hi.", User("Look.", images=unchecked))
        assert len(sent_images(sim)) == 2
        assert "left out: it is damaged" in sim.requests[-1].text


async def test_past_the_limit_the_oldest_images_go_in_few_steps_and_the_newest_is_always_seen(caller, sim):
    history, counts = [User("Go.")], []
    for number in range(12):
        reply = await caller.ask(BEDROCK, Reply(thinking="Hm.", calls=[("read", {"path": "a"})]), *history)
        shots = tuple(shot(3 * number + n) for n in range(3))
        history += stored(reply), ToolResult(reply.calls[0].id, "read", "Shots.", images=shots)
        counts.append(len(sent_images(sim)))
    assert counts == [0, 3, 6, 9, 12, 15, 18, 10, 13, 16, 19, 10]
    assert sum(not later.extends(earlier) for earlier, later in pairwise(sim.requests)) == 2
    assert sent_images(sim)[-1].source == b64encode(shot(32).data).decode()


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        (error(400, "Could not process image"), "image"),
        (error(400, "Bad input.", "image_parse_error"), "image"),
        (error(500, "image input is not supported - hint: provide the mmproj"), "image"),
        (error(404, "No endpoints found that support image input"), "image"),
        (error(400, "max_tokens is too large"), "invalid"),
        (error(429, "Too many images per minute"), "transient"),
        (error(413, "Request too large"), "overflow"),
    ],
)
async def test_a_rejected_image_is_told_from_other_faults(caller, step, fault):
    with pytest.raises(ProviderError) as caught:
        await caller.ask(CHAT, step, User("Look.", images=(shot(1),)))
    assert caught.value.fault == fault
    with pytest.raises(ProviderError) as caught:
        await caller.ask(CHAT, step)
    assert caught.value.fault != "image"
