"""The arguments of `delegate`. They are part of the `model` tool's schema, so every task loads them."""

from typing import Annotated

from msgspec import Meta

from gearshift.tools.arguments import Args


class Delegation(Args, frozen=True):
    model: str
    prompt: Annotated[str, Meta(min_length=1)]
    inputs: tuple[str, ...] | str = ()
    each: bool = False
    output: str | None = None
    max_tokens: Annotated[int, Meta(gt=0)] | None = None
