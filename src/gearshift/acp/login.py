"""Tells an editor how its user can log in."""

from acp import RequestError, schema

from gearshift.errors import HandleError
from gearshift.i18n import _
from gearshift.models.registry import Registry

_AUTH_REQUIRED = RequestError.auth_required().code


def auth_methods(
    client: schema.ClientCapabilities | None,
) -> list[schema.TerminalAuthMethod | schema.AuthMethodAgent]:
    """An editor that can open a terminal runs the login itself. Any other shows the instruction."""
    name = _("Log in to a provider")
    if client and client.auth and client.auth.terminal:
        about = _("Paste a provider's key, or sign in with ChatGPT.")
        return [schema.TerminalAuthMethod(id="login", name=name, description=about, args=["--login"])]
    about = _("Run `gearshift login` in a terminal, then try again.")
    return [schema.AuthMethodAgent(id="login", name=name, description=about)]


def login_required(cause: str) -> RequestError:
    """The error on which an editor offers the methods above."""
    return RequestError(_AUTH_REQUIRED, cause)


def check_logged_in(registry: Registry, error: HandleError) -> None:
    """Raise `login_required` if a session found no model because no hosted provider is set up."""
    if all(provider.local for provider in registry.configured()):
        cause = str(error)
        advice = "" if "gearshift login" in cause else _("To log in, run `gearshift login`.")
        raise login_required(f"{cause} {advice}".strip())
