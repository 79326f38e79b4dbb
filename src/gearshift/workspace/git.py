"""Questions that the permissions and the sandbox put to git. All of them block, so ask them in a thread."""

import os
import re
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gearshift.settings.repository import is_repository
from gearshift.settings.schema import Settings
from gearshift.workspace.process import find_program

# Settings with which `status`, `diff`, `log` or `show` start a program.
_PROGRAM_KEYS = re.compile(
    r"core\.fsmonitor|diff\.external|diff\..+\.(command|textconv)|filter\..+\.(clean|smudge|process)"
    r"|log\.showsignature|lfs\.(extension|customtransfer)\..+"
)
_LFS_FILTER = re.compile(r"git-lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?")
_OFF = ("", "false", "no", "off", "0")
# The hooks that these run, besides the one for a changed index. `add` and `mv` run no other.
_HOOKS = {
    "commit": (
        *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
        *("reference-transaction", "pre-auto-gc"),
    ),
    "switch": ("post-checkout", "reference-transaction"),
}
_LFS_HOOK = re.compile(r'#!/bin/sh\ncommand -v git-lfs [^\n]*\ngit lfs post-(commit|checkout) "\$@"\n?')
_PATCHES = ("-p", "-u", "-U", "--patch", "--unified", "--word-diff", "--check")
_SUMMARIES = ("-s", "--no-patch", "--stat", "--numstat", "--shortstat", "--summary", "--name-", "--quiet")
_LAYOUTS = ("--oneline", "--pretty", "--format", "--graph", "--check")
_SECONDS = 5


class Git:
    """Git, with the user's settings. Where it is missing or slow, each answer is the safe one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._configs: dict[Path, list[tuple[str, str, str]] | None] = {}

    def runs_no_programs(self, folder: Path) -> bool:
        """Whether the folder is in a working tree whose own settings name no program for reading it."""
        top = _top(folder)
        if top is None or (config := self._config(top)) is None:
            return False
        own = [(key, value) for scope, key, value in config if scope in ("local", "worktree")]
        for file in _submodule_settings(top):
            listed = self._run(top, "config", "--list", "-z", "--includes", "--file", str(file))
            if listed is None:
                return False
            own += map(_key_and_value, listed)
        if any(_names_program(key, value) for key, value in own):
            return False
        return not (self._hook_folder(top) / "post-index-change").exists()  # `status` refreshes the index

    def writes_plainly(self, top: Path, subcommands: Collection[str]) -> bool:
        """Whether these of `add`, `mv`, `commit` and `switch` would run no hook, and need no signing key."""
        signs = "commit" in subcommands and self._value(top, "commit.gpgsign").lower() not in _OFF
        if signs or not self.runs_no_programs(top):
            return False
        names = {name for subcommand in subcommands for name in _HOOKS.get(subcommand, ())}
        hooks = (self._hook_folder(top) / name for name in names)
        return all(_LFS_HOOK.fullmatch(_text(hook)) for hook in hooks if os.access(hook, os.X_OK))

    def steering_paths(self, top: Path) -> list[Path]:
        """Where the repository at `top` keeps its settings and hooks, which need not be under `.git`."""
        if not os.path.lexists(top / ".git"):
            return []
        hooks, folders = self._hook_folder(top), git_folders(top)
        included = [
            folders[1] / self._expanded(value)
            for scope, key, value in self._config(top) or ()
            if scope == "local" and key.startswith("include") and key.endswith(".path")
        ]
        # Husky's hooks, in a folder named `_`, run the scripts beside that folder.
        return [*folders, *included, hooks.parent if hooks.name == "_" else hooks]

    def tracked(self, top: Path, names: Sequence[str]) -> set[str]:
        """Those of these paths, relative to `top`, that the repository or a submodule tracks."""
        if not names:
            return set()
        return set(self._listed(top, names, "--recurse-submodules") or ())

    def ignored(self, top: Path, names: Sequence[str]) -> list[str] | None:
        """The ignored paths at or below these, with a whole folder as `name/`. None if git cannot say."""
        return self._listed(top, names, "--others", "--ignored", "--exclude-standard", "--directory")

    def patched_files(self, argv: Sequence[str], folder: Path) -> list[Path] | None:
        """The files whose lines a read-only `git diff`, `log` or `show` would print, as git lists them.

        None when that cannot be known in time.
        """
        name, *args = argv[2:] if argv[1] == "--no-pager" else argv[1:]
        flags = [arg for arg in args[: args.index("--") if "--" in args else None] if arg.startswith("-")]
        grouped = (flag for flag in flags if not flag.startswith(("--", "-S", "-G")))
        asked = any(flag.startswith(_PATCHES) for flag in flags) or any(
            set(flag) & set("puU") for flag in grouped
        )
        usual = name != "log" and not any(flag.startswith(_SUMMARIES) for flag in flags)
        if name not in ("diff", "log", "show") or not (asked or usual):
            return []
        blobs = [arg for arg in args if name == "show" and arg[:1] != "-" and re.match("[^:{]+:", arg)]
        args = [
            arg
            for arg in args
            if arg not in blobs and not (arg in flags and arg.startswith(_LAYOUTS + _SUMMARIES))
        ]
        if blobs and all(arg in flags for arg in args):
            return []  # `HEAD:a` names its file
        listing = ["--name-only", "-z", "--no-renames", "--no-relative"]
        if name != "diff":
            listing.append("--format=")
        ran, top = self._ran(folder, name, *listing, *args), _top(folder)
        # `--name-only` can be at odds with another flag. Other errors stop the command itself too.
        if ran is None or top is None or b"--name-only" in ran.stderr:
            return None
        return [top / os.fsdecode(path) for path in set(ran.stdout.split(b"\0")) if path]

    def _listed(self, top: Path, names: Sequence[str], *flags: str) -> list[str] | None:
        options = ("-c", "core.fsmonitor=false", "--literal-pathspecs")
        return self._run(top, *options, "ls-files", "-z", *flags, "--", *names)

    def _config(self, top: Path) -> list[tuple[str, str, str]] | None:
        """Each setting's scope, key and value, with the one that wins last."""
        if top not in self._configs:
            self._configs[top] = None
            if (fields := self._run(top, "config", "--list", "-z", "--show-scope")) is not None:
                pairs = zip(fields[::2], fields[1::2], strict=False)
                self._configs[top] = [(scope, *_key_and_value(entry)) for scope, entry in pairs]
        return self._configs[top]

    def _value(self, top: Path, wanted: str) -> str:
        return {key: value for _, key, value in self._config(top) or ()}.get(wanted, "")

    def _hook_folder(self, top: Path) -> Path:
        named = self._value(top, "core.hookspath")
        return top / self._expanded(named) if named else git_folders(top)[1] / "hooks"

    def _expanded(self, path: str) -> str:
        return self._settings.env.get("HOME", "") + path[1:] if path.startswith("~/") else path

    @cached_property
    def _program(self) -> str | None:
        return find_program("git", self._settings)

    def _run(self, folder: Path, *args: str) -> list[str] | None:
        """The fields that git prints with `-z`, or None if it fails."""
        ran = self._ran(folder, *args)
        return None if ran is None or ran.returncode else os.fsdecode(ran.stdout).split("\0")[:-1]

    def _ran(self, folder: Path, *args: str) -> subprocess.CompletedProcess[bytes] | None:
        env = {
            name: value
            for name, value in self._settings.env.items()
            if name in ("PATH", "HOME", "XDG_CONFIG_HOME") or name.startswith("GIT_")
        }
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            if self._program:
                argv = [self._program, *args]
                return subprocess.run(
                    argv, cwd=folder, env=env, input=b"", capture_output=True, timeout=_SECONDS, check=False
                )
        return None


