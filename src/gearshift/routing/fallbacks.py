"""The siblings that may take a turn that a model refused."""

from gearshift.catalog import curated
from gearshift.catalog.model import Model
from gearshift.models.handles.choice import by_preference
from gearshift.models.registry import Registry


async def siblings_below(registry: Registry, model: Model) -> list[Model]:
    """The refusal ladder of a model, in order: only what its own provider serves and the user allows."""
    provider, rungs = registry.providers.all[model.provider], curated.ladder(model.underlying_id)
    if not rungs:
        return []
    await registry.live.update(provider)
    return list(by_preference(registry, provider, rungs, model))
