"""Finds the commands that other commands would run, so that a deny rule sees them."""

from collections.abc import Iterator

from gearshift.workspace.permissions.bash.parse import CommandLine, Word

Words = tuple[Word, ...]

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "fish"}
_TAKE_A_LINE = {"alias", "env", "eval", "flock", "parallel", "script", "ssh", "su", "trap", "watch"}
_TAKE_A_COMMAND = {
    *("builtin", "busybox", "caffeinate", "chroot", "command", "coproc", "doas", "env", "exec", "flock"),
    *("ionice", "nice", "nohup", "npx", "parallel", "setsid", "stdbuf", "strace", "sudo", "taskset", "time"),
    *("timeout", "uvx", "watch", "xargs", "!", "{"),
}
_RUNNERS = {"bundle", "conda", "direnv", "mise", "npm", "pipenv", "pnpm", "poetry", "uv", "yarn"}
_UNKNOWN = Word("", known=False)
_MOST_STEPS = 300


def program(words: Words) -> str:
    """The name of a command's program, without its folder, and in lower case as macOS would find it."""
    return words[0].text.rpartition("/")[2].lower()


class Unwrapped:
    """Every command that a line may run, and the lines nested in it.

    Wrappers differ in their flags, so any of a wrapper's arguments is taken as a command's start. It is
    `unclear` when something in it runs text that cannot be seen.
    """

    def __init__(self, line: CommandLine) -> None:
        self.lines: list[CommandLine] = []
        self.commands: list[Words] = []
        self.unclear = False
        self._steps = 0
        self._add_line(line, 0)

    def _add_line(self, line: CommandLine, depth: int) -> None:
        self.lines.append(line)
        self.unclear |= line.unclear
        for command in line.commands:
            for words in (command.words, *self._wrapped(command.words)):
                self.commands.append(words)
                for text in self._nested(words):
                    self._steps += 1
                    if depth > 8 or self._steps > _MOST_STEPS:
                        self.unclear = True
                    else:
                        self._add_line(CommandLine(text), depth + 1)

    def _wrapped(self, words: Words) -> Iterator[Words]:
        name, texts = program(words), [word.text for word in words]
        if name == "find":
            starts = [n + 1 for n, text in enumerate(texts) if text in ("-exec", "-execdir", "-ok", "-okdir")]
            first = starts[0] if starts else len(words)
        elif name in _TAKE_A_COMMAND or (name in _RUNNERS and {"run", "exec"} & set(texts)):
            first = 1
        else:
            return
        fed = name in ("find", "parallel") or "xargs" in texts
        self._steps += len(words) - first
        if self._steps > _MOST_STEPS:
            self.unclear = True
            return
        for at in range(first, len(words)):
            after_flag = at == first or texts[at - 1].startswith("-") or not texts[at - 1].isalpha()
            if words[at].known or (after_flag and "=" not in texts[at]):
                rest = tuple(
                    _UNKNOWN if fed and n and "{}" in w.text else w for n, w in enumerate(words[at:])
                )
                yield (*rest, _UNKNOWN) if fed else rest

    def _nested(self, words: Words) -> list[str]:
        name, args = program(words), words[1:]
        operands = [word for word in args if not word.text.startswith(("-", "+"))]
        if name in _SHELLS:
            flags = "".join(w.text for w in args if w.text.startswith("-") and not w.text.startswith("--"))
            if "c" not in flags:
                # A script in a file is taken as any other program is. One that is piped in could be anything.
                piped = (
                    "s" in flags
                    or not operands
                    or not operands[0].text
                    or operands[0].text.startswith("/dev/")
                )
                self.unclear |= piped and not any(word.text == "--version" for word in args)
                return []
            scripts = operands[: 1 + flags.lower().count("o")]
            self.unclear |= not all(word.known for word in scripts)
            return [word.text for word in scripts]
        if name in ("source", "."):
            self.unclear |= bool(args) and (not args[0].text or args[0].text.startswith("/dev/"))
        if name not in _TAKE_A_LINE:
            return []
        if name == "env":
            # `env -S` splits its argument by quoting rules of its own.
            self.unclear |= any(word.text.startswith(("-S", "--split")) for word in args)
            return []
        self.unclear |= not all(word.known for word in args)
        if name == "eval":
            return [" ".join(word.text for word in args)]
        return [word.text.partition("=")[2] if name == "alias" else word.text for word in operands]
