"""Translation of what people read. English needs no catalog, so it costs nothing at start-up."""

import gettext
from collections.abc import Mapping
from pathlib import Path

_catalog = gettext.NullTranslations()


def locale_language(env: Mapping[str, str]) -> str:
    """The language that the environment asks for, in gettext's order of precedence."""
    names = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
    return next((env[name].split(":")[0] for name in names if env.get(name)), "en")


def use_language(language: str) -> None:
    """Speak this language from now on. Any Portuguese is served as Brazilian, and the rest as English."""
    global _catalog
    if language.lower().startswith("pt"):
        _catalog = gettext.translation("gearshift", Path(__file__).with_name("locale"), ["pt_BR"])
    else:
        _catalog = gettext.NullTranslations()


def _(message: str) -> str:
    """The message in the current language."""
    return _catalog.gettext(message)


def ngettext(one: str, many: str, count: int) -> str:
    """The form of a message that suits this count, in the current language."""
    return _catalog.ngettext(one, many, count)


def N_(message: str) -> str:
    """Mark a constant for the catalog; `_` translates it where it is shown."""
    return message
