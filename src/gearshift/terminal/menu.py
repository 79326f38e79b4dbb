"""Lists the slash commands and keys, and recognises a line that is a command."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from gearshift.display.commands import slash_command
from gearshift.errors import UsageError
from gearshift.i18n import N_, _
from gearshift.settings.schema import TIERS


class SlashCommand(Struct, frozen=True):
    """A slash command. One that runs `at_once` does not wait for the running task.

    `words` are what its argument is completed to, each with a description.
    """

    about: str
    argument: str = ""
    at_once: bool = False
    words: Mapping[str, str] = {}

    def usage(self, name: str) -> str:
        """Return the command as it is typed, with its argument."""
        return f"/{name} {self.argument and _(self.argument)}"


EFFORT_WORDS = {
    "low": N_("Thinks least, and costs least"),
    "medium": N_("Thinks a little"),
    "high": N_("Thinks a lot"),
    "xhigh": N_("Thinks more, for hard tasks"),
    "max": N_("Thinks most, and costs most"),
    "default": N_("Leaves it to the model"),
}
POLICY_WORDS = {
    "auto": N_("Shifts up to the top gear when a task goes badly"),
    "relay": N_("Hands over to the cheap gear after the first edit"),
    "manual": N_("Never shifts by itself"),
}
_MODEL_WORDS = {
    "first": N_("The cheapest gear near the top; it can shift up"),
    "top": N_("The strongest gear"),
    "cheap": N_("The best value for planned or checked work"),
    **{str(tier): N_("A tier") for tier in TIERS},
}
_DIFF_WORDS = {"tree": N_("All that is not committed"), "branch": N_("The branch, against its base")}
_SKIP_WORDS = {"skip": N_("Leave out the files that have changed since")}

COMMANDS = {
    "coder": SlashCommand(N_("Do a task, editing files freely (the default)"), N_("[TASK]")),
    "agent": SlashCommand(N_("Do a task, asking before each edit"), N_("[TASK]")),
    "ask": SlashCommand(N_("Answer without changing anything"), N_("[TASK]")),
    "model": SlashCommand(N_("Choose the session model; --save keeps it"), "[HANDLE]", words=_MODEL_WORDS),
    "switch": SlashCommand(N_("Choose a provider, then its model"), N_("[PROVIDER]")),
    "effort": SlashCommand(N_("Choose how hard the model thinks"), N_("[LEVEL]"), words=EFFORT_WORDS),
    "policy": SlashCommand(N_("Choose how tasks change gear"), N_("[NAME]"), words=POLICY_WORDS),
    "gears": SlashCommand(N_("Show each provider's gears, and the evidence for them")),
    "retry": SlashCommand(N_("Take back the last task, and run it in the top gear")),
    "moa": SlashCommand(N_("Ask a panel of models and merge their answers"), "PROMPT"),
    "diff": SlashCommand(
        N_("Show what the last task changed"), "[tree|branch [BASE]]", at_once=True, words=_DIFF_WORDS
    ),
    "undo": SlashCommand(N_("Restore the files that the last task changed"), "[skip]", words=_SKIP_WORDS),
    "redo": SlashCommand(N_("Take back the last undo"), "[skip]", words=_SKIP_WORDS),
    "rewind": SlashCommand(N_("Go back to an earlier message, with or without the files"), N_("[NUMBER]")),
    "compact": SlashCommand(N_("Summarise the older part of the conversation"), N_("[FOCUS]")),
    "cost": SlashCommand(N_("Show what this session spent, by model and via"), at_once=True),
    "config": SlashCommand(N_("Show the settings and their sources"), N_("[SECTION]"), at_once=True),
    "dash": SlashCommand(N_("Watch all your sessions live, in a browser"), at_once=True),
    "skills": SlashCommand(N_("List the skills; /NAME runs one"), at_once=True),
    "mcp": SlashCommand(N_("Show the MCP servers and their tools"), N_("[NAME]")),
    "resume": SlashCommand(N_("Continue an earlier session"), "[ID]"),
    "new": SlashCommand(N_("Start a new session")),
    "help": SlashCommand(N_("Show the commands and keys"), at_once=True),
    "exit": SlashCommand(N_("Leave; the session is kept"), at_once=True),
}
KEYS = {
    N_("@PATH"): N_("Attach a file, with completion"),
    N_("!COMMAND"): N_("Run a command; the model sees its output"),
    "Enter": N_("Send; during a task, add to that task"),
    "Shift-Enter, Alt-Enter, Ctrl-J": N_("Start a new line"),
    "Esc, Ctrl-C": N_("Stop the task and keep the session"),
    "Ctrl-V": N_("Paste an image; you can also drop or name one"),
    "Ctrl-O": N_("Expand folded output, the latest first"),
    N_("Up, Ctrl-R"): N_("Recall or search earlier messages"),
    "Ctrl-G": N_("Write the message in your editor"),
    "Ctrl-D": N_("Leave; the session is kept"),
}
BUNDLED_SKILLS = ("plan", "review", "init")
"""The skills that `/help` lists among the commands."""
_ALIASES = {"quit": "exit", "clear": "new"}


def split_command(line: str) -> tuple[str, str] | None:
    """Return a slash command's lower-case name and argument, or None for text such as `/etc/hosts`."""
    if (command := slash_command(line)) is None:
        return None
    name, argument = command
    return _ALIASES.get(name, name) or "help", argument


def is_command(name: str) -> bool:
    """Whether `/name` runs a built-in command, so that a skill of that name needs `/skill:name`."""
    return name.lower() in COMMANDS | _ALIASES


def shell_command(line: str) -> str | None:
    """Return the command in a line such as `!ls`. A Markdown image, `![...]`, is not a command."""
    return line[1:].strip() if line.startswith("!") and not line.startswith("![") else None


def full_name(name: str, skills: Iterable[str]) -> str:
    """Return the command or skill with this name, or the only one whose name starts with it."""
    names = list(dict.fromkeys([*COMMANDS, *skills]))
    found = [name] if name in names else [known for known in names if known.startswith(name)]
    if len(found) == 1:
        return found[0]
    if found:
        message = _("/{name} could be {names}. Type more of it.")
        raise UsageError(message.format(name=name, names=", ".join(f"/{known}" for known in found)))
    raise UsageError(_("There is no command or skill /{name}. /help lists them.").format(name=name))
