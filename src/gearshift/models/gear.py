"""A gear: a model, and the effort that it works at."""

from typing import get_args

from msgspec import Struct

from gearshift.catalog.model import Model
from gearshift.messages import Effort
from gearshift.text import gear_name

EFFORTS: tuple[Effort, ...] = get_args(Effort)


class Gear(Struct, frozen=True):
    """A model and an effort. An `effort` of None leaves the model at its own default."""

    model: Model
    effort: Effort | None = None

    @property
    def handle(self) -> str:
        """The qualified handle with its effort, such as `CLAUDEAI:claude-opus-5@high`."""
        return gear_name(self.model.handle, self.effort)


def split_effort(handle: str) -> tuple[str, Effort | None]:
    """Split `opus@high` into its handle and its effort.

    The `@` splits only before the name of an effort, because Vertex ids contain one too.
    """
    name, _at, suffix = handle.rpartition("@")
    for effort in EFFORTS:
        if name.strip() and suffix.strip().lower() == effort:
            return name.strip(), effort
    return handle.strip(), None
