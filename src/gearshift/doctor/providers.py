"""Whether each provider answers and accepts its credential, through the listings that a session uses."""

import asyncio
from urllib.parse import urlsplit

from msgspec.structs import replace

from gearshift.doctor.finding import Finding
from gearshift.doctor.remedies import how_to_reach, remedy
from gearshift.errors import ProviderError
from gearshift.i18n import _, ngettext
from gearshift.models.registry import Registry
from gearshift.providers import credentials
from gearshift.providers.table import OLLAMA_PORT, Provider
from gearshift.store import logins


async def check_providers(registry: Registry) -> list[Finding]:
    """A finding for each provider. All are asked at once, and no cached answer counts."""
    await registry.update_all(registry.clock())
    settings = registry.settings
    expected = {*settings.providers, *logins.stored_names(settings.paths)}
    checks = (
        _check(registry, provider, name in expected) for name, provider in registry.providers.all.items()
    )
    return await asyncio.gather(*checks)


async def check_provider(registry: Registry, name: str) -> Finding:
    """A finding for the provider that the user named."""
    provider = registry.named(name)
    if await registry.is_configured(provider):
        await registry.live.update(provider, registry.clock())
    return await _check(registry, provider, expected=True)


async def _check(registry: Registry, provider: Provider, expected: bool) -> Finding:
    if not registry.providers.configured(provider):
        return _unconfigured(registry, provider, expected)
    source = registry.providers.credential_source(provider)
    finding = await _verdict(registry, provider, source)
    if finding.status == "ok":
        finding = _pitfall(provider, finding)
    return replace(finding, credential=source, endpoint=_endpoint(provider))


def _unconfigured(registry: Registry, provider: Provider, expected: bool) -> Finding:
    paths = registry.settings.paths
    if provider.login is None and provider.name in logins.stored_names(paths):
        is_readable = logins.read(paths, provider.name) is not None
        detail = _("its login is for another host") if is_readable else _("its login cannot be read")
        return Finding(provider.name, "broken", detail, _login_again(provider))
    fix = credentials.how_to_configure(provider)
    return Finding(provider.name, "broken" if expected else "off", _("not configured"), fix)


async def _verdict(registry: Registry, provider: Provider, source: str | None) -> Finding:
    name, listed, error = provider.name, registry.live.rows(provider), registry.live.error(provider)
    try:
        proven = bool(listed or not provider.listing) and await registry.providers.check_key(provider)
    except ProviderError as rejection:
        proven, error = False, rejection
    if error:
        return Finding(name, "broken", str(error), remedy(provider, source, error))
    if provider.protocol == "ollama" and listed is None:
        return Finding(
            name, "broken", _("something answers there, but it is not Ollama"), how_to_reach(provider)
        )
    if provider.protocol == "ollama" and not listed:
        return Finding(
            name, "warning", _("answers, but has no model"), _("Download one with `ollama pull MODEL`.")
        )
    try_it = _("To prove it, for a few tokens: gearshift doctor {name} --live").format(name=name)
    if not listed:
        if proven:
            return Finding(name, "ok", _("accepts the credential; it has no listing"))
        if not provider.listing:
            return Finding(name, "warning", _("not checked: it has no listing"), try_it)
        return Finding(name, "warning", _("not checked: it has no listing, or the base URL is wrong"), try_it)
    counted = ngettext("answers, with {count} model", "answers, with {count} models", len(listed))
    detail = counted.format(count=len(listed))
    if not proven:
        detail = _("{detail}; its listing is public, so the key is not checked").format(detail=detail)
        return Finding(name, "warning", detail, try_it)
    return Finding(name, "ok", detail)


def _pitfall(provider: Provider, finding: Finding) -> Finding:
    """The finding of a provider that answers, with any way in which it is set up to serve badly."""
    is_ollama = provider.like == "OLLAMA" or urlsplit(provider.base_url).port == OLLAMA_PORT
    if is_ollama and provider.protocol != "ollama":
        detail = _("{detail}; this endpoint of Ollama cuts long prompts without a word")
        fix = _('Set protocol = "ollama" in [providers.{name}], and take /v1 off its base_url.')
        return Finding(
            provider.name, "warning", detail.format(detail=finding.detail), fix.format(name=provider.name)
        )
    headers = {name.lower() for name in provider.headers}
    if provider.account == "copilot" and "copilot-integration-id" not in headers:
        fix = _(
            "If models are missing, set GITHUB_COPILOT_INTEGRATION_ID to an id that GitHub issued to you."
        )
        return replace(finding, fix=fix)
    return finding


def _login_again(provider: Provider) -> str:
    fix = _("Run `{command}` again, or `gearshift logout {name}`.")
    return fix.format(command=credentials.login_command(provider), name=provider.name.lower())


def _endpoint(provider: Provider) -> str | None:
    """The base URL without its user or query, either of which can hold a credential."""
    if "{" in provider.base_url:  # Bedrock's region is filled in later
        return None
    url = urlsplit(provider.base_url)
    return url._replace(netloc=url.netloc.rpartition("@")[2], query="", fragment="").geturl() or None
