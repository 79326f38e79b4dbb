"""Holds a command line against the rules and the read-only list."""

import glob
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path

from gearshift.workspace.git import Git
from gearshift.workspace.permissions.bash.parse import Command, CommandLine, Word
from gearshift.workspace.permissions.bash.readonly import is_reader, read_only_paths, reads_folders
from gearshift.workspace.permissions.bash.wrappers import Unwrapped, Words, program
from gearshift.workspace.permissions.rulebook import Rulebook
from gearshift.workspace.permissions.rules import absolute, escape, literal_start, native
from gearshift.workspace.process import on_path

_MOST_ENTRIES = 10_000
_LONGEST_QUICK_LINE = 200
_MOST_FOLDERS = 32
_MOST_OPTIONS = 32  # arguments before a subcommand
_LONGEST_PATH = 4096
_WRITERS = ("chmod", "cp", "ln", "mv", "rm", "rmdir", "tee", "touch", "truncate", "unlink")
_LONGEST_RULE = 160
# A lasting approval covers a command that starts like this with any arguments. It covers any other command
# only as it was written, though the user can edit the rule.
_FAMILY = re.compile(
    r"""(
        ((python3?[ ]-m|uv[ ]run|poetry[ ]run)[ ])?(pytest|mypy|ruff[ ](check|format))
        | (npm|pnpm|yarn|bun)[ ](test|ci|install|run[ ]\w[\w:.-]*)
        | (python3?[ ]-m[ ]|uv[ ])?pip3?[ ]install | uv[ ](sync|add|lock) | poetry[ ](install|add|lock)
        | cargo[ ](test|check|build|clippy|fmt|fetch|add) | go[ ](test|build|vet|get|mod[ ](tidy|download))
        | git[ ](add|commit)
    )(?=[ ]|$)""",
    re.VERBOSE,
)


