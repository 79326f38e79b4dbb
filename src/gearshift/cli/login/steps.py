"""A login from start to end: the provider, its credential, and the model that tasks will start on."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from gearshift.agent.session_gear import not_denied
from gearshift.cli.login.asking import choose, is_interactive, say
from gearshift.cli.login.keys import keep_key
from gearshift.errors import HandleError, UsageError
from gearshift.i18n import N_, _
from gearshift.models.gear import Gear
from gearshift.models.listing import price_label
from gearshift.models.notice import StartingChoice, default_notice, starting_choice
from gearshift.models.registry import Registry
from gearshift.models.start import starting_gear
from gearshift.providers import credentials
from gearshift.providers.client import Providers
from gearshift.providers.configured import load_providers
from gearshift.providers.table import Provider
from gearshift.settings.save import save_setting
from gearshift.settings.schema import Settings

COMMON = {
    "CLAUDEAI": N_("Anthropic, with an API key"),
    "CHATGPT": N_("Sign in with ChatGPT, and use your Plus or Pro plan"),
    "OPENAI": N_("OpenAI, with an API key"),
    "GOOGLEAI": N_("Google Gemini, with an API key"),
    "OPENROUTER": N_("OpenRouter, with an API key"),
}


def named_provider(name: str, settings: Settings) -> Provider:
    """The provider with this name. The error leaves the name out, since it may be a key typed too early."""
    providers = Providers(settings)
    if (provider := providers.find(name)) is None:
        message = _("There is no such provider. Give one of {names}, and the key only when asked.")
        raise UsageError(message.format(names=", ".join(providers.all)))
    if not credentials.takes_login(provider):
        message = _("{name} takes no login. To use it, {how}.")
        raise UsageError(message.format(name=provider.name, how=credentials.how_to_configure(provider)))
    return provider


def provider_options(settings: Settings) -> dict[str, Callable[[], Provider]]:
    """The lines of the menu of providers, each with the function that gives its provider."""
    providers = load_providers(settings)
    others = [p for p in providers.values() if p.name not in COMMON and credentials.takes_login(p)]

    def another() -> Provider:
        return others[choose(_("Which provider?"), [provider.name for provider in others])]

    def fixed(name: str) -> Callable[[], Provider]:
        return lambda: providers[name]

    return {_(line): fixed(name) for name, line in COMMON.items()} | {_("Another provider"): another}


def log_in(provider: Provider, settings: Settings, *, test: bool = True) -> None:
    """Get the provider's credential, store it, and say what will happen now."""
    if provider.account == "chatgpt":
        from gearshift.cli.login.browser import sign_in  # its libraries take a tenth of a second to load

        asyncio.run(sign_in(provider, settings))
    else:
        keep_key(provider, settings, test=test)
    provider = load_providers(settings)[provider.name]
    source = credentials.source(provider, settings.env)
    if source != credentials.LOGIN:
        say(
            _("{source} is set, and is used in place of the stored key until you unset it.").format(
                source=source
            )
        )
    if test:
        _settle_default(provider, settings)


def _settle_default(provider: Provider, settings: Settings) -> None:
    """Say where tasks will start. Where that gear is dearer than another model, offer the choice."""
    registry = Registry(settings, Providers(settings))
    if (start := asyncio.run(_start(registry))) is None:
        return
    if start.model.provider != provider.name:
        elsewhere = _("Tasks still start on {gear}. To use {name}, give --model {name}.")
        say(elsewhere.format(gear=start.handle, name=provider.name))
        return
    chosen_before = settings.model or "first" in settings.gears
    offer = None if chosen_before else starting_choice(registry, provider.name)
    if offer and offer.first == start and is_interactive():
        _offer(offer, settings)
        default_notice(registry, start)  # the first session need not say it again
    else:
        say(default_notice(registry, start) or _("Tasks start on {gear}.").format(gear=start.handle))


async def _start(registry: Registry) -> Gear | None:
    async with aclosing(registry.providers):
        try:
            return await starting_gear(registry, None, not_denied(registry.settings))
        except HandleError as error:
            say(str(error))
            return None


def _offer(offer: StartingChoice, settings: Settings) -> None:
    lines = (
        _("{gear} ({price}): solves more, and shifts up when a task goes badly").format(
            gear=offer.first.handle, price=price_label(offer.first.model)
        ),
        _("{gear} ({price}): costs less").format(gear=offer.cheaper.handle, price=price_label(offer.cheaper)),
    )
    say(f"\n{offer.evidence}".rstrip())
    if choose(_("Where should tasks start?"), lines) == 1:
        file = save_setting(settings.paths, "model", offer.handle)
        say(_('Saved model = "{handle}" in {path}.').format(handle=offer.handle, path=file))
