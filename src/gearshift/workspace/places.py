"""Which paths are inside the workspace, which hold secrets, and which are Gearshift's own."""

import os
from functools import cached_property
from pathlib import Path

from gearshift.settings.schema import Settings
from gearshift.store import logins

_SECRET_NAMES = frozenset(
    {".env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", "credentials.json"}
)
_SECRET_STARTS = (".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_SECRET_ENDS = (".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore")
_PUBLIC_ENDS = (".example", ".sample", ".template", ".dist", ".pub")
_SECRET_FOLDERS = ("/.ssh/", "/.gnupg/", "/.aws/")
# What Gearshift keeps in its data folder that holds keys, conversations or copies of secret files.
_PRIVATE_DATA = ("gearshift.db", "history.jsonl", "snapshots")


def is_secret(path: str) -> bool:
    """Whether a file of this name usually holds credentials. Letter case is ignored, as macOS does."""
    path = path.lower()
    name = path.rpartition("/")[2]
    if name.endswith(_PUBLIC_ENDS):
        return False
    named = name in _SECRET_NAMES or name.startswith(_SECRET_STARTS) or name.endswith(_SECRET_ENDS)
    return named or any(folder in path for folder in _SECRET_FOLDERS)


def within(path: str, folder: str) -> bool:
    """Whether a normalised path is this folder or lies under it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def shown(path: Path, folder: Path) -> str:
    """A path as people and the model see it: relative when it is under the working folder."""
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


class Boundary:
    """Where the workspace ends. It is the repository around the working folder, or that folder alone."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def top(self) -> str:
        """Its top folder. A home folder that is kept in git does not count as a project's repository."""
        root = str(self._settings.root)
        return str(self._settings.folder) if within(self.home, root) else root

    def supplies(self, path: str) -> bool:
        """Whether a program or a settings file, as the environment names it, comes from the project."""
        if not path.startswith("/"):
            return True
        forms = (os.path.normpath(path), os.path.realpath(path))
        return any(within(form, self.top) for form in forms) and not within(self.home, self.top)

    def readable(self, real: str) -> bool:
        """Whether this resolved path is in the workspace, or belongs to one of the user's skills."""
        return (within(real, self.top) and not self.personal(real)) or within(real, self.user_skills)

    def personal(self, path: str) -> bool:
        """Whether this is among the home folder's hidden files, in a workspace that takes in that folder.

        The user's shell and all other programs keep their settings and logins there.
        """
        return within(self.home, self.top) and path.startswith(self.home.rstrip("/") + "/.")

    def is_own(self, real: str) -> bool:
        """Whether this resolved path is in the user's Gearshift folders."""
        paths = self._settings.paths
        folders = {os.path.realpath(p) for p in (paths.config, paths.data, paths.cache)}
        if within(real, self.top):  # a project that is kept inside one of them is still a project
            folders = {folder for folder in folders if folder == self.top or not within(self.top, folder)}
        folders.add(os.path.realpath(paths.config_file))
        return any(within(real.casefold(), folder.casefold()) for folder in folders)

    def is_private(self, real: str) -> bool:
        """Whether this resolved path is in Gearshift's store or credentials, which no tool may open."""
        path = real.casefold()
        # SQLite keeps its journal beside the store, in files named `gearshift.db-wal` and the like.
        return any(within(path, private) or path.startswith(f"{private}-") for private in self._private)

    @cached_property
    def private_paths(self) -> list[str]:
        """The files and folders that `is_private` covers, with their links resolved."""
        paths = self._settings.paths
        found = [logins.folder(paths), *(paths.data / name for name in _PRIVATE_DATA)]
        return [os.path.realpath(path) for path in found]

    @cached_property
    def _private(self) -> list[str]:
        return [path.casefold() for path in self.private_paths]

    @cached_property
    def home(self) -> str:
        """The user's home folder, with its links resolved."""
        return os.path.realpath(self._settings.env.get("HOME") or "/")

    @cached_property
    def user_skills(self) -> str:
        """The folder of the user's own skills."""
        return os.path.realpath(self._settings.paths.config / "skills")
