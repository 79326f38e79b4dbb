"""Lists the slash commands and keys, and recognises a line that is a command."""

from collections.abc import Iterable

from msgspec import Struct

from gearshift.display.commands import slash_command
from gearshift.errors import UsageError
from gearshift.i18n import N_, _


class Command(Struct, frozen=True):
    """A slash command. One that runs `at_once` does not wait for the running task."""

    about: str
    argument: str = ""
    at_once: bool = False

    def usage(self, name: str) -> str:
        """Return the command as it is typed, with its argument."""
        return f"/{name} {self.argument and _(self.argument)}"


COMMANDS = {
    "coder": Command(N_("Do a task, editing files freely (the default)"), N_("[TASK]")),
    "agent": Command(N_("Do a task, asking before each edit"), N_("[TASK]")),
    "ask": Command(N_("Answer without changing anything"), N_("[TASK]")),
    "model": Command(N_("Choose the session model; --save keeps it"), "[HANDLE]"),
    "switch": Command(N_("Choose a provider, then its model"), N_("[PROVIDER]")),
    "moa": Command(N_("Ask a panel of models and merge their answers"), "PROMPT"),
    "cost": Command(N_("Show what this session spent, by model and via"), at_once=True),
    "config": Command(N_("Show the settings and their sources"), N_("[SECTION]"), at_once=True),
    "dash": Command(N_("Watch all your sessions live, in a browser"), at_once=True),
    "skills": Command(N_("List the skills; /NAME runs one"), at_once=True),
    "diff": Command(N_("Show what the last task changed"), at_once=True),
    "undo": Command(N_("Restore the files that the last task changed"), "[skip]"),
    "compact": Command(N_("Summarise the older part of the conversation")),
    "resume": Command(N_("Continue an earlier session"), "[ID]"),
    "new": Command(N_("Start a new session")),
    "help": Command(N_("Show the commands and keys"), at_once=True),
    "exit": Command(N_("Leave; the session is kept"), at_once=True),
}
KEYS = {
    N_("@PATH"): N_("Name a file, with completion"),
    N_("!COMMAND"): N_("Run a command; the model sees its output"),
    "Enter": N_("Send; during a task, add to that task"),
    "Shift-Enter, Alt-Enter, Ctrl-J": N_("Start a new line"),
    "Esc, Ctrl-C": N_("Stop the task and keep the session"),
    "Ctrl-O": N_("Expand folded output, the latest first"),
    N_("Up, Ctrl-R"): N_("Recall or search earlier messages"),
    "Ctrl-G": N_("Write the message in your editor"),
    "Ctrl-D": N_("Leave; the session is kept"),
}
_ALIASES = {"quit": "exit", "clear": "new"}


def split_command(line: str) -> tuple[str, str] | None:
    """Return a slash command's lower-case name and argument, or None for text such as `/etc/hosts`."""
    if (command := slash_command(line)) is None:
        return None
    name, argument = command
    return _ALIASES.get(name, name) or "help", argument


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
