"""Keeps a conversation's images within a provider's limits on their size and number.

Each image comes out the same in every request. When there are too many, the oldest are left out, down to half
of the limit, so that the cached prefix changes seldom.
"""

import asyncio
from collections import deque
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.errors import ToolError
from gearshift.images import MAX_BYTES, checked_image
from gearshift.messages import Assistant, Image, Message
from gearshift.providers.family import is_claude
from gearshift.providers.handoff import with_stand_ins
from gearshift.providers.table import Provider

KEPT_BYTES = 200_000_000
"""How many bytes of images the fitter remembers before it forgets those that are not in use."""


class ImageLimits(Struct, frozen=True):
    """The most that one request may hold. Bytes are counted before base64, and leave room for the text."""

    count: int = 20
    total_bytes: int = 12_000_000
    each_bytes: int = MAX_BYTES


_CLAUDE = ImageLimits(100, 18_000_000)
_LIMITS = {
    "CLAUDEAI": _CLAUDE,
    "OPENAI": ImageLimits(500, 30_000_000),
    "GOOGLEAI": ImageLimits(3000),
    "AZURE": ImageLimits(50),
    "COPILOT": ImageLimits(each_bytes=2_300_000),
    "FIREWORKS": ImageLimits(30, 7_000_000),
    "GROQ": ImageLimits(5, 2_500_000, 500_000),
    "MISTRAL": ImageLimits(8),
}


def image_limits(provider: Provider, model: Model) -> ImageLimits:
    """A provider's limits, or cautious ones where they are not known."""
    limits = _LIMITS.get(provider.like, ImageLimits())
    return replace(limits, count=min(limits.count, _CLAUDE.count)) if is_claude(model.id) else limits


class ImageFitter:
    """Fits the images of requests. Each image is decoded once, off the event loop."""

    def __init__(self) -> None:
        self._fitted: dict[tuple[Image, int], Image | None] = {}  # None for one that is damaged
        self._bytes = 0

    async def fit(
        self, messages: tuple[Message, ...], landmarks: list[int], limits: ImageLimits
    ) -> tuple[Message, ...]:
        """The messages with their images fitted. Those that need no change are the same objects.

        `landmarks` are the only places where an image can be.
        """
        holders = [
            (index, message)
            for index in landmarks
            if not isinstance(message := messages[index], Assistant) and message.images
        ]
        if not holders:
            return messages
        fitted = await self._each([image for _, held in holders for image in held.images], limits.each_bytes)
        changed = list(messages)
        for index, message in holders:
            images = tuple(filter(None, map(fitted.get, message.images)))
            if images != message.images:
                damaged = [image for image in message.images if fitted[image] is None]
                text = with_stand_ins(message.text, damaged, "it is damaged")
                changed[index] = replace(message, text=text, images=images)
        return _without_oldest(changed, limits)

    async def _each(self, images: list[Image], max_bytes: int) -> dict[Image, Image | None]:
        found = {}
        for image in images:
            if (image, max_bytes) not in self._fitted:
                self._fitted[image, max_bytes] = await asyncio.to_thread(_fitted, image, max_bytes)
                self._bytes += len(image.data)
            found[image] = self._fitted[image, max_bytes]
        if self._bytes > KEPT_BYTES:
            self._fitted = {(image, max_bytes): fitted for image, fitted in found.items()}
            self._bytes = 0
        return found


def _fitted(image: Image, max_bytes: int) -> Image | None:
    try:
        return checked_image(image.data, "The image", max_bytes)
    except ToolError:
        return None


def _without_oldest(messages: list[Message], limits: ImageLimits) -> tuple[Message, ...]:
    dropped, last_drop = _dropped(messages, limits)
    for index in range(min(dropped, default=last_drop), last_drop):
        message = messages[index]
        if isinstance(message, Assistant):
            messages[index] = replace(message, stale=True)  # its reasoning was bound to the images
        elif count := dropped.get(index):
            text = with_stand_ins(message.text, message.images[:count], "too many images in one request")
            messages[index] = replace(message, text=text, images=message.images[count:])
    return tuple(messages)


def _dropped(messages: Sequence[Message], limits: ImageLimits) -> tuple[dict[int, int], int]:
    """How many images each message loses, and the end of the request that last had too many.

    It goes through the conversation request by request, so a longer one repeats the same decisions.
    """
    dropped: dict[int, int] = {}
    kept: deque[tuple[int, int]] = deque()  # the index of each image's message, and its bytes
    total = last_drop = last_reply = 0

    def over(share: float) -> bool:
        return len(kept) > limits.count * share or total > limits.total_bytes * share

    for index, message in enumerate([*messages, Assistant()]):
        if not isinstance(message, Assistant):
            kept += ((index, len(image.data)) for image in message.images)
            total += sum(len(image.data) for image in message.images)
            continue
        if over(1):
            last_drop = index
            # An image that the model has not seen yet goes only if it cannot fit at all.
            while over(1) or (over(0.5) and kept[0][0] < last_reply):
                holder, size = kept.popleft()
                dropped[holder] = dropped.get(holder, 0) + 1
                total -= size
        last_reply = index
    return dropped, last_drop
