"""Rules that the user allowed with an answer of "always". They hold for one repository."""

from pathlib import Path

from gearshift.store.database import Store
from gearshift.store.sessions import folder_name


def grants(store: Store, root: Path) -> list[str]:
    """The rules granted in this repository."""
    return [rule for (rule,) in store.execute("SELECT rule FROM grants WHERE root = ?", (folder_name(root),))]


def grant(store: Store, root: Path, rule: str) -> None:
    """Allow a rule in this repository from now on."""
    store.write("INSERT OR IGNORE INTO grants VALUES (?, ?)", (folder_name(root), rule))


def revoke_grants(store: Store, root: Path) -> None:
    """Take back every rule granted in this repository."""
    store.execute("DELETE FROM grants WHERE root = ?", (folder_name(root),))
