"""The values that a shell offers for `--model` and `--resume`. Nothing here uses the network."""

from contextlib import closing

from gearshift.providers.client import Providers
from gearshift.routing.registry import Registry
from gearshift.settings.schema import TIERS, Settings
from gearshift.store.database import Store
from gearshift.store.sessions import list_sessions


def model_values(settings: Settings) -> dict[str, str]:
    """Tiers, handles and bare ids, each with a description. Bash splits words at a colon, hence the ids."""
    providers = Providers(settings)
    registry, values = Registry(settings, providers), dict.fromkeys(map(str, TIERS), "")
    for provider in filter(providers.configured, providers.all.values()):
        for model in registry.ranked(provider, registry.ids(provider)):
            values[model.id] = values[model.handle] = model.tier
    return values


def session_values(settings: Settings) -> dict[str, str]:
    """The ids of this folder's sessions, each with its title."""
    with closing(Store(settings.paths.data)) as store:
        return {info.id: info.title for info in list_sessions(store, settings.folder, conversations=True)}
