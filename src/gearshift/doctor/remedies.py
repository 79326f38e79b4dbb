"""What to do about a provider's failure."""

import re

from gearshift.errors import ProviderError
from gearshift.i18n import N_, _
from gearshift.providers import credentials
from gearshift.providers.table import Provider

# Tried in order against an error's code and message, in lower case.
_BY_WORDING = (
    (r"anthropic-workspace-id", N_("Set ANTHROPIC_WORKSPACE_ID to the wrkspc_ id in the Claude Console.")),
    (r"subscription_sharing", N_("See the plan's limits at https://chatgpt.com/settings/usage")),
    (r"deploymentnotfound", N_("Give your deployment's name as the model: --model AZURE:NAME")),
    (r"untrusted (workspace|directory)", N_("Update the devin program.")),
    (
        r"certificate",
        N_("Set SSL_CERT_FILE to the PEM file of the server's certificate or of its authority."),
    ),
    (r"_proxy\b|tunnel", N_("Correct the proxy's variable, or add the provider's host to NO_PROXY.")),
)


def remedy(provider: Provider, source: str | None, error: ProviderError) -> str:
    """The fix for a failure of the provider whose credential came from `source`."""
    wording = f"{error.code} {error}".lower()
    if known := next((fix for pattern, fix in _BY_WORDING if re.search(pattern, wording)), None):
        return _(known)
    match error.fault:
        case "auth":
            return _credential(provider, source)
        case "not_entitled":
            return _("The key's plan lacks this model. Turn on billing, or name a model that it includes.")
        case "quota":
            return _("Add credit to the account, or raise its limit.")
        case "unknown_model":
            return _("Name a model that the account may use. `gearshift models {name}` lists them.").format(
                name=provider.name
            )
        case "transient" if error.status == 429:
            return _("The account is at its rate limit. Try again in a minute, or ask for a higher limit.")
        case "transient" if error.status:
            return _("The provider is busy or down. Try again later.")
        case "invalid" if error.status in (400, 422):
            return _(
                "If the message does not name a setting of yours, report it with `gearshift doctor --live`."
            )
    return how_to_reach(provider)


def how_to_reach(provider: Provider) -> str:
    """The fix for a provider that does not answer as it should."""
    if provider.protocol == "ollama":
        return _("Start it with `ollama serve`, or correct OLLAMA_HOST.")
    return _("Check the base URL, the network and any proxy.")


def _credential(provider: Provider, source: str | None) -> str:
    if source == credentials.LOGIN:
        return _("Run `{command}` again.").format(command=credentials.login_command(provider))
    if source == credentials.ENTRA:
        return _("Run `az login`, as someone with the role Cognitive Services OpenAI User on the resource.")
    if provider.account == "vertex" and source not in provider.key_env:
        return _("Run `gcloud auth application-default login`, as someone with the role Vertex AI User.")
    if source and provider.protocol != "devin":
        return _("Replace the credential in {source}, or let it list models.").format(source=source)
    return credentials.how_to_configure(provider)
