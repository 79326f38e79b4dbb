"""The rules that hold for a session: those in the settings, and those that the user's answers add."""

import os
from functools import cached_property
from pathlib import Path

from gearshift.settings.schema import Settings
from gearshift.store.database import Store
from gearshift.store.grants import grant, grants
from gearshift.workspace.permissions.rules import RuleSet
from gearshift.workspace.permissions.steering import SteeringFiles
from gearshift.workspace.places import Boundary

FORBIDDEN = "A deny rule forbids {what}. Do not try another way."
PRIVATE = "{what} is in Gearshift's own store or credentials, which no tool may open."


class Rulebook:
    """The allow and deny rules of one session. A rule that cannot be read raises `SettingsError`."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.boundary = Boundary(settings)
        self.steering = SteeringFiles(settings)
        self.readable_folders: set[str] = set()
        self.deny = RuleSet(settings.permissions.deny, settings, deny=True)
        self._configured = RuleSet(settings.permissions.allow, settings, deny=False)
        self._store = store

    @cached_property
    def allow(self) -> RuleSet:
        """The allow rules, with those that the user has granted in this repository."""
        for rule in grants(self._store, self.settings.root):
            self._configured.add(rule, rooted=True)
        return self._configured

    def allow_reading(self, folder: Path) -> None:
        """Let this session read a folder, such as a skill's, as it reads the workspace."""
        self.readable_folders.add(os.path.realpath(folder))

    def add(self, rule: str, *, always: bool) -> None:
        """Allow a rule for the rest of the session or, with `always`, in this repository from now on."""
        self.allow.add(rule, rooted=True)
        if always:
            grant(self._store, self.settings.root, rule)
