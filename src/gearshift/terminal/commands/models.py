"""`/model` and `/switch`: the user's own change of the session's gear."""

import asyncio

from gearshift.catalog.model import Model
from gearshift.display.tables import table
from gearshift.errors import UsageError
from gearshift.i18n import _, ngettext
from gearshift.models.gear import Gear
from gearshift.models.handles.resolver import known_gears
from gearshift.models.listing import price_label
from gearshift.models.registry import Listing
from gearshift.providers.family import effort_level
from gearshift.settings.save import save_setting
from gearshift.terminal.conversation import Conversation
from gearshift.terminal.ui import Option
from gearshift.text import count

_SAVE = "--save"
_MARGINS = 5


async def choose_model(talk: Conversation, argument: str) -> None:
    """Change to the gear named, or to one picked from every provider's. `--save` alone saves the current."""
    handle, save = without_save(argument)
    if handle:
        await _change(talk, handle, save=save)
    elif save:
        await announce_gear(talk, talk.session.gear.handle, save=True)
    else:
        await _pick_model(talk, None, save=False)


async def choose_provider(talk: Conversation, argument: str) -> None:
    """Pick a provider, unless one is named or only one is configured, and then one of its models."""
    provider, save = without_save(argument)
    if ":" in provider:
        await _change(talk, provider, save=save)
        return
    if not provider and len(listings := await talk.session.models()) > 1:
        picked = await talk.ui.pick(_("Provider"), _providers(listings), saves=False)
        if not picked:
            return
        provider = picked.value
    await _pick_model(talk, provider or None, save=save)


def without_save(argument: str) -> tuple[str, bool]:
    """A command's argument without `--save`, and whether that was in it."""
    words = argument.split()
    return " ".join(word for word in words if word != _SAVE), _SAVE in words


async def announce_gear(talk: Conversation, handle: str, *, save: bool, pinned: bool = False) -> None:
    """Say which gear the session is in, and perhaps save it as `handle`. No task leaves a `pinned` gear."""
    gear, say = talk.session.gear, talk.transcript.say
    facts = ", ".join(_facts(gear.model))
    say(_("Session model: {model} ({facts})").format(model=gear.handle, facts=facts), "route")
    if gear.effort and (level := effort_level(gear.model, gear.effort)) != gear.effort:
        note = (
            _("The nearest effort that it takes is {level}.") if level else _("This model takes no effort.")
        )
        say(note.format(level=level), "warning")
    if pinned and talk.session.policy == "auto":
        say(_("Tasks stay in this gear. /model first lets them shift up again."), "quiet")
    if save:
        await save_default(talk, "model", handle)
    elif handle == "first":
        say(_("For this session only. /model first --save makes it your default."), "quiet")
    else:
        say(_("For this session only. /model --save makes it your default."), "quiet")


async def save_default(talk: Conversation, key: str, value: str) -> None:
    """Write a setting into the user's file, and warn if another source overrules it."""
    file = await asyncio.to_thread(save_setting, talk.settings.paths, key, value)
    talk.transcript.say(_("Saved as your default in {path}.").format(path=file), "quiet")
    source = (await asyncio.to_thread(talk.launch.reload)).sources.get(key)
    if source != str(file):
        message = _("{source} also sets the {setting}, and wins over that file.")
        talk.transcript.say(message.format(source=source, setting=key), "warning")


async def _change(talk: Conversation, handle: str, *, save: bool) -> None:
    before = talk.session.gear
    await talk.session.set_model(handle)
    if talk.session.gear != before:
        await talk.stop_warming()
    # `first` is saved by name, so that later sessions follow the catalog and can still shift up.
    is_first = handle.lower() == "first"
    await announce_gear(
        talk, "first" if is_first else talk.session.gear.handle, save=save, pinned=not is_first
    )


async def _pick_model(talk: Conversation, provider: str | None, *, save: bool) -> None:
    picked = await talk.ui.pick(_("Model"), _models(talk, provider), saves=True)
    if picked and picked.value == talk.session.gear.handle:
        await announce_gear(talk, picked.value, save=save or picked.save)
    elif picked:
        await _change(talk, picked.value, save=save or picked.save)


def _providers(listings: list[Listing]) -> list[Option]:
    sizes = [ngettext("{count} model", "{count} models", len(one.models)) for one in listings]
    cells = [
        (one.provider, size.format(count=len(one.models)), one.reason or "")
        for one, size in zip(listings, sizes, strict=True)
    ]
    return [Option(one.provider, row) for one, row in zip(listings, table(cells).split("\n"), strict=True)]


async def _models(talk: Conversation, provider: str | None) -> list[Option]:
    """The current gear first, so that Enter alone changes nothing; then the roles; then the other models."""
    current = talk.session.gear
    models = [model for listing in await talk.session.models(provider) for model in listing.models]
    if not models:
        raise UsageError(_("No model is listed. `gearshift doctor` tests each provider."))
    gears: dict[str, Gear] = {}
    if provider is None or any(model.provider == current.model.provider for model in models):
        gears[current.handle] = current
        gears |= {str(role): gear for role, gear in known_gears(talk.runtime.registry, current).items()}
    for model in sorted(models, key=lambda model: model.provider != current.model.provider):
        gears.setdefault(model.handle, Gear(model))
    own = f"{current.model.provider}:"
    names = [v if v == gear.handle else f"{v}: {gear.handle.removeprefix(own)}" for v, gear in gears.items()]
    facts = table([_facts(gear.model) for gear in gears.values()], range(2, 3)).split("\n")
    # One long handle must not push every price off the screen.
    width = max(1, min(talk.ui.width - len(facts[0]) - _MARGINS, max(map(len, names))))
    return [Option(v, f"{name:{width}}  {row}") for v, name, row in zip(gears, names, facts, strict=True)]


def _facts(model: Model) -> tuple[str, str, str]:
    return model.tier, price_label(model), count(model.context_window) if model.context_window else "?"
