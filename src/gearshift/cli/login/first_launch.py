"""Tells a first launch from any other. Every launch imports this, so it loads nothing of its own."""

import sys

from gearshift.providers.client import Providers
from gearshift.settings.schema import Settings


def needs_welcome(settings: Settings, model: str | None) -> bool:
    """Whether a person is at the terminal with no provider and no model. This never uses the network."""
    if model or settings.model or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    providers = Providers(settings)
    return not any(map(providers.configured, providers.all.values()))
