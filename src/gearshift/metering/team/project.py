"""A name for a project that is the same on every clone, and says nothing about anyone's disk."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

UNNAMED = "unnamed"
_GIT_SECONDS = 5
_LOCAL_CLONES = 4
_URL = re.compile(r"(?!file:)[a-z][\w+.-]*://(?:.*@)?(?P<host>[^/:]+)(?::\d*)?/(?P<path>[^?#]*).*", re.I)
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/:]+):(?!//)(?P<path>.*)")


async def project_name(root: Path, env: Mapping[str, str]) -> str:
    """`GEARSHIFT_PROJECT`, or else the remote's host and path, or else the repository's first commit."""
    if name := env.get("GEARSHIFT_PROJECT", "").strip():
        return name
    folder = root
    for _clone in range(_LOCAL_CLONES):
        listing = await _git(folder, env, "config", "--local", "-z", "--get-regexp", r"^remote\..*\.url$")
        remotes = {key: url for key, _end, url in (entry.partition("\n") for entry in listing.split("\0"))}
        if not (url := remotes.get("remote.origin.url") or next(iter(remotes.values()))):
            break
        if parts := _URL.fullmatch(url) or _SCP.fullmatch(url):
            return f"{parts['host']}/{parts['path'].strip('/')}".lower().removesuffix(".git")
        folder /= url.removeprefix("file://")  # it was cloned from another folder, which may have a remote
    first = await _git(root, env, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    return f"commit {first[:12]}" if first else UNNAMED


async def _git(folder: Path, env: Mapping[str, str], *arguments: str) -> str:
    """What git prints, or nothing if it fails."""
    own_env = {"PATH": env.get("PATH", ""), "HOME": env.get("HOME", ""), "GIT_NO_LAZY_FETCH": "1"}
    try:
        process = await asyncio.create_subprocess_exec(
            *("git", "-C", str(folder), *arguments),
            env=own_env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
    except OSError:
        return ""
    try:
        async with asyncio.timeout(_GIT_SECONDS):
            return (await process.communicate())[0].decode(errors="replace")
    except TimeoutError:
        return ""
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
