"""Asks whether to trust a folder's own settings."""

from msgspec.structs import replace

from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.settings.trust import is_trusted, set_folder_trust, set_trust
from gearshift.terminal.rendering.transcript import Transcript
from gearshift.terminal.ui import Choice, Ui
from gearshift.text import read_text


async def ask_trust(settings: Settings, ui: Ui, transcript: Transcript) -> bool:
    """Ask about a project's files that loosen a setting or add a server. Return whether they are trusted.

    Either answer is remembered for the content that was shown, so the question returns when that changes.
    """
    if not ui.attended:
        return False
    texts = {file: read_text(file) for file in (settings.untrusted, settings.untrusted_servers) if file}
    # A refusal is recorded in the same way as trust, but in a separate folder.
    declined = replace(settings.paths, data=settings.paths.data / "declined")
    if all(is_trusted(declined, file, text) for file, text in texts.items()):
        return False
    transcript.gap()
    for file, text in texts.items():
        transcript.say(_("This folder has its own settings, in {path}:").format(path=file))
        transcript.verbatim("  " + text.strip().replace("\n", "\n  "), "cyan")
    transcript.say(_("Until you trust them, only those that tighten yours are used."))
    transcript.say(_("Trusting them also lets your MCP servers start in this folder, and run its code."))
    yes = Choice("y", _("yes, until they change"))
    trusted = await ui.choose(_("Trust these settings?"), (yes, Choice("n", _("no")))) == yes
    settings.paths.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    for file, text in texts.items():
        set_trust(settings.paths if trusted else declined, file, text)
    if trusted:
        set_folder_trust(settings, trusted=True)
    transcript.say(_("Trusted.") if trusted else _("Not trusted. `gearshift trust` changes that."), "quiet")
    return trusted
