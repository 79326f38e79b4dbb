"""The keys and tokens that `gearshift login` keeps: one private file for each provider or MCP server."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import msgspec

from gearshift.errors import SettingsError, StoreError
from gearshift.i18n import _
from gearshift.settings.schema import Paths
from gearshift.text import read_text, write_whole

_LOCK_POLL_SECONDS = 0.02
_SERVER_PREFIX = "mcp."


class Login(msgspec.Struct, frozen=True, omit_defaults=True):
    """A stored credential. It is only ever sent to the host of `base_url`, the address it was given for.

    `key` is an API key, or the access token of a sign-in, and `headers` go with it. The other fields belong
    to a sign-in, and one that the provider has ended keeps them without its tokens. `record` is an MCP
    server's sign-in, as the MCP SDK writes it.
    """

    base_url: str
    key: str = ""
    headers: dict[str, str] = {}
    refresh_token: str = ""
    expires_at: float = 0.0
    issuer: str = ""
    client_id: str = ""
    subject: str = ""
    record: str = ""

    def secrets(self, name: str) -> dict[str, str]:
        """What must never be shown, labelled with the `name` that the credential is stored under."""
        return {f"{name} login": self.key, f"{name} refresh token": self.refresh_token}

    def __repr__(self) -> str:
        return "Login(...)"


def folder(paths: Paths) -> Path:
    """Where the credentials are kept. No tool or command may read anything in it."""
    return paths.data / "credentials"


def file(paths: Paths, provider: str) -> Path:
    """The file that holds a provider's credential."""
    return folder(paths) / f"{provider}.json"


def server_name(url: str) -> str:
    """What an MCP server's sign-in is stored under. It follows the address, not the server's name."""
    from hashlib import sha256

    return _SERVER_PREFIX + sha256(url.encode(errors="replace")).hexdigest()[:16]


def stored_names(paths: Paths, *, servers: bool = False) -> list[str]:
    """The providers, or else the MCP `servers`, that have a file, whether or not it can be read."""
    try:
        names = sorted(path.stem for path in folder(paths).iterdir() if path.suffix == ".json")
    except OSError:
        return []
    return [name for name in names if name.startswith(_SERVER_PREFIX) == servers]


def read(paths: Paths, provider: str) -> Login | None:
    """A provider's credential. A damaged file counts as none, so that `login` can still replace it."""
    try:
        return msgspec.json.decode(read_text(file(paths, provider)), type=Login)
    except (SettingsError, msgspec.DecodeError):
        return None


def read_all(paths: Paths, *, servers: bool = False) -> dict[str, Login]:
    """Every readable credential of a provider, or else of the MCP `servers`, by its name."""
    return {name: login for name in stored_names(paths, servers=servers) if (login := read(paths, name))}


def save(paths: Paths, provider: str, login: Login) -> None:
    """Keep a credential in a file that only this user can read."""
    with _writing(paths):
        write_whole(file(paths, provider), msgspec.json.encode(login))


def remove(paths: Paths, provider: str) -> None:
    """Delete a credential, and any draft of it that a killed process left behind."""
    path = file(paths, provider)
    with _writing(paths):
        for stored in (path, *path.parent.glob(f".{path.name}.*")):
            stored.unlink(missing_ok=True)


def host_id(paths: Paths) -> str:
    """A random name for this installation, which OpenAI wants to be the same at every sign-in."""
    from uuid import uuid4

    path = folder(paths) / "host-id"
    with _writing(paths):
        if not path.exists():
            write_whole(path, uuid4().urn.encode())
    return read_text(path).strip()


@asynccontextmanager
async def locked(paths: Paths, provider: str) -> AsyncIterator[None]:
    """Keep other processes from changing a credential. Waiting for one leaves the event loop free."""
    with _writing(paths):
        descriptor = os.open(folder(paths) / f"{provider}.lock", os.O_CREAT | os.O_RDWR, 0o600)
    try:
        while not _try_lock(paths, descriptor):
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


def _try_lock(paths: Paths, descriptor: int) -> bool:
    with _writing(paths):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@contextmanager
def _writing(paths: Paths) -> Iterator[None]:
    """Make the folder, and explain a failure to write in it."""
    try:
        paths.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder(paths).mkdir(mode=0o700, exist_ok=True)
        yield
    except OSError as error:
        message = _("Cannot write to {path}: {cause}.")
        raise StoreError(message.format(path=folder(paths), cause=error.strerror)) from None
