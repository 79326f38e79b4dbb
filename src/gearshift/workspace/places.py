"""Which paths are inside the workspace, which hold secrets, and which steer the agent itself."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gearshift.settings.load import folders_between
from gearshift.settings.schema import Settings

_SECRET_NAMES = frozenset(
    {".env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", "credentials.json"}
)
_SECRET_STARTS = (".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_SECRET_ENDS = (".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore")
_PUBLIC_ENDS = (".example", ".sample", ".template", ".dist", ".pub")
_SECRET_FOLDERS = ("/.ssh/", "/.gnupg/", "/.aws/")
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
SKILL_FOLDERS = (".agents/skills", ".claude/skills", ".agent/skills")
_STEERING = (".git", ".gearshift", *SKILL_FOLDERS, *_INSTRUCTIONS)
# Settings that the commands which run unasked will load.
_HOME_SETTINGS = (".gitconfig", ".config/git/config")
_SETTINGS_VARIABLES = ("GIT_CONFIG_GLOBAL", "BASH_ENV")


def is_secret(path: str) -> bool:
    """Whether a file of this name usually holds credentials. Letter case is ignored, as macOS does."""
    path = path.lower()
    name = path.rpartition("/")[2]
    if name.endswith(_PUBLIC_ENDS):
        return False
    named = name in _SECRET_NAMES or name.startswith(_SECRET_STARTS) or name.endswith(_SECRET_ENDS)
    return named or any(folder in path for folder in _SECRET_FOLDERS)


def spellings(*stems: str) -> list[str]:
    """The names of these Markdown files, in each letter case that people use."""
    cases = (str.upper, str.lower, str.title)
    return [f"{case(stem)}.{end}" for stem in stems for case in cases for end in ("md", "MD")]


def within(path: str, folder: str) -> bool:
    """Whether a normalised path is this folder or lies under it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def shown(path: Path, folder: Path) -> str:
    """A path as people and the model see it: relative when it is under the working folder."""
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


class Places:
    """The workspace: the repository around the working folder, or that folder alone."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def top(self) -> str:
        """Its top folder. A home folder that is kept in git does not count as a project's repository."""
        root = str(self._settings.root)
        return str(self._settings.folder) if within(self._home, root) else root

    def supplies(self, path: str) -> bool:
        """Whether a program or a settings file, as the environment names it, comes from the project."""
        if not path.startswith("/"):
            return True
        forms = (os.path.normpath(path), os.path.realpath(path))
        return any(within(form, self.top) for form in forms) and not within(self._home, self.top)

    def readable(self, real: str) -> bool:
        """Whether this resolved path is in the workspace, or belongs to one of the user's skills."""
        return (within(real, self.top) and not self.personal(real)) or within(real, self._user_skills)

    def personal(self, path: str) -> bool:
        """Whether this is among the home folder's hidden files, in a workspace that takes in that folder.

        The user's shell and all other programs keep their settings and logins there.
        """
        return within(self._home, self.top) and path.startswith(self._home.rstrip("/") + "/.")

    def steers(self, path: str) -> bool:
        """Whether a change here alters what git or the agent will do next time."""
        inner = path.removeprefix(self.top).casefold() + "/"
        if any(f"/{name.casefold()}/" in inner for name in _STEERING):
            return True
        return self.personal(path) or any(within(path.casefold(), target) for target in self._steering_links)

    def is_own(self, real: str) -> bool:
        """Whether this resolved path is in the user's Gearshift folders."""
        paths = self._settings.paths
        folders = {os.path.realpath(p) for p in (paths.config, paths.data, paths.cache)}
        if within(real, self.top):  # a project that is kept inside one of them is still a project
            folders = {folder for folder in folders if folder == self.top or not within(self.top, folder)}
        folders.add(os.path.realpath(paths.config_file))
        return any(within(real.casefold(), folder.casefold()) for folder in folders)

    @cached_property
    def _home(self) -> str:
        return os.path.realpath(self._settings.env.get("HOME") or "/")

    @cached_property
    def _user_skills(self) -> str:
        return os.path.realpath(self._settings.paths.config / "skills")

    @cached_property
    def _steering_links(self) -> list[str]:
        """What steers under another name: the targets of links, and files that a setting points to."""
        from gearshift.workspace.git import git_folders

        settings = self._settings
        folders = folders_between(settings.root, settings.folder)
        stems = [name.removesuffix(".md") for name in _INSTRUCTIONS]
        paths = [folder / name for folder in folders for name in (*_STEERING, *spellings(*stems))]
        for home in (
            *(folder / name for folder in folders for name in SKILL_FOLDERS),
            Path(self._user_skills),
        ):
            with suppress(OSError):
                for skill in home.iterdir():
                    paths += [skill, *filter(Path.is_symlink, map(skill.joinpath, spellings("SKILL")))]
        paths += [*git_folders(settings.root), *(Path(self._home, name) for name in _HOME_SETTINGS)]
        paths += [settings.folder / file for name in _SETTINGS_VARIABLES if (file := settings.env.get(name))]
        paths += filter(None, [settings.named_file])
        targets = {os.path.realpath(path) for path in paths}
        # A project that is itself a skill, or lies within one of these, is there to be worked on.
        return [target.casefold() for target in targets if not within(self.top, target)]
