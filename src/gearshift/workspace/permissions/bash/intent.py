"""What a command line visibly sets out to do that the sandbox would stop, or should not allow unasked.

The sandbox holds whatever is missed here. These checks only turn a sure failure or loss into a question.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gearshift.workspace.git import Git
from gearshift.workspace.permissions.bash.parse import CommandLine
from gearshift.workspace.permissions.bash.readonly import parse_flags, read_only_paths
from gearshift.workspace.permissions.bash.review import Review
from gearshift.workspace.permissions.bash.wrappers import Words, program
from gearshift.workspace.places import within
from gearshift.workspace.snapshots.rebuildable import is_rebuildable

_DELETERS = ("rm", "unlink", "shred")
_COMPILED = (".pyc", ".pyo", ".o", ".class")
_GIT_WRITES = frozenset(
    "add am bisect checkout cherry-pick clone commit fetch filter-branch gc init merge mv prune pull push "  # noqa: SIM905
    "rebase repack reset restore revert rm switch update-index update-ref".split()
)
# These write unless they are bare, or have one of the words with which they list.
_GIT_LISTS = {
    "branch": "-a -r -v -l --all --list --remotes --show-current --contains --merged --no-merged",
    "tag": "-l -n --list --contains --points-at",
    "remote": "-v --verbose get-url",
    "stash": "list show",
    "worktree": "list",
    "submodule": "status summary foreach",
    "config": "-l --list --get --get-all --get-regexp get list",
    "clean": "-n --dry-run",
}
_LIST_LAYOUTS = ("--sort=", "--format=", "--color", "--no-color", "--column", "--verbose")
_GIT_OPTIONS_WITH_VALUES = ("-C", "-c", "--git-dir", "--work-tree")
# The flags with which these only add to the history. One that ends in `=` takes a value.
_COMMIT_FLAGS = {
    "add": "-A -u -N -v -n --all --update --intent-to-add --verbose",
    "mv": "-k -v -n",
    "commit": "-a -q -s -v -m= -F= --all --quiet --signoff --allow-empty --message= --file= --author=",
    "switch": "-q -c= --create= --no-track",
}
# A here-document that expands nothing, as models write a commit's message.
_OPENING = r"""<<[ ]?(?P<quote>['"]?)(?P<end>\w+)(?P=quote)"""
_BODY = r"\n(?P<body>(?:(?!(?P=end))[^\n]*\n)*)(?P=end)"
_MESSAGES = (
    (re.compile(rf'"\$\(cat {_OPENING}{_BODY}\n[ \t]*\)"'), "message"),
    (re.compile(rf"{_OPENING}(?P<rest>(?: && [\w =.-]*\w)*){_BODY}(?=\n|\Z)"), r"\g<rest>"),
)


def writes_git(review: Review) -> bool:
    """Whether the line runs a git command that changes a repository."""
    return any(_is_git_write(words) for words in review.commands if program(words) == "git")


def git_subcommands(review: Review) -> set[str]:
    """The second word of each git command in the line."""
    return {words[1].text for words in review.commands if program(words) == "git" and len(words) > 1}


def only_commits(source: str) -> bool:
    """Whether a line has nothing but `git add`, `mv`, `commit` and `switch -c`, and git that reads."""
    # The grammar loses a lone dash before a here-document.
    source = re.sub(r"( -[a-z]*F| --file) - +<<", r"\1 stdin <<", source)
    whole = CommandLine(source)
    for pattern, stand_in in _MESSAGES:
        while found := pattern.search(source):
            before = source[: found.start()]
            if not CommandLine(before).plain or (not found["quote"] and re.search(r"[$`\\]", found["body"])):
                return False
            source = before + found.expand(stand_in) + source[found.end() :]
    line = CommandLine(source)
    # The same commands must be found with the messages in place, or one of those was not a message.
    others = [command for command in whole.commands if [word.text for word in command.words] != ["cat"]]
    if whole.unclear or len(others) != len(line.commands) or not line.plain or line.writes or line.reads:
        return False
    return all(not c.assigns and _adds_to_history([word.text for word in c.words]) for c in line.commands)


def deletes_ignored_data(review: Review, git: Git, top: str) -> bool:
    """Whether the line deletes a file that git ignores and that no tool can make again."""
    names = [os.path.relpath(path, top) for path in _deleted(review) if within(path, top)]
    if not names or not os.path.lexists(f"{top}/.git"):
        return False
    ignored = git.ignored(Path(top), names)
    if ignored is None:  # git cannot list what lies deep in an ignored folder
        ignored = names
    return not all(_can_be_rebuilt(top, name) for name in ignored)


def _deleted(review: Review) -> Iterator[str]:
    for words in review.commands:
        for word in words[1:] if program(words) in _DELETERS else ():
            if word.known and not word.text.startswith("-"):
                for path in filter(os.path.lexists, review.paths(word)):
                    yield os.path.normpath(path.parent.resolve() / path.name)


def _can_be_rebuilt(top: str, name: str) -> bool:
    paths = (f"{top}/{path}" for path in (Path(name), *Path(name).parents[:-1]))
    return name.endswith(_COMPILED) or any(is_rebuildable(path, ignored=True) for path in paths)


def _is_git_write(words: Words) -> bool:
    args = [word.text for word in words[1:]]
    while args and args[0].startswith("-"):
        del args[: 2 if args[0] in _GIT_OPTIONS_WITH_VALUES else 1]
    name, *rest = args or [""]
    if name not in _GIT_LISTS:
        return name in _GIT_WRITES
    letters = {f"-{letter}" for arg in rest if re.fullmatch(r"-\w+", arg) for letter in arg[1:]}
    if {*rest, *letters} & set(_GIT_LISTS[name].split()):
        return False
    if name == "config":
        return len([arg for arg in rest if not arg.startswith("-")]) > 1 or "--unset" in rest
    if name == "remote" and rest[:1] == ["show"]:
        return False
    return not all(arg.startswith(_LIST_LAYOUTS) for arg in rest) or name in ("stash", "clean")


def _adds_to_history(argv: list[str]) -> bool:
    if argv[0] != "git" or len(argv) < 2:
        return False
    if argv[1] not in _COMMIT_FLAGS:
        return read_only_paths(argv) is not None
    # A message may start with a dash, which `parse_flags` would take for a flag.
    args = [arg.lstrip("-") if n and argv[n + 1] == "-m" else arg for n, arg in enumerate(argv[2:])]
    args = ["stdin" if arg == "-" else arg for arg in args]
    parsed = parse_flags(args, _COMMIT_FLAGS[argv[1]].split())
    return parsed is not None and (argv[1] != "switch" or bool(parsed.flags & {"-c", "--create"}))
