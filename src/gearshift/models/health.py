"""Whether the providers answer, and whether the settings' models can be called. It spends nothing."""

import asyncio
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from gearshift.catalog.model import Model
from gearshift.errors import HandleError, ProviderError
from gearshift.i18n import _, ngettext
from gearshift.models.handles import resolve, session_model
from gearshift.models.listing import price_label
from gearshift.models.registry import Registry
from gearshift.providers.client import Providers
from gearshift.providers.table import Provider
from gearshift.settings.schema import Settings

Status = Literal["ok", "warning", "broken", "off"]
"""It works; it may not, or could not be proven; it does not; it is not configured."""


class Finding(Struct, frozen=True):
    """The state of one thing. A provider's `credential` says where that came from, never what it is."""

    name: str
    status: Status
    detail: str
    fix: str | None = None
    credential: str | None = None
    endpoint: str | None = None


class Health:
    """Checks through the same listings and resolver that a session uses."""

    def __init__(self, providers: Providers, settings: Settings) -> None:
        self._providers, self._settings = providers, settings
        self._registry = Registry(settings, providers)
        self._broken: set[str] = set()

    async def providers(self, only: str | None = None) -> list[Finding]:
        """A finding for each provider, or for one. All are asked at once, and no cached answer counts."""
        registry = self._registry
        if only is None:
            await registry.update_all(registry.clock())
            named = self._settings.providers
            return await asyncio.gather(
                *(self._provider(p, p.name in named) for p in self._providers.all.values())
            )
        provider = registry.named(only)
        if await registry.is_configured(provider):
            await registry.live.update(provider, registry.clock())
        return [await self._provider(provider, True)]

    async def models(self) -> list[Finding]:
        """A finding for the session model, and for each handle in the settings. Call `providers` first."""
        session, first = await self._handle("model", None, None)
        findings = [first]
        for key, handle in _handles(self._settings):
            findings.append((await self._handle(key, handle, session))[1])
        for handle in self._settings.models:
            try:
                self._registry.named(handle.partition(":")[0])
            except HandleError as error:
                findings.append(Finding(f'models."{handle}"', "broken", str(error)))
        return findings

    async def _provider(self, provider: Provider, expected: bool) -> Finding:
        if not self._providers.configured(provider):
            fix = self._providers.how_to_configure(provider)
            return Finding(provider.name, "broken" if expected else "off", _("not configured"), fix)
        source = self._providers.credential_source(provider)
        return Finding(provider.name, *await self._verdict(provider, source), source, _endpoint(provider))

    async def _verdict(self, provider: Provider, source: str | None) -> tuple[Status, str, str | None]:
        answer, error = self._registry.live.rows(provider), self._registry.live.error(provider)
        try:
            proven = bool(answer) and await self._providers.check_key(provider)
        except ProviderError as rejection:
            proven, error = False, rejection
        if error:
            self._broken.add(provider.name)
            return "broken", str(error), self._fix(provider, source, error)
        try_it = _("To prove it, for a few tokens: gearshift run --model {provider}:MODEL Hi")
        if answer is None and provider.protocol == "ollama":
            return "broken", _("something answers there, but it is not Ollama"), _reach(provider)
        if not answer and provider.protocol == "ollama":
            return "warning", _("answers, but has no model"), _("Download one with `ollama pull MODEL`.")
        if not answer:
            detail = _("not checked: it has no listing, or the base URL is wrong")
            return "warning", detail, try_it.format(provider=provider.name)
        listed = ngettext("answers, with {count} model", "answers, with {count} models", len(answer))
        detail = listed.format(count=len(answer))
        if not proven:
            detail = _("{detail}; its listing is public, so the key is not checked").format(detail=detail)
            return "warning", detail, try_it.format(provider=provider.name)
        return "ok", detail, None

    def _fix(self, provider: Provider, source: str | None, error: ProviderError) -> str:
        if error.fault == "auth" and source and provider.protocol != "devin":
            return _("Replace the credential in {source}, or let it list models.").format(source=source)
        if error.fault == "auth":
            return self._providers.how_to_configure(provider)
        if error.fault == "quota":
            return _("Add credit to the account, or raise its limit.")
        if error.fault == "transient" and error.status:
            return _("The provider is busy or down. Try again later.")
        return _reach(provider)

    async def _handle(
        self, key: str, handle: str | None, session: Model | None
    ) -> tuple[Model | None, Finding]:
        registry = self._registry
        try:
            model = await (
                resolve(registry, handle, session) if handle and session else session_model(registry, handle)
            )
        except HandleError as error:
            return None, Finding(key, "broken", str(error))
        detail, provider = f"{model.handle}, {price_label(model)}", self._providers.all[model.provider]
        caps = self._settings.budget
        if provider.name in self._broken:
            return model, Finding(key, "warning", detail, _("Mend {name} first.").format(name=provider.name))
        if not model.price and (caps.task_usd, caps.session_usd, caps.day_usd) != (None, None, None):
            fix = _(
                'A budget needs its price: set input_usd_per_1m and output_usd_per_1m in [models."{model}"].'
            )
            return model, Finding(key, "broken", detail, fix.format(model=model.handle))
        if registry.live.rows(provider) and not registry.match(provider, model.id, registry.ids(provider)):
            fix = _("{name} does not list it. `gearshift models {name}` shows what it serves.")
            return model, Finding(key, "warning", detail, fix.format(name=provider.name))
        return model, Finding(key, "ok", detail)


def _handles(settings: Settings) -> Iterator[tuple[str, str]]:
    routing = settings.routing
    yield from ((f"tiers.{tier}", handle) for tier, handle in settings.tiers.items())
    if routing.named_refusal_fallback is not None:
        yield "routing.refusal_fallback", routing.refusal_fallback
    yield from (("routing.outage_fallback", handle) for handle in routing.outage_fallback)
    yield from (("routing.panel", handle) for handle in routing.panel)


def _reach(provider: Provider) -> str:
    if provider.protocol == "ollama":
        return _("Start it with `ollama serve`, or correct OLLAMA_HOST.")
    return _("Check the base URL, the network and any proxy.")


def _endpoint(provider: Provider) -> str | None:
    """The base URL without its user or query, either of which can hold a credential."""
    from urllib.parse import urlsplit

    if "{" in provider.base_url:  # Bedrock's region is filled in later
        return None
    url = urlsplit(provider.base_url)
    return url._replace(netloc=url.netloc.rpartition("@")[2], query="", fragment="").geturl() or None
