"""Short names for folders, which stay different where two folders are called the same."""

from collections import Counter
from collections.abc import Iterable


class ProjectNames:
    """Names each folder by the shortest end of its path that no other known folder shares.

    `/work/shop/backend` is `backend` by itself, and `shop/backend` beside `/work/blog/backend`.
    """

    def __init__(self, folders: Iterable[str]) -> None:
        self._folders = set(folders)
        self._uses = Counter(ending for folder in self._folders for ending in _endings(folder))

    def of(self, folder: str) -> str:
        """The name of a folder, known or not."""
        own_uses = int(folder in self._folders)
        return next((end for end in _endings(folder) if end and self._uses[end] == own_uses), folder)


def _endings(folder: str) -> list[str]:
    """The ends of a path, shortest first."""
    parts = folder.split("/")
    return ["/".join(parts[start:]) for start in reversed(range(len(parts)))]
