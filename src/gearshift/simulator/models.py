"""What a model's id says about it."""

import re
from functools import cache

from msgspec import Struct

_CLAUDE = re.compile(r"claude-(fable|mythos|opus|sonnet|haiku)-(\d+)(?:[-.](\d)(?!\d))?")
_OTHERS = re.compile(r"(gpt|gemini)-(\d+)(?:\.(\d+))?")


class Traits(Struct, frozen=True):
    """A model's line (`opus`, `gpt`, `gemini`; empty when unknown) and version."""

    line: str = ""
    version: tuple[int, int] = (0, 0)

    @property
    def claude(self) -> bool:
        """Whether this is a Claude, wherever it is hosted."""
        return self.line not in ("", "gpt", "gemini")

    def since(self, line: str, major: int, minor: int = 0) -> bool:
        """Whether this is that version of the line or a later one. `claude` stands for all its lines."""
        return (self.claude if line == "claude" else self.line == line) and self.version >= (major, minor)

    @property
    def window(self) -> int | None:
        """The context window in tokens."""
        if self.claude:
            return 1_000_000 if self.since("claude", 4, 6) else 200_000
        if self.line == "gpt":
            return 1_050_000 if self.since("gpt", 5) else 128_000
        return 1_048_576 if self.line == "gemini" else None

    @property
    def max_output(self) -> int:
        """The highest output limit that a request may set."""
        if self.line == "gemini":
            return 65_536
        return 64_000 if self.claude and not self.since("claude", 4, 6) else 128_000

    @property
    def cache_minimum(self) -> int:
        """Tokens in the shortest prefix that is cached. The figures are from litellm's model table."""
        if self.line == "gemini":
            return 4096 if self.since("gemini", 3) else 2048
        if self.since("claude", 5, 5) or any(self.since(line, 5) for line in ("fable", "mythos", "opus")):
            return 512
        return 4096 if self.line == "haiku" else 1024


@cache
def traits(model: str) -> Traits:
    """Read a model id, in any host's spelling."""
    found = _CLAUDE.search(model) or _OTHERS.search(model)
    return Traits(found[1], (int(found[2]), int(found[3] or 0))) if found else Traits()
