"""`/model` and `/switch`: the user's own change of the session model."""

from gearshift.catalog.model import Model
from gearshift.display.tables import table
from gearshift.errors import UsageError
from gearshift.i18n import _, ngettext
from gearshift.models.listing import price_label
from gearshift.models.registry import Listing
from gearshift.settings.save import save_setting
from gearshift.terminal.conversation import Conversation
from gearshift.terminal.ui import Option
from gearshift.text import count

_SAVE = "--save"
_MARGINS = 5


async def choose_model(talk: Conversation, argument: str) -> None:
    """Change to the model named, or to one picked from every provider's. `--save` alone saves the current."""
    words, save = _words(argument)
    if words or save:
        await _change(talk, words or talk.session.model.handle, save=save)
    else:
        await _pick_model(talk, None, save=False)


async def choose_provider(talk: Conversation, argument: str) -> None:
    """Pick a provider, unless one is named or only one is configured, and then one of its models."""
    provider, save = _words(argument)
    if ":" in provider:
        await _change(talk, provider, save=save)
        return
    if not provider and len(listings := await talk.session.models()) > 1:
        picked = await talk.ui.pick(_("Provider"), _providers(listings), saves=False)
        if not picked:
            return
        provider = picked.value
    await _pick_model(talk, provider or None, save=save)


def _words(argument: str) -> tuple[str, bool]:
    words = argument.split()
    return " ".join(word for word in words if word != _SAVE), _SAVE in words


async def _pick_model(talk: Conversation, provider: str | None, *, save: bool) -> None:
    if picked := await talk.ui.pick(_("Model"), _models(talk, provider), saves=True):
        await _change(talk, picked.value, save=save or picked.save)


async def _providers(listings: list[Listing]) -> list[Option]:
    sizes = [ngettext("{count} model", "{count} models", len(one.models)) for one in listings]
    cells = [
        (one.provider, size.format(count=len(one.models)), one.reason or "")
        for one, size in zip(listings, sizes, strict=True)
    ]
    return [Option(one.provider, row) for one, row in zip(listings, table(cells).split("\n"), strict=True)]


async def _models(talk: Conversation, provider: str | None) -> list[Option]:
    """The current model first, so that Enter alone changes nothing; then its provider's; then the rest."""
    current = talk.session.model
    models = [model for listing in await talk.session.models(provider) for model in listing.models]
    if not models:
        raise UsageError(_("No model is listed. `gearshift doctor` tests each provider."))
    models.sort(key=lambda model: (model.handle != current.handle, model.provider != current.provider))
    facts = table([_facts(model) for model in models], range(2, 3)).split("\n")
    # One long handle must not push every price off the screen.
    room = talk.ui.width - len(facts[0]) - _MARGINS
    width = max(1, min(room, max(len(model.handle) for model in models)))
    return [Option(m.handle, f"{m.handle:{width}}  {row}") for m, row in zip(models, facts, strict=True)]


def _facts(model: Model) -> tuple[str, str, str]:
    return model.tier, price_label(model), count(model.context_window) if model.context_window else "?"


async def _change(talk: Conversation, handle: str, *, save: bool) -> None:
    model, say = await talk.session.set_model(handle), talk.transcript.say
    say(
        _("Session model: {model} ({facts})").format(model=model.handle, facts=", ".join(_facts(model))),
        "route",
    )
    if not save:
        say(_("For this session only. /model --save makes it your default."), "quiet")
        return
    file = save_setting(talk.settings.paths, "model", model.handle)
    say(_("Saved as your default in {path}.").format(path=file), "quiet")
    if (source := talk.launch.reload().sources.get("model")) != str(file):
        say(_("{source} also sets the model, and wins over that file.").format(source=source), "warning")
