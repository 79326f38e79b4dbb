"""Keeps credentials out of what the model sees and what is stored."""

_SHORTEST_SECRET = 8


class Masker:
    """Replaces each key by a placeholder that names its variable."""

    def __init__(self, secrets: dict[str, str]) -> None:
        self._masks: list[tuple[str, str]] = []
        self.learn(secrets)

    def learn(self, secrets: dict[str, str]) -> None:
        """Mask these too from now on. A token that has been replaced may still be valid, and stays masked."""
        masks = {value.strip(): f"[masked {name}]" for name, value in reversed(secrets.items())}
        masks |= dict(self._masks)
        keys = sorted((key for key in masks if len(key) >= _SHORTEST_SECRET), key=len, reverse=True)
        self._masks = [(key, masks[key]) for key in keys]
        self._encoded = [(key.encode(errors="surrogateescape"), mask.encode()) for key, mask in self._masks]
        self.longest = max((len(key) for key, _ in self._encoded), default=0)

    def text(self, text: str) -> str:
        """The text with no key in it."""
        for key, mask in self._masks:
            text = text.replace(key, mask)
        return text

    def data(self, data: bytes) -> bytes:
        """The bytes with no key in them."""
        for key, mask in self._encoded:
            data = data.replace(key, mask)
        return data

    def added(self, before: str, after: str) -> str | None:
        """A placeholder that this change would save as if it were the key, if there is one."""
        return next((mask for _, mask in self._masks if after.count(mask) > before.count(mask)), None)
