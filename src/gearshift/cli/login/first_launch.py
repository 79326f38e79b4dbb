"""What the terminal does before it opens. Every launch imports this, so it loads nothing of its own."""

import sys

from gearshift.providers.client import Providers
from gearshift.settings.schema import Settings


def ensure_provider(settings: Settings, model: str | None) -> int | None:
    """With no provider, walk through a login, or offer a running Ollama or the demo.

    Returns None when the terminal should open, with its settings read again, and otherwise an exit status.
    """
    if model or settings.model or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return None
    providers = Providers(settings)
    if any(map(providers.configured, providers.all.values())):
        return None
    from gearshift.cli.login.welcome import welcome

    return welcome(settings)
