"""Tells users when the `first` gear runs on a dearer model than their provider's default, as on Anthropic."""

from contextlib import suppress

from msgspec import Struct

from gearshift.catalog import curated, names
from gearshift.catalog.model import Model
from gearshift.i18n import _
from gearshift.models.gear import Gear, split_effort
from gearshift.models.handles import choice
from gearshift.models.handles.measured import measured_gear
from gearshift.models.handles.resolver import catalog_gear
from gearshift.models.registry import Registry


class StartingChoice(Struct, frozen=True):
    """A provider's `first` gear, and the cheaper model that a user may prefer to start on.

    `handle` is the value of the `model` setting that selects the cheaper one. `evidence` is a sentence on how
    the two compare, or empty where no board lists both.
    """

    first: Gear
    cheaper: Model
    handle: str
    evidence: str


def starting_choice(registry: Registry, provider: str) -> StartingChoice | None:
    """The choice to offer on a provider, without the network. None where `first` is not a dearer model."""
    default = choice.by_default(registry, registry.named(provider))
    first = catalog_gear(registry, "first", default) if default else None
    if default is None or first is None or default.price is None or first.model.is_no_dearer_than(default):
        return None
    family = next(
        (word for word in reversed(names.words(default.id)) if word in curated.FAMILIES), default.id
    )
    return StartingChoice(first, default, f"{default.provider}:{family}", _evidence(first, default))


def default_notice(registry: Registry, gear: Gear) -> str | None:
    """What to say the first time that a session starts in a dearer `first` gear that nobody named.

    It returns the text once for each user, and None from then on.
    """
    settings = registry.settings
    mark = settings.paths.data / "gears" / "announced"
    if mark.exists() or settings.model or "first" in settings.gears:
        return None
    if (measured := measured_gear(settings)) and split_effort(measured.gear)[0] == gear.model.handle:
        return None
    offer = starting_choice(registry, gear.model.provider)
    if offer is None or offer.first.model.handle != gear.model.handle:
        return None
    with suppress(OSError):  # the notice is then repeated, which is better than losing it
        settings.paths.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        mark.parent.mkdir(mode=0o700, exist_ok=True)
        mark.touch(mode=0o600)
    change = _("With no model named, Gearshift starts in {gear}, which costs more than {cheaper}.")
    keep = _('To start on the cheaper model, put this line at the top of {file}: model = "{handle}"')
    sentences = (
        change.format(gear=gear.handle, cheaper=offer.cheaper.id),
        offer.evidence,
        keep.format(file=settings.paths.config_file, handle=offer.handle),
    )
    return " ".join(filter(None, sentences))


def _evidence(first: Gear, cheaper: Model) -> str:
    from gearshift.catalog.results import compare, measured_as, results  # most starts never get here

    ours, theirs = measured_as(first.model.id, first.effort), measured_as(cheaper.id, "high")
    against = compare(ours, theirs) if ours and theirs else None
    if not (ours and theirs and against):
        return ""
    message = _(
        "In runs of other agents ({boards}; {date}), {gear} solved {points:.0f} points more than {cheaper}, "
        "at {share:.1f} times the cost per task."
    )
    latest = results(ours)[0]
    return message.format(
        boards=", ".join(against.boards),
        date=latest.board.date,
        gear=latest.gear,
        cheaper=results(theirs)[0].gear,
        points=against.points,
        share=against.cost_share,
    )
