"""How many tokens a prompt probably has, and the most that it can have, in any script."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from gearshift.messages import Assistant, Message, Usage
from gearshift.metering.order import Order
from gearshift.text import estimated_tokens

# Claude counts up to about 4,800 tokens for a picture. Some small GPT models count over twice as many.
_IMAGE_TOKENS, _MOST_IMAGE_TOKENS = 1600, 12_000
# Providers wrap each message, and add a preamble of their own to a prompt with tools.
_MOST_WRAPPING, _MOST_PREAMBLE = 16, 1000
_KEPT_CONVERSATIONS = 32


class Size(Struct, frozen=True):
    """A number of tokens: the likely one, and one that is never passed."""

    likely: int = 0
    most: int = 0

    def __add__(self, other: "Size") -> "Size":
        return Size(self.likely + other.likely, self.most + other.most)


class PromptSizes:
    """Sizes the prompts of one task. What a provider has already counted is not measured again."""

    def __init__(self) -> None:
        self._counted: dict[tuple[str | None, str], tuple[int, Usage]] = {}  # and of how many messages

    def of(self, order: Order) -> Size:
        """The size of an order's prompt."""
        request = order.request
        known, usage = self._counted.get((request.cache_key, order.model.handle), (0, Usage()))
        if known and usage.prompt == order.counted:
            # The earlier reply's reasoning can come back as prompt, whatever the size of its signature.
            size = Size(usage.prompt, usage.prompt + usage.output)
            size += _of_messages(request.messages[known:])
        else:
            size = _of_text(request.system) + _of_json(request.tools) + Size(0, _MOST_PREAMBLE)
            size += _of_messages(request.messages)
        likely = max(order.tokens, size.likely)
        return Size(likely, max(likely, size.most))

    def counted(self, order: Order, usage: Usage) -> None:
        """Remember a provider's count of a prompt that a later one may extend."""
        window = order.model.context_window
        if order.request.cache_key is None or not usage.prompt or (window and usage.prompt > window):
            return  # a count beyond the window is a proxy's sum over several attempts
        key = (order.request.cache_key, order.model.handle)
        self._counted.pop(key, None)
        self._counted[key] = (len(order.request.messages), usage)
        if len(self._counted) > _KEPT_CONVERSATIONS:
            del self._counted[next(iter(self._counted))]


def _of_messages(messages: Iterable[Message]) -> Size:
    size = Size()
    for message in messages:
        size += _of_text(message.text) + Size(0, _MOST_WRAPPING)
        if isinstance(message, Assistant):
            size += _of_json(message.calls) + Size(0, _of_json(message.native).most)
        else:
            size += Size(len(message.images) * _IMAGE_TOKENS, len(message.images) * _MOST_IMAGE_TOKENS)
    return size


def _of_json(value: object) -> Size:
    return _of_text(msgspec.json.encode(value).decode()) if value else Size()


def _of_text(text: str) -> Size:
    """No token is shorter than a byte.

    A character is likely to take 0.75 tokens in Cyrillic, 1.25 in Japanese and 2.75 as an emoji.
    """
    if text.isascii():
        return Size(estimated_tokens(len(text)), len(text))
    size = len(text.encode(errors="replace"))
    emoji = len(text.encode("utf-16-le", "replace")) // 2 - len(text)
    return Size(estimated_tokens(len(text)) + (size - len(text) + 1) // 2 + emoji, size)
