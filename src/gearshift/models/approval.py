"""Which changes of model the user must be asked about."""

from gearshift.catalog import curated, names
from gearshift.catalog.model import Model
from gearshift.models.gear import Gear
from gearshift.models.handles.measured import measured_gear
from gearshift.models.handles.resolver import catalog_gear, known_gear
from gearshift.models.registry import Registry


def needs_approval(registry: Registry, target: Model, session: Gear) -> bool:
    """Whether to ask before work goes to `target`, because it costs more or the data goes elsewhere."""
    current = session.model
    if target.handle == current.handle:
        return False
    is_no_dearer = target.is_no_dearer_than(current)
    if is_no_dearer and (target.local or _is_beside(registry, target, current)):
        return False
    # A `[models]` entry may be there only to give a price, so it does not approve a higher one.
    is_known_dearer = target.price is not None and current.price is not None and not is_no_dearer
    is_stated = registry.own(registry.providers.all[target.provider], target.id) is not None
    if is_stated and not is_known_dearer and not current.local:
        return False
    return not (_is_named(registry, target, current) or _is_top_of_first(registry, target, session))


def _is_beside(registry: Registry, target: Model, current: Model) -> bool:
    """Whether the data stays with the same hosted provider and, on an aggregator, the same maker."""
    if target.provider != current.provider or current.local:
        return False
    is_aggregator = registry.providers.all[current.provider].aggregator
    return not is_aggregator or curated.vendor(target.underlying_id) == curated.vendor(current.underlying_id)


def _is_named(registry: Registry, target: Model, current: Model) -> bool:
    """Whether the user named the model in a setting that routes to it, or saved it with `tune`."""
    settings, routing = registry.settings, registry.settings.routing
    measured = measured_gear(settings)
    handles = (
        settings.model,
        measured.gear if measured else None,
        routing.named_refusal_fallback,
        *settings.gears,
        *settings.tiers,
        *routing.outage_fallback,
        *routing.panel,
    )
    named = (known_gear(registry, handle, current, loop=False) for handle in handles if handle)
    return any(
        gear and gear.model.provider == target.provider and names.is_alias(gear.model.id, target.id)
        for gear in named
    )


def _is_top_of_first(registry: Registry, target: Model, session: Gear) -> bool:
    """Whether the session is in the catalog's `first` gear, and the target is the model of its `top`."""
    first, top = (catalog_gear(registry, role, session.model) for role in ("first", "top"))
    if first is None or top is None:
        return False
    in_first = Gear(first.model, registry.settings.effort or first.effort).handle == session.handle
    return in_first and top.model.handle == target.handle
