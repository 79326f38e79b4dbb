"""The commands that only read, each with the flags that keep it so."""

import re
from collections.abc import Sequence

from msgspec import Struct

# A flag that ends in `=` takes a value, which is never a path. Any other flag makes the command ask.
_GREP = (
    "-i -n -l -c -v -w -x -o -q -s -h -H -F -P -a -e= -A= -B= -C= -m= --color --count --ignore-case "
    "--line-number --files-with-matches --fixed-strings --invert-match --word-regexp --only-matching"
)
_GIT_DIFF = (
    "-p -u -s -w -b -M -z -U --patch --no-patch --stat --numstat --shortstat --summary --name-only "
    "--name-status --unified --word-diff --color --no-color --no-ext-diff --no-renames --diff-filter= "
    "--check"
)
_GIT_LOG = (
    f"{_GIT_DIFF} -n= -i -S= -G= --max-count= --skip= --oneline --graph --all --decorate --reverse --follow "
    "--first-parent --merges --no-merges --abbrev-commit --pretty --format --date= --author= --grep= "
    "--since= --until= --after= --before="
)
_FLAGS = {
    "basename": "",
    "cat": "-n -b -s -A -e -t -v -E -T",
    "cd": "",
    "cmp": "-s -l",
    "cut": "-s -b= -c= -d= -f=",
    "diff": "-u -q -b -w -B -i -y -r -N -U=",
    "dirname": "",
    "du": "-s -h -a -c -k -m -d= --max-depth=",
    "echo": "-n -e -E",
    "false": "",
    "file": "-b -i",
    "grep": f"{_GREP} -L -E -I -r -R --recursive --extended-regexp --include= --exclude= --exclude-dir=",
    "head": "-q -v -n= -c= --lines= --bytes=",
    "ls": "-a -A -l -h -t -r -S -R -d -F -p -i -n -s -G --all --color --group-directories-first",
    "nl": "-b= -w= -s= -v=",
    "pwd": "-L -P",
    "rg": f"{_GREP} -N -S -U -g= -t= -T= --glob= --type= --hidden --no-heading --smart-case",
    "sed": "-n",
    "seq": "-w -s=",
    "sort": "-n -r -u -h -f -V -s -b -g -k= -t=",
    "stat": "-L -c= --format=",
    "tail": "-q -v -n= -c= --lines= --bytes=",
    "test": "-e -f -d -s -r -w -x -L -n -z",
    "tr": "-d -s -c",
    "true": "",
    "uname": "-a -s -r -m",
    "uniq": "-c -d -u -i",
    "wc": "-l -w -c -m -L",
    "which": "-a",
    "whoami": "",
    "git blame": "-w -s -e -l -L=",
    "git branch": "-a -r -v --all --remotes --list --show-current",
    "git diff": f"{_GIT_DIFF} --cached --staged --quiet --exit-code --merge-base",
    "git log": _GIT_LOG,
    "git ls-files": "-c -d -m -o -s -z --cached --deleted --modified --others --exclude-standard",
    "git rev-parse": "--abbrev-ref --short --verify --show-toplevel --is-inside-work-tree",
    "git show": _GIT_LOG,
    "git status": "-s -b -u -z --short --branch --porcelain --untracked-files --ignored",
}
_NO_PATHS = ("basename", "dirname", "echo", "seq", "tr", "which")
_FIND_TESTS = "-name -iname -path -ipath -regex -type -maxdepth -mindepth -size -mtime -mmin -perm"
_FIND_WORDS = "! ( ) -a -o -and -or -not -empty -prune -print -print0"


def read_only_paths(argv: Sequence[str]) -> list[str] | None:
    """The paths that this command names if it only reads, or None when it may do more."""
    name, *args = argv
    if name == "find":
        return _find(args)
    if name == "git":
        if args[:1] == ["--no-pager"]:
            args = args[1:]
        name, args = " ".join(["git", *args[:1]]), args[1:]
    elif " " in name:
        return None
    if name == "echo":
        return []
    parsed = parse_flags(args, _FLAGS[name].split()) if name in _FLAGS else None
    if parsed is None:
        return None
    flags, operands = parsed.flags, parsed.operands
    if name in ("grep", "rg"):
        return operands if "-e" in flags else operands[1:]
    if name == "sed":  # other scripts can write files and run commands
        return operands[1:] if operands and re.fullmatch(r"((\d+|\$)(,(\d+|\$))?p;?)+", operands[0]) else None
    if name == "cd":
        return operands if len(operands) == 1 and operands != ["-"] else None
    if (name == "uniq" and len(operands) > 1) or (
        name == "git branch" and operands and "--list" not in flags
    ):
        return None  # the operand is a file to write, or a branch to create
    if name.startswith("git") and any("%G" in arg for arg in args):  # runs the program that checks signatures
        return None
    return [] if name in _NO_PATHS else operands


def reads_folders(argv: Sequence[str]) -> bool:
    """Whether this command, given a folder, reads the files in it."""
    name, *args = argv
    short = "".join(arg for arg in args if arg.startswith("-") and not arg.startswith("--"))
    recursive = "r" in short.lower() or any("recurs" in arg for arg in args)
    if name in ("grep", "egrep", "fgrep", "zip", "scp"):
        return recursive
    if name == "cp":
        return recursive or "a" in short
    if name == "find":
        return "-exec" in args or "-execdir" in args
    return name in ("rg", "ag", "ack", "diff", "tar", "rsync") or (name == "git" and "grep" in args)


def is_reader(name: str) -> bool:
    """Whether this program is known to print the files that it is given."""
    return name in _READERS


_READERS = frozenset(
    "awk base64 cat cmp cp cut dd diff egrep grep head hexdump jq less more nl od paste rg sed sort source "  # noqa: SIM905
    "strings tac tail tar uniq xxd .".split()
)


class ParsedFlags(Struct, frozen=True):
    """The flags of a command, and its other arguments."""

    flags: set[str]
    operands: list[str]


def parse_flags(args: Sequence[str], known: list[str]) -> ParsedFlags | None:
    """Split arguments as getopt does, but with no abbreviations: `--pre` must not pass for `--pretty`."""
    flags, operands, rest = set[str](), list[str](), iter(args)
    for arg in rest:
        if arg == "--":
            operands += rest
        elif arg == "-" or not arg.startswith("-"):
            operands.append(arg)
        elif arg in ("-uno", "-uall") and "--porcelain" in known:
            continue
        else:
            name, equals, _ = arg.partition("=")
            group = [name] if arg.startswith("--") else [f"-{letter}" for letter in arg[1:]]
            for n, flag in enumerate(group, 1):
                flags.add(flag)
                if flag + "=" in known:
                    attached = bool(equals) if arg.startswith("--") else n < len(group)
                    value = "" if attached else next(rest, "")
                    if value.startswith("-") and not value[1:].isdigit():
                        return None
                    break
                if flag not in known and not flag[1:].isdigit():
                    return None
    return ParsedFlags(flags, operands)


def _find(args: list[str]) -> list[str] | None:
    tests, words = _FIND_TESTS.split(), _FIND_WORDS.split()
    count = next((n for n, arg in enumerate(args) if arg.startswith("-") or arg in words), len(args))
    rest = iter(args[count:])
    for arg in rest:
        if arg in tests:
            next(rest, None)
        elif arg not in words:
            return None
    return args[:count]
