"""What `gearshift tune` keeps, so that a second run pays only for what is new."""

import time
from decimal import Decimal
from pathlib import Path

from msgspec import Struct

from gearshift.store.database import Store
from gearshift.store.sessions import folder_name


class Trial(Struct, frozen=True):
    """One gear's finished attempt at one task. `ending` says why the agent stopped, such as `turns`."""

    solved: bool
    cost_usd: Decimal
    seconds: float
    ending: str = "done"


class TuneRecords:
    """One repository's finished trials, checked commits and model-written briefs."""

    def __init__(self, store: Store, root: Path) -> None:
        self._store = store
        self._root = folder_name(root)

    def trials(self, candidate: str) -> dict[str, Trial]:
        """A candidate's trials, by their tasks' fingerprints."""
        sql = "SELECT task, solved, cost, seconds, ending FROM trials WHERE root = ? AND candidate = ?"
        return {
            task: Trial(bool(solved), Decimal(cost), seconds, ending)
            for task, solved, cost, seconds, ending in self._store.execute(sql, (self._root, candidate))
        }

    def keep_trial(self, task: str, candidate: str, trial: Trial) -> None:
        """Store a finished trial."""
        result = (trial.solved, str(trial.cost_usd), trial.seconds, trial.ending)
        row = (self._root, task, candidate, time.time(), *result)
        self._store.write("REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def is_flaky(self, fingerprint: str) -> bool | None:
        """Whether a commit's check was flaky, or None if that is not known."""
        sql = "SELECT flaky FROM checked_commits WHERE root = ? AND fingerprint = ?"
        rows = self._store.execute(sql, (self._root, fingerprint))
        return bool(rows[0][0]) if rows else None

    def keep_checked(self, fingerprint: str, *, flaky: bool) -> None:
        """Store that a commit makes a task, or would if its check were not flaky."""
        self._store.write("REPLACE INTO checked_commits VALUES (?, ?, ?)", (self._root, fingerprint, flaky))

    def brief(self, commit: str) -> str | None:
        """The brief that a model wrote for a commit. It is empty if what it wrote could not be used."""
        rows = self._store.execute(
            "SELECT text FROM briefs WHERE root = ? AND hash = ?", (self._root, commit)
        )
        return rows[0][0] if rows else None

    def keep_brief(self, commit: str, text: str) -> None:
        """Store what a model wrote for a commit."""
        self._store.write("REPLACE INTO briefs VALUES (?, ?, ?)", (self._root, commit, text))

    async def forget(self) -> None:
        """Delete all of it."""
        for table in ("trials", "checked_commits", "briefs"):
            self._store.write(f"DELETE FROM {table} WHERE root = ?", (self._root,))
        await self._store.flush()
