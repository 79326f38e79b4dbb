"""Gearshift: a coding agent that routes itself.

The names here are the public API. Each loads when first used, so that the command starts quickly.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gearshift import errors, events
    from gearshift.agent.runtime import Runtime
    from gearshift.agent.session import Session, result_of
    from gearshift.errors import GearshiftError
    from gearshift.events import Answer, Decision, Event, Question, Result
    from gearshift.settings.load import load_settings
    from gearshift.tools.function import read_only

__version__ = "0.2.0"
__all__ = [
    "Answer",
    "Decision",
    "Event",
    "GearshiftError",
    "Question",
    "Result",
    "Runtime",
    "Session",
    "errors",
    "events",
    "load_settings",
    "read_only",
    "result_of",
]

_HOMES = {
    "Runtime": "agent.runtime",
    "Session": "agent.session",
    "result_of": "agent.session",
    "GearshiftError": "errors",
    "load_settings": "settings.load",
    "read_only": "tools.function",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'gearshift' has no attribute {name!r}")
        if name in ("errors", "events"):
            return import_module(f"gearshift.{name}")
        return getattr(import_module(f"gearshift.{_HOMES.get(name, 'events')}"), name)