class Review:
    """What the permissions need to know about one command line."""

    def __init__(self, source: str, rulebook: Rulebook, may_read: Callable[[Path], bool]) -> None:
        self._source = source.strip(" \t\n")
        self._line = CommandLine(source)
        self._settings, self._boundary = rulebook.settings, rulebook.boundary
        self._allow, self._deny = rulebook.allow, rulebook.deny
        self._may_read = may_read
        self._git = Git(self._settings)

    def forbidden(self) -> str | None:
        """What the line plainly does against a deny rule, if anything."""
        if "*" in self._deny.globs["shell"] or escape(self._source) in self._deny.globs["shell"]:
            return "this command"
        for command in (command for line in self._unwrapped.lines for command in line.commands):
            if self._deny.has_command(command.source):
                return f"`{command.source}`"
        for words in self._unwrapped.commands:
            for text in _spellings(words):
                if self._deny.has_command(text):
                    return f"`{text}`"
        for kind, named in (("read", self._words_read()), ("write", self._words_written())):
            for word in dict.fromkeys(named) if self._deny.globs[kind] else ():
                if any(self._denied(kind, path) for path in self.paths(word)):
                    return f"{kind} of {word.text}"
        return None

    @property
    def commands(self) -> list[Words]:
        """Every command that the line may run, also through a wrapper."""
        return self._unwrapped.commands

    def named_words(self) -> list[Word]:
        """The words that may name a file which the line reads or writes."""
        return list(dict.fromkeys([*self._words_read(), *self._words_written()]))

    def paths(self, word: Word) -> Iterator[Path]:
        """Each path that a word may stand for, in any folder that the line may be in."""
        for folder in self._folders if word.text else ():
            for name in _path_forms(self._expand([word], folder) or [word.text]):
                yield self._path(name, folder)

    def doubtful(self, *, confined: bool = False) -> bool:
        """Whether the line could break a deny rule through something that cannot be seen.

        For a `confined` line the sandbox keeps the rules about files, except where git prints their history.
        """
        if self._unwrapped.unclear or len(self._folders) > _MOST_FOLDERS:
            return not confined or bool(self._deny.globs["shell"])
        starts = [literal_start(rule) for rule in self._deny.globs["shell"]]
        for command in self._unwrapped.commands:
            words = tuple(
                Word(literal_start(word.glob), known=False) if word.glob else word for word in command
            )
            if not all(word.known for word in words):
                known = _spellings(words) if words[0].known else [""]
                if any(a.startswith(b) or b.startswith(a) for a in known for b in starts):
                    return True
        if not self._deny.globs["read"]:
            return False
        if confined:
            return any(self._may_reach_denied(words) for words in self.commands if program(words) == "git")
        unseen = any(not word.known for line in self._unwrapped.lines for word in line.reads)
        return unseen or any(self._may_reach_denied(words) for words in self._unwrapped.commands)

    @cached_property
    def read_only(self) -> bool:
        """Whether the line can only read."""
        line = self._line
        return line.plain and not line.writes and all(map(self._only_reads, line.commands))

    @property
    def is_quick_to_judge(self) -> bool:
        """Whether it is short and only reads what it names, so that judging it needs no git and no search."""
        line = self._line
        if not line.plain or line.reads or line.writes or len(self._source) > _LONGEST_QUICK_LINE:
            return False
        for command in line.commands:
            argv = [word.text for word in command.words]
            searches = argv[0] == "git" or reads_folders(argv) or any(word.glob for word in command.words)
            if searches or read_only_paths(argv) is None:
                return False
        return True

    def missing_rules(self, *, doubtful: bool) -> tuple[str, ...]:
        """The allow rules that the line still needs; none when it is allowed."""
        line, whole = self._line, _whole_line_glob(self._source)
        if {whole, escape(self._source), self._source} & set(self._allow.globs["shell"]):
            return ()
        if not doubtful and "*" in self._allow.globs["shell"]:
            return ()
        if doubtful or not line.plain or line.writes or not self._paths_pass():
            return (f"shell({whole})",)
        missing = [c for c in line.commands if not self._only_reads(c) and not self._allowed(c)]
        # What `rm *` or `sh` does depends on its folder or its input, so a rule for it alone says too much.
        if any(
            (c.piped or line.reads or _is_long(c.source) or len(self._folders) > 1) and not _family(c)
            for c in missing
        ):
            return (f"shell({whole})",)
        return tuple(dict.fromkeys(map(_rule_for, missing)))

    @cached_property
    def _unwrapped(self) -> Unwrapped:
        return Unwrapped(self._line)

    @cached_property
    def _folders(self) -> list[Path]:
        """Every folder in which a command of the line may run, since any `cd` may fail or be skipped."""
        folders = [self._settings.folder]
        for words in self._unwrapped.commands:
            if program(words) in ("cd", "pushd") and len(folders) <= _MOST_FOLDERS:
                moved = [
                    Path(form(self._path(name, folder)))
                    for folder in folders
                    for name in (self._expand(words[1:], folder) or ["~"])[-1:]
                    for form in (os.path.normpath, os.path.realpath)
                ]
                # One that does not exist yet may be made by the line itself.
                folders = list(dict.fromkeys(folders + (list(filter(_is_folder, moved)) or moved[-2:])))
        return folders

    @cached_property
    def _moves_unseen(self) -> bool:
        moves = (words for words in self._unwrapped.commands if program(words) in ("cd", "pushd"))
        return any(not word.known for words in moves for word in words)

    def _allowed(self, command: Command) -> bool:
        unquoted = not command.assigns and self._allow.has_command(shlex.join(w.text for w in command.words))
        return unquoted or self._allow.has_command(command.source)

    def _only_reads(self, command: Command) -> bool:
        if command.assigns or len(self._folders) > _MOST_FOLDERS:
            return False
        for folder in self._folders:
            argv = self._expand(command.words, folder)
            if not argv or read_only_paths(argv) is None or self._project_chooses(argv[0], folder):
                return False
        return True

    def _project_chooses(self, name: str, folder: Path) -> bool:
        """Whether files of the project decide what this program is, or what it runs."""
        found = next(on_path(name, self._settings, folder), None)
        config = self._settings.env.get("RIPGREP_CONFIG_PATH") if name == "rg" else None
        supplied = any(map(self._boundary.supplies, filter(None, (found, config))))
        return supplied or (name == "git" and not self._git.runs_no_programs(folder))

    def _paths_pass(self) -> bool:
        """Whether all that the line names may be read, in whichever folder it runs."""
        if len(self._folders) > _MOST_FOLDERS:
            return False
        for folder in self._folders:
            names = self._expand(self._line.reads, folder)
            if names is None:
                return False
            for command in self._line.commands:
                argv = self._expand(command.words, folder)
                if argv is None:
                    return False
                names += _path_forms(_operands(argv))
                if not self._unnamed_pass(argv, folder, self._may_read):
                    return False
            for name in names:
                # `../a` after `cd b` is outside only from a folder that the line has left by then.
                here = folder == self._folders[-1] or os.path.lexists(self._path(name, folder))
                if here and name != "/dev/null" and not self._may_read(self._path(name, folder)):
                    return False
        return True

    def _may_reach_denied(self, words: Words) -> bool:
        name = program(words)
        written = [name, *(word.text for word in words[1:])]
        if not is_reader(name) and not reads_folders(written) and not _reads_history(written):
            return False
        if self._moves_unseen:
            return True
        for folder in self._folders:
            args = self._expand(words[1:], folder)
            if args is None:
                return True
            if not self._unnamed_pass([name, *args], folder, lambda p: not self._denied("read", p)):
                return True
        return False

    def _unnamed_pass(self, argv: list[str], folder: Path, passes: Callable[[Path], bool]) -> bool:
        """Whether the files that a command reads without naming them pass."""
        if _reads_history(argv) and self._git.runs_no_programs(folder):
            found = self._git.patched_files(argv, folder)
            if found is None or not all(map(passes, found)):
                return False
        return not reads_folders(argv) or self._all_within(argv, folder, passes)

    def _all_within(self, argv: list[str], folder: Path, passes: Callable[[Path], bool]) -> bool:
        """Whether every file that a recursive reader could reach passes. Too many to check is a no."""
        named = [path for name in _operands(argv) if os.path.lexists(path := self._path(name, folder))]
        if not named or (read_only_paths(argv) is None and argv[0] in ("grep", "rg", "ag", "ack", "git")):
            named.append(folder)
        waiting, count = [path for path in named if _is_folder(path)], 0
        while waiting:
            try:
                entries = list(islice(waiting.pop().iterdir(), _MOST_ENTRIES + 1))
            except OSError:
                return False
            count += len(entries)
            if count > _MOST_ENTRIES or not all(map(passes, entries)):
                return False
            waiting += filter(_is_folder, entries)
        return True

    def _words_read(self) -> Iterator[Word]:
        for line in self._unwrapped.lines:
            yield from (*line.reads, *line.others)
        for words in self._unwrapped.commands:
            named = set(_operands([word.text for word in words]))
            passed_on = self._piped and program(words) == "echo"
            yield from (word for word in words[1:] if passed_on or word.text in named)

    @cached_property
    def _piped(self) -> bool:
        """Whether what one command prints may become another's arguments."""
        return not self._line.plain or any(program(words) == "xargs" for words in self._unwrapped.commands)

    def _words_written(self) -> Iterator[Word]:
        for line in self._unwrapped.lines:
            yield from line.writes
        for words in self._unwrapped.commands:
            name = program(words)
            if name in _WRITERS or (
                name == "sed" and any(w.text.startswith(("-i", "--in-place")) for w in words)
            ):
                yield from words[-1:] if name == "cp" else words[1:]

    def _denied(self, kind: str, path: Path) -> bool:
        return any(self._deny.has_path(kind, form(path)) for form in (os.path.normpath, os.path.realpath))

    def _path(self, name: str, folder: Path) -> Path:
        return absolute(name[:_LONGEST_PATH].replace("\0", ""), folder, self._settings)

    def _expand(self, words: Iterable[Word], folder: Path) -> list[str] | None:
        """The arguments that bash would make of these words, or None when that cannot be known."""
        argv: list[str] = []
        for word in words:
            if not word.known or (word.home and not self._settings.env.get("HOME")):
                return None
            found = []
            if pattern := word.glob:
                if any(
                    part[:1] == "." and part != ".." and fnmatchcase("..", part)
                    for part in pattern.split("/")
                ):
                    return None  # before bash 5.2, `.*` also matches `..`
                if word.home:
                    pattern = escape(self._settings.env["HOME"]) + pattern[1:]
                found = sorted(islice(glob.iglob(native(pattern), root_dir=folder), _MOST_ENTRIES + 1))  # noqa: PTH207
                if len(found) > _MOST_ENTRIES:
                    return None
            argv += found or ["./" + word.text if word.text.startswith("~") and not word.home else word.text]
        return argv


