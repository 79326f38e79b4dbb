"""Translation of what people read. English needs no catalog, so it costs nothing at start-up."""

import gettext
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from pathlib import Path

_ENGLISH = gettext.NullTranslations()
_UNTRANSLATED = gettext.NullTranslations()  # English that no language setting overrides

_process = _ENGLISH
_block: ContextVar[gettext.NullTranslations] = ContextVar("language")


def locale_language(env: Mapping[str, str]) -> str:
    """The language that the environment asks for. As in GNU gettext, the C locale turns `LANGUAGE` off."""
    locale = next((env[name] for name in ("LC_ALL", "LC_MESSAGES", "LANG") if env.get(name)), "en")
    wishes = [] if locale in ("C", "POSIX") else env.get("LANGUAGE", "").split(":")
    return next((wish for wish in wishes if wish.lower().startswith(("pt", "en"))), locale)


def use_language(language: str) -> None:
    """Speak this language from now on. Any Portuguese is served as Brazilian, and the rest as English."""
    global _process
    _process = _catalog(language)


def speaking(language: str | None) -> AbstractContextManager[None]:
    """Speak this language, if one is given, in a block and the asyncio tasks that it starts."""
    if not language or _block.get(None) is _UNTRANSLATED:
        return nullcontext()
    return _using(_catalog(language))


def untranslated() -> AbstractContextManager[None]:
    """Keep to English in a block, for text that must be the same for everyone: prompts and JSON."""
    return _using(_UNTRANSLATED)


def _(message: str) -> str:
    """The message in the current language."""
    return _block.get(_process).gettext(message)


def ngettext(one: str, many: str, count: int) -> str:
    """The form of a message that suits this count, in the current language."""
    return _block.get(_process).ngettext(one, many, count)


def N_(message: str) -> str:
    """Mark a constant for the catalog; `_` translates it where it is shown."""
    return message


@cache
def _catalog(language: str) -> gettext.NullTranslations:
    if not language.strip().lower().startswith("pt"):
        return _ENGLISH
    return gettext.translation("gearshift", Path(__file__).with_name("locale"), ["pt_BR"])


@contextmanager
def _using(catalog: gettext.NullTranslations) -> Iterator[None]:
    token = _block.set(catalog)
    try:
        yield
    finally:
        _block.reset(token)
