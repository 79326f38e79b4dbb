"""Takes out of a report what would identify its user, so that it can be pasted into a bug."""

import re
from urllib.parse import urlsplit

from msgspec.structs import replace

from gearshift.doctor.finding import Finding, Report
from gearshift.providers import credentials
from gearshift.providers.client import Providers
from gearshift.providers.network import is_loopback
from gearshift.providers.table import BUILT_IN
from gearshift.settings.schema import Settings

# What providers quote of an account in their errors.
_IDENTIFYING = (
    (r"[\w.+-]{1,64}@[\w-]+(\.[\w-]+)*\.[A-Za-z]{2,}", "[email]"),
    (
        r"\b(sk|gsk|csk|xai|fw|gh[opu])[-_][\w*.-]{6,}|\bAIza[\w-]+|\b(AKIA|ASIA)\w{12,}|\beyJ[\w.-]{16,}",
        "[key]",
    ),
    (r"\b(org|proj|wrkspc|user|acct|oaiapp)[-_][A-Za-z0-9]{12,}", "[id]"),
    (r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b\d{12,}\b", "[id]"),
    (r"\b(projects|user|assumed-role|role)/[\w+=,.@/-]+", r"\1/[id]"),
    (r"\b(?!127\.)\d{1,3}(\.\d{1,3}){3}\b", "[host]"),
)
_SHORTEST_HIDDEN = 4


def anonymous(report: Report, settings: Settings, providers: Providers) -> Report:
    """The report without credentials, folders, private hosts and the ids of accounts."""
    private = _private_words(settings, providers)
    longest_first = sorted((word for word in private if len(word) >= _SHORTEST_HIDDEN), key=len, reverse=True)

    def clean(text: str) -> str:
        for word in longest_first:
            text = re.sub(rf"{re.escape(word)}(?!\w)", private[word], text, flags=re.IGNORECASE)
        for pattern, stand_in in _IDENTIFYING:
            text = re.sub(pattern, stand_in, text)
        return text

    def cleaned(finding: Finding) -> Finding:
        fields = ("name", "detail", "fix", "credential", "endpoint")
        return replace(finding, **{name: clean(text) for name in fields if (text := getattr(finding, name))})

    return {section: [cleaned(finding) for finding in findings] for section, findings in report.items()}


def _private_words(settings: Settings, providers: Providers) -> dict[str, str]:
    """Text that is the user's own, with what to show in its place."""
    env = settings.env
    home = env.get("HOME", "").rstrip("/")
    words = {str(settings.root): "[project]", home: "~"}
    for folder in map(str, (settings.paths.config, settings.paths.data)):
        if not (home and folder.startswith(home)):
            words[folder] = "[gearshift]"
    for name, value in env.items():
        if name.lower() in ("https_proxy", "http_proxy", "all_proxy"):
            address = value.strip().rpartition("://")[2].rpartition("@")[2]
            words |= dict.fromkeys((address.rstrip("/"), address.partition(":")[0]), "[proxy]")
    accounts = (*credentials.STACKSPOT_ACCOUNT, "ANTHROPIC_WORKSPACE_ID")
    words |= {env.get(name, "").strip(): "[id]" for name in accounts}
    words[credentials.vertex_project(env)] = "[id]"
    public = {urlsplit(provider.base_url).hostname for provider in BUILT_IN.values()}
    for provider in providers.all.values():
        url = urlsplit(provider.base_url)
        if (
            provider.named
            and url.hostname
            and url.hostname not in public
            and not is_loopback(provider.base_url)
        ):
            # A gateway's path often holds the account's id.
            words |= {url.hostname: "[host]", url.hostname + url.path: "[host]"}
    for server in settings.mcp_servers.values():
        if host := re.search(r"://(?:[^/]*@)?([\w.-]+)", server.url or ""):
            words.setdefault(host[1], "[host]")
    return words | dict.fromkeys(providers.secrets().values(), "[key]")
