"""Chooses the language of a command line before it is parsed, for our words and for click's."""

import os
from contextlib import AbstractContextManager, nullcontext

from click import core, decorators, exceptions, formatting, parser, types

from gearshift.cli.options import settings_from
from gearshift.errors import GearshiftError
from gearshift.i18n import _, locale_language, ngettext, untranslated, use_language
from gearshift.settings.schema import Settings


def language_for(args: list[str]) -> AbstractContextManager[None]:
    """The block to run a command line in. With `--json` a program is reading, so nothing is translated."""
    use_language(os.environ.get("GEARSHIFT_LANG") or locale_language(os.environ))
    # click's gettext can be steered only by environment variables, which commands would then inherit.
    for module in (core, decorators, exceptions, formatting, parser, types):
        vars(module).update(_=_, ngettext=ngettext)
    return untranslated() if "--json" in args else nullcontext()


def heed_language_setting() -> Settings | None:
    """Switch to the language of the settings, and return them. If they are wrong, the command says so."""
    try:
        return settings_from({}, quiet=True)
    except GearshiftError:
        return None
