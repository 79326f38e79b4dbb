"""The values that a shell offers for `--model` and `--resume`. Nothing here uses the network."""

from contextlib import closing

from click.shell_completion import CompletionItem

from gearshift.errors import GearshiftError
from gearshift.models.gear import EFFORTS
from gearshift.models.registry import Registry
from gearshift.providers.client import Providers
from gearshift.settings.load import load_settings
from gearshift.settings.schema import ROLES, TIERS, Settings
from gearshift.store.database import Store
from gearshift.store.sessions import list_sessions
from gearshift.text import one_line, printable


def completions(option: str, typed: str) -> list[CompletionItem]:
    """The values of an option that start with what was typed. A shell has no room for an error."""
    try:
        values = _models(load_settings(), typed) if option == "model" else _sessions(load_settings())
    except GearshiftError:
        return []
    return [
        CompletionItem(value, help=printable(one_line(about)) or None)
        for value, about in values.items()
        if value.lower().startswith(typed.lower()) and value.isprintable()
    ]


def _models(settings: Settings, typed: str) -> dict[str, str]:
    """Roles, tiers, handles and bare ids, each with a description. After an `@`, the efforts too.

    Bash splits words at a colon, which is why bare ids are offered.
    """
    registry = Registry(settings, Providers(settings))
    values: dict[str, str] = dict.fromkeys((*ROLES, *TIERS), "")
    for provider in registry.configured():
        for model in registry.ranked(provider, registry.ids(provider)):
            values[model.id] = values[model.handle] = model.tier
    if handle := typed.rpartition("@")[0]:
        values |= {f"{handle}@{effort}": "" for effort in EFFORTS}
    return values


def _sessions(settings: Settings) -> dict[str, str]:
    """The ids of this folder's sessions, each with its title."""
    with closing(Store(settings.paths.data)) as store:
        return {info.id: info.title for info in list_sessions(store, settings.folder, conversations=True)}
