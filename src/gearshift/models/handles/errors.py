"""What to say when a handle leads to no model. Each error names the fix."""

from gearshift.catalog import curated, names
from gearshift.catalog.model import Model
from gearshift.errors import HandleError
from gearshift.i18n import _
from gearshift.models.gear import EFFORTS
from gearshift.models.quirks import quirks
from gearshift.models.registry import Registry
from gearshift.providers.table import Provider
from gearshift.settings.schema import Role, Tier


def not_configured(registry: Registry, provider: Provider, name: str) -> HandleError:
    """A model was wanted on a provider that has no credential."""
    if provider.key_env and not quirks(provider).downloads_models:
        message = _(
            "wanted {model} on {provider} but that provider is not configured (missing API key): {fix}"
        )
    else:
        message = _("wanted {model} on {provider} but that provider is not configured: {fix}")
    fix = registry.providers.how_to_configure(provider)
    return HandleError(message.format(model=name or _("a model"), provider=provider.name, fix=fix))


def empty_tier(registry: Registry, tier: Tier, provider: str) -> HandleError:
    """A tier has no model on a provider."""
    message = _('{provider} has no {tier} model. Name a model, or add {tier} = "PROVIDER:model" to [tiers].')
    return HandleError(_join(message.format(provider=provider, tier=tier), _narrowed(registry)))


def empty_role(registry: Registry, role: Role, provider: str) -> HandleError:
    """A role has no gear on a provider."""
    message = _('{provider} has no {role} gear. Name a model, or add {role} = "PROVIDER:model" to [gears].')
    return HandleError(_join(message.format(provider=provider, role=role), _narrowed(registry)))


def not_allowed(registry: Registry, model: Model) -> HandleError:
    """A handle names a model that `routing.allow` rules out."""
    message = _("{handle} is outside routing.allow ({patterns}). Pick a model inside it, or widen it.")
    patterns = ", ".join(registry.settings.routing.allow)
    return HandleError(message.format(handle=model.handle, patterns=patterns))


def no_default(registry: Registry, tried: list[Provider], *, denied: bool = False) -> HandleError:
    """A session has no model to start on. `denied` says that there are models, but none may be called."""
    set_up = _(
        "Run `gearshift login`, or set a provider's key, as in `export ANTHROPIC_API_KEY=...` (or "
        "OPENAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY). `gearshift doctor` shows how to set up each "
        "provider, Ollama included. To try Gearshift with no key, run `gearshift demo`."
    )
    if not tried:
        return HandleError(_join(_("No provider is configured."), set_up))
    message = _("Found no model to start on at {providers}. Name one with --model PROVIDER:model.")
    listed = message.format(providers=", ".join(provider.name for provider in tried))
    if denied:
        return HandleError(_join(listed, _("The deny rules or the budget rule out the usual models there.")))
    pull = _pull("MODEL") if any(quirks(provider).downloads_models for provider in tried) else ""
    hosted = any(not provider.local for provider in tried)
    return HandleError(
        _join(listed, *_failures(registry, tried), pull, _narrowed(registry), "" if hosted else set_up)
    )


def unknown_model(
    registry: Registry, provider: Provider | None, name: str, places: list[Provider]
) -> HandleError:
    """Neither the catalog nor a listing knows a name."""
    import difflib

    if not places or (provider and not name):
        return no_default(registry, places)
    handles: dict[str, str] = {}
    for place in reversed(places):
        for model in registry.ranked(place, registry.ids(place)):
            handles[names.core(model.id)] = model.handle
    prefix, _colon, rest = name.partition(":")
    spellings = [name, rest] if rest and not provider else [name]  # the prefix may be a misspelt provider
    close = (difflib.get_close_matches(names.core(each), handles, n=3, cutoff=0.5) for each in spellings)
    nearest = list(dict.fromkeys(handles[core] for cores in close for core in cores))
    if provider and not nearest:
        nearest = list(handles.values())[:3]
    if provider:
        parts = [_("{provider} serves no model named {name}.").format(provider=provider.name, name=name)]
    else:
        parts = [_("No configured provider serves a model named {name}.").format(name=name)]
    if not provider and rest and prefix.isupper():
        message = _("There is no provider named {name}. The providers are {names}.")
        parts.append(message.format(name=prefix, names=", ".join(registry.providers.all)))
    if name.rpartition("@")[0] and not name[-1].isdigit():
        parts.append(_("An effort after @ is one of {efforts}.").format(efforts=", ".join(EFFORTS)))
    if nearest:
        parts.append(_("Nearest: {handles}.").format(handles=", ".join(nearest)))
    if quirks(provider).downloads_models if provider else curated.family(name) == "OLLAMA":
        parts.append(_pull(name))
    elif provider:
        message = _('To use a model that is not listed, add [models."{provider}:{name}"] to your config.')
        parts.append(message.format(provider=provider.name, name=name))
    parts += [*_failures(registry, places), _narrowed(registry), _("`gearshift models` lists them all.")]
    return HandleError(_join(*parts))


def _pull(name: str) -> str:
    return _("Ollama downloads one with `ollama pull {name}`.").format(name=name)


def _failures(registry: Registry, providers: list[Provider]) -> list[str]:
    message = _("{provider} could not be listed ({reason}).")
    reasons = {provider.name: registry.live.failure(provider) for provider in providers}
    return [message.format(provider=name, reason=reason) for name, reason in reasons.items() if reason]


def _narrowed(registry: Registry) -> str:
    allow = registry.settings.routing.allow
    if "*" in allow:
        return ""
    return _("Models outside routing.allow ({patterns}) are left out.").format(patterns=", ".join(allow))


def _join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
