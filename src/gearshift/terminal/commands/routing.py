"""`/effort` and `/policy`."""

from gearshift.display.tables import table
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.models.gear import EFFORTS
from gearshift.terminal.commands.models import announce_gear, save_default, without_save
from gearshift.terminal.conversation import Conversation
from gearshift.terminal.menu import EFFORT_WORDS, POLICY_WORDS
from gearshift.terminal.ui import Option


async def choose_effort(talk: Conversation, argument: str) -> None:
    """`/effort [LEVEL] [--save]`."""
    current = talk.session.gear.effort or "default"
    word, save = await _word(talk, _("Effort"), argument, EFFORT_WORDS, current)
    if not word:
        return
    if word not in EFFORT_WORDS:
        message = _("There is no effort named {name}. The efforts are {names}.")
        raise UsageError(message.format(name=word, names=", ".join(EFFORT_WORDS)))
    if word != current:
        await talk.stop_warming()
        talk.session.set_effort(next((effort for effort in EFFORTS if effort == word), None))
    await announce_gear(talk, talk.session.gear.handle, save=save, pinned=word != current)


async def choose_policy(talk: Conversation, argument: str) -> None:
    """`/policy [NAME] [--save]`."""
    word, save = await _word(talk, _("Policy"), argument, POLICY_WORDS, talk.session.policy)
    if not word:
        return
    talk.session.policy = word
    talk.transcript.say(_("Policy: {name}. {about}.").format(name=word, about=_(POLICY_WORDS[word])), "route")
    if save:
        await save_default(talk, "routing.policy", word)
    else:
        talk.transcript.say(_("For this session only. /policy --save makes it your default."), "quiet")


async def _word(
    talk: Conversation, title: str, argument: str, words: dict[str, str], current: str
) -> tuple[str, bool]:
    """The word that was typed or picked, and whether to save it. `--save` alone means the current one."""
    word, save = without_save(argument.lower())
    if word or save:
        return word or current, save
    rows = table([(name, _(about)) for name, about in words.items()]).split("\n")
    options = [Option(name, row, name == current) for name, row in zip(words, rows, strict=True)]
    picked = await talk.ui.pick(title, options, saves=True)
    return (picked.value, picked.save) if picked else ("", False)
