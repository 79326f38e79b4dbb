"""Each maker's three gears, chosen from the published results in `results.py`.

`top` is the strongest gear at the effort where more money stops paying. `first` is the cheapest within
about six points of `top`. `cheap` is the best value for work that is already planned or decisively checked.
"""

from msgspec import Struct

from gearshift.catalog import names
from gearshift.messages import Effort
from gearshift.settings.schema import Role


class Pick(Struct, frozen=True):
    """A model that has published results, by its maker's id, and the effort to run it at."""

    id: str
    effort: Effort | None = None

    def is_heir(self, id: str) -> bool:
        """Whether `id` is a later version in this model's line, as Opus 5.6 is to Opus 5.5."""
        return names.words(id) == names.words(self.id) and names.version(id) > names.version(self.id)


Lineup = dict[Role, Pick]


def _efforts(id: str, *, first: Effort, top: Effort, cheap: Effort) -> Lineup:
    """The lineup of a maker whose three gears are all one model."""
    return {"first": Pick(id, first), "top": Pick(id, top), "cheap": Pick(id, cheap)}


# A maker's later lineups are for accounts that are not served the `first` gear of an earlier one.
LINEUPS: dict[str, tuple[Lineup, ...]] = {
    "CLAUDEAI": (
        {
            "first": Pick("claude-opus-5-5", "high"),
            "top": Pick("claude-opus-5-5", "xhigh"),
            "cheap": Pick("claude-haiku-5-5", "xhigh"),
        },
        _efforts("claude-opus-5", first="medium", top="high", cheap="low"),
    ),
    "OPENAI": (
        _efforts("gpt-6.2-sol", first="high", top="max", cheap="low"),
        _efforts("gpt-6.1-sol", first="high", top="max", cheap="low"),
    ),
    "GOOGLEAI": (
        {
            "first": Pick("gemini-4-neon", "high"),
            "top": Pick("gemini-4-neon", "high"),
            "cheap": Pick("gemini-4-hydrogen", "medium"),
        },
        _efforts("gemini-4-hydrogen", first="high", top="high", cheap="medium"),
    ),
    "XAI": (_efforts("grok-4.7", first="medium", top="xhigh", cheap="low"),),
    "ZAI": (
        {
            "first": Pick("glm-5.3-flash", "max"),
            "top": Pick("glm-5.3", "max"),
            "cheap": Pick("glm-5.3-flash", "high"),
        },
    ),
    # Kimi's small model has no published results, so `cheap` is left to the `fast-cheap` tier.
    "MOONSHOT": ({"first": Pick("kimi-k3.1-pro", "high"), "top": Pick("kimi-k3.1-pro", "max")},),
    # The one board that prices MiniMax's runs does not state their effort.
    "MINIMAX": (
        {
            "first": Pick("MiniMax-M3.1-Flash"),
            "top": Pick("MiniMax-M3"),
            "cheap": Pick("MiniMax-M3.1-Flash"),
        },
    ),
    "DEEPSEEK": (_efforts("deepseek-flash", first="low", top="max", cheap="low"),),
}