def git_folders(top: Path) -> tuple[Path, Path]:
    """This working tree's git folder, and the one that it shares with other worktrees."""
    git = top / ".git"
    if git.is_file():  # a linked worktree or a submodule
        git = top / _text(git).removeprefix("gitdir:").strip()
    return git, git / _text(git / "commondir").strip()


def _top(folder: Path) -> Path | None:
    """The top of the working tree that this folder is in."""
    for place in (folder, *folder.parents):
        if is_repository(place):
            return place
        if os.path.lexists(place / "HEAD"):  # files that `write` can make would pass for a bare repository
            break
    return None


def _key_and_value(entry: str) -> tuple[str, str]:
    key, has_value, value = entry.partition("\n")
    return key, value if has_value else "true"


def _names_program(key: str, value: str) -> bool:
    if not _PROGRAM_KEYS.fullmatch(key) or (key.startswith("filter.") and _LFS_FILTER.fullmatch(value)):
        return False
    built_in = key == "core.fsmonitor" and value.lower() == "true"
    return value.lower() not in _OFF and not built_in


def _submodule_settings(top: Path) -> Iterator[Path]:
    """The settings of the submodules, which `status` and `diff` enter."""
    for folder, inner, names in os.walk(git_folders(top)[0] / "modules"):
        if "HEAD" in names:
            inner[:] = {"modules"}.intersection(inner)
            yield from (Path(folder, name) for name in names if name in ("config", "config.worktree"))


def _text(path: Path) -> str:
    """A small file's text, which is empty if it cannot be read."""
    try:
        return os.fsdecode(path.read_bytes()) if path.is_file() else ""
    except OSError:
        return ""
