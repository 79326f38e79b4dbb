"""Warns of a cache that never hits, which wastes money quietly."""

from gearshift.agent.context.history import MISSES, History
from gearshift.catalog.model import Model
from gearshift.i18n import _


class CacheMissWarning:
    """Warns once for each model that should cache, but has billed whole prompts for three large turns."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._warned: set[str] = set()

    def about(self, model: Model) -> str | None:
        """What the user should be told after a turn on this model, if anything."""
        if model.local or model.handle in self._warned or self._history.unread_turns(model) < MISSES:
            return None
        self._warned.add(model.handle)
        text = _(
            "{model} reported no cache reads for three large turns, so the whole conversation is billed "
            "again each turn. A proxy may be dropping cache markers or changing requests."
        )
        return text.format(model=model.handle)
