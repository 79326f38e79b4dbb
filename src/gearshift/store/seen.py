"""What each file held when an agent last read or wrote it, so that no edit is based on stale text."""

from pathlib import Path

from gearshift.store.database import Store


class SeenFiles:
    """The digests of the files that one agent has seen, by resolved path. These last as long as it does."""

    def __init__(self) -> None:
        self._digests: dict[Path, str] = {}

    def saw(self, path: Path, digest: str) -> None:
        """Note what a file held."""
        self._digests[path] = digest

    def last(self, path: Path) -> str | None:
        """The digest last noted for a file."""
        return self._digests.get(path)


class StoredSeenFiles(SeenFiles):
    """The same for a session's lead, which is resumed by later processes."""

    def __init__(self, store: Store, session: str) -> None:
        super().__init__()
        self._store = store
        self._session = session

    def saw(self, path: Path, digest: str) -> None:
        if super().last(path) != digest:
            self._store.write("REPLACE INTO seen VALUES (?, ?, ?)", (self._session, bytes(path), digest))
        super().saw(path, digest)

    def last(self, path: Path) -> str | None:
        if digest := super().last(path):
            return digest
        sql = "SELECT digest FROM seen WHERE session = ? AND path = ?"
        rows = self._store.execute(sql, (self._session, bytes(path)))
        return rows[0][0] if rows else None
