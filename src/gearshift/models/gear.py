"""A gear: a model, and the effort that it works at."""

from msgspec import Struct

from gearshift.catalog.model import Model
from gearshift.messages import Effort
from gearshift.text import gear_name


class Gear(Struct, frozen=True):
    """A model and an effort. An `effort` of None leaves the model at its own default."""

    model: Model
    effort: Effort | None = None

    @property
    def handle(self) -> str:
        """The qualified handle with its effort, such as `CLAUDEAI:claude-opus-5@high`."""
        return gear_name(self.model.handle, self.effort)
