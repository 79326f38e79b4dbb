"""What a reading git command may do: run something that the folder chose, or print files it does not name."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

# Settings with which `status`, `diff`, `log` or `show` start a program, and those that load more settings.
_PROGRAM_SETTINGS = ("fsmonitor", "external", "textconv", "command", "showsignature", "[filter", "[include")
_PATCHES = ("-p", "-u", "-U", "--patch", "--unified", "--word-diff", "--check")
_SUMMARIES = ("-s", "--no-patch", "--stat", "--numstat", "--shortstat", "--summary", "--name-", "--quiet")
_LAYOUTS = ("--oneline", "--pretty", "--format", "--graph", "--check")
_SECONDS = 2


def runs_no_programs(folder: Path) -> bool:
    """Whether the folder is in an ordinary repository whose own settings name no program for reading it."""
    for place in (folder, *folder.parents):
        if os.path.lexists(place / ".git"):
            try:
                text = "\n".join(map(_text, _settings_files(place))).lower()
                if any((hooks / "post-index-change").exists() for hooks in _hook_folders(place)):
                    return False  # `status` and `diff` refresh the index
            except (OSError, ValueError):
                return False
            names = [line.partition("=")[0].replace("sshcommand", "") for line in text.splitlines()]
            return not any(setting in name for name in names for setting in _PROGRAM_SETTINGS)
        if os.path.lexists(place / "HEAD"):  # files that `write` can make would pass for a bare repository
            return False
    return False


def git_folders(top: Path) -> list[Path]:
    """Where the repository at `top` keeps its settings and hooks, which need not be under `.git`."""
    try:
        # Husky's hooks, in a folder named `_`, run the scripts beside that folder.
        return [*_own_folders(top), *(p.parent if p.name == "_" else p for p in _hook_folders(top))]
    except (OSError, ValueError):
        return []


def patched_files(git: str, argv: Sequence[str], folder: Path, env: Mapping[str, str]) -> list[Path] | None:
    """The files whose lines a read-only `git diff`, `log` or `show` would print, as git itself lists them.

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
    import subprocess

    listing = ["--name-only", "-z", "--no-renames", "--no-relative"]
    if name != "diff":
        listing.append("--format=")
    own = {k: v for k, v in env.items() if k in ("PATH", "HOME", "XDG_CONFIG_HOME") or k.startswith("GIT_")}
    try:
        listed = subprocess.run(
            [git, name, *listing, *args],
            cwd=folder,
            env=own,
            input=b"",
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    if b"--name-only" in listed.stderr:  # at odds with another flag; other errors stop the command itself too
        return None
    top = next(place for place in (folder, *folder.parents) if os.path.lexists(place / ".git"))
    return [top / os.fsdecode(path) for path in set(listed.stdout.split(b"\0")) if path]


def _own_folders(top: Path) -> tuple[Path, Path]:
    """This working tree's git folder, and the one that it shares with other worktrees."""
    git = top / ".git"
    if git.is_file():  # a linked worktree or a submodule
        git = top / _text(git).removeprefix("gitdir:").strip()
    return git, git / _text(git / "commondir").strip() if (git / "commondir").is_file() else git


def _settings_files(top: Path) -> Iterator[Path]:
    """Those of the repository, of this worktree, and of the submodules, which `status` and `diff` enter."""
    own, shared = _own_folders(top)
    yield shared / "config"
    yield from filter(Path.exists, [own / "config.worktree"])
    for folder, inner, names in os.walk(own / "modules"):
        if "HEAD" in names:
            inner[:] = {"modules"}.intersection(inner)
            yield from (Path(folder, name) for name in names if name in ("config", "config.worktree"))


def _hook_folders(top: Path) -> list[Path]:
    shared = _own_folders(top)[1]
    named = re.findall(r'(?im)^\s*hookspath\s*=\s*"?([^"\n]*[^"\s])', _text(shared / "config"))
    return [shared / "hooks", *(top / name for name in named)]


def _text(path: Path) -> str:
    return path.read_text(errors="replace")