def _reads_history(argv: list[str]) -> bool:
    """Whether this is a read-only git command that can print patches."""
    patches = argv[:1] == ["git"] and any(name in argv[1:3] for name in ("diff", "log", "show"))
    return patches and read_only_paths(argv) is not None


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises on a word that is too long to be a name)


def _operands(argv: list[str]) -> list[str]:
    """The arguments that may be paths: all of them, unless the command is a known one."""
    paths = read_only_paths(argv)
    return argv[1:] if paths is None else paths


def _path_forms(args: Iterable[str]) -> list[str]:
    """Each argument, and the path that it may hold as in `--file=a`, `-fa`, `@a` and `HEAD:a`."""
    forms = []
    for arg in args:
        inner = [
            arg.partition("=")[2],
            arg.rpartition("@")[2],
            "" if "://" in arg else arg.rpartition(":")[2],
        ]
        forms += [arg, *inner, arg[2:] if arg.startswith("-") and not arg.startswith("--") else ""]
    return list(dict.fromkeys(filter(None, forms)))


def _spellings(words: Words) -> list[str]:
    """A command up to its first unknown part: as it is, and without the options before its subcommand."""
    known = list(takewhile(lambda word: word.known, words))
    args = [word.text for word in words[1 : len(known) + 1]]
    spellings = [" ".join([name, *args]) for name in (program(words), words[0].text)]
    for at in range(1, min(len(args), _MOST_OPTIONS)):
        if not args[at - 1].startswith("-") and not (at > 1 and args[at - 2].startswith("-")):
            break
        spellings.append(" ".join([program(words), *args[at:]]))
    return spellings


def _family(command: Command) -> str | None:
    found = _FAMILY.match(command.source)
    return found[0] if found else None


def _is_long(source: str) -> bool:
    return len(source) > _LONGEST_RULE or "\n" in source


def _whole_line_glob(source: str) -> str:
    """What a rule holds to allow exactly this line. A script is named by its hash, to keep the rule short."""
    if _is_long(source):
        import hashlib

        return "script " + hashlib.sha256(source.encode(errors="replace")).hexdigest()[:32]
    return escape(source)


def _rule_for(command: Command) -> str:
    family = _family(command)
    return f"shell({family} *)" if family else f"shell({escape(command.source)})"
