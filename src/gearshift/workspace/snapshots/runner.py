"""Runs git so that it starts none of the user's programs, and reaches no network."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gearshift.errors import StoreError
from gearshift.i18n import _

_HARMLESS = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "safe.bareRepository": "explicit"}
_LONGEST_SECONDS = 300
_USER_VARIABLES = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")


class SnapshotError(StoreError):
    """A snapshot could not be taken or read."""


class GitError(SnapshotError):
    """Git ran, and failed."""


class GitRunner:
    """Git, in one folder and with one environment. Each program that it starts inherits `held` files."""

    def __init__(
        self, program: str | None, folder: bytes, env: Mapping[str, str], held: Sequence[int] = ()
    ) -> None:
        self._program, self._folder, self._held = program, folder, held
        self._env = {**env, "LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": ""}

    @classmethod
    def of_user(
        cls, program: str | None, folder: bytes, env: Mapping[str, str], settings: Mapping[str, str] = {}
    ) -> "GitRunner":
        """Git in one of the user's repositories, with some of its settings overruled. Only read with it."""
        own = {name: env[name] for name in _USER_VARIABLES if name in env}
        overruled = {**_HARMLESS, **settings}
        for number, (key, value) in enumerate(overruled.items()):
            own |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return cls(program, folder, own | {"GIT_CONFIG_COUNT": str(len(overruled))})

    def start(self, *args: str | bytes | Path) -> "subprocess.Popen[bytes]":
        """Start a git command, with pipes for its input and output."""
        if not self._program:
            raise SnapshotError(_("git is not on the PATH"))
        try:
            return subprocess.Popen(
                (self._program, *args),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self._folder,
                env=self._env,
                pass_fds=self._held,
                start_new_session=True,  # so that Ctrl-C does not stop it halfway
                umask=0o077,
            )
        except OSError as error:
            raise SnapshotError(f"git: {error.strerror}") from None

    def run(
        self, *args: str | bytes | Path, names: Iterable[bytes] = (), fine: Sequence[int] = (0,)
    ) -> bytes:
        """What a git command prints. It reads `names`, each ended by a zero byte."""
        return output_of(self.start(*args), b"".join(name + b"\0" for name in names), fine)


def output_of(process: "subprocess.Popen[bytes]", given: bytes = b"", fine: Sequence[int] = (0,)) -> bytes:
    """Wait for a git command, and raise unless its exit status is `fine`."""
    with process:
        try:
            output, errors = process.communicate(given, _LONGEST_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            raise SnapshotError(_("git did not finish in five minutes")) from None
    if process.returncode not in fine:
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise GitError(f"git: {last_line or process.returncode}")
    return output


def fields(output: bytes) -> list[bytes]:
    """The parts of what a git command prints with `-z`."""
    return output.split(b"\0")[:-1]
