"""Folder trust.

A project's settings are trusted by their content, and until then may only tighten. The folder itself is
trusted by its path, and until then the user's MCP servers start outside it.
"""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.settings.schema import PAUSE_USD, BudgetSettings, Config, Paths, Settings


def is_trusted(paths: Paths, file: Path, text: str) -> bool:
    """Whether the user has trusted this file with exactly this content."""
    return _mark(paths, file, text).exists()


def set_trust(paths: Paths, file: Path, text: str | None) -> None:
    """Trust the file with this content and no other; None takes the trust back."""
    mark = _mark(paths, file, text or "")
    try:
        for old in mark.parent.glob(mark.stem + ".*"):
            old.unlink()
        if text is not None:
            paths.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            mark.parent.mkdir(mode=0o700, exist_ok=True)
            mark.touch(mode=0o600)
    except OSError as error:
        message = _("Cannot write to {path}: {cause}.").format(path=mark.parent, cause=error.strerror)
        raise SettingsError(message) from None


def trusted_folder(settings: Settings) -> Path:
    """The folder that trust is given to: the repository, unless that takes in the user's home folder."""
    home = Path(settings.env.get("HOME") or "/").resolve()
    return settings.folder if home.is_relative_to(settings.root) else settings.root


def is_folder_trusted(settings: Settings) -> bool:
    """Whether the user has trusted the code in this folder."""
    return is_trusted(settings.paths, trusted_folder(settings), "")


def set_folder_trust(settings: Settings, *, trusted: bool) -> None:
    """Trust the code in this folder, or take that back."""
    set_trust(settings.paths, trusted_folder(settings), "" if trusted else None)


def tightening(layer: Json, current: Config) -> tuple[Json, list[str]]:
    """The part of an untrusted layer that only tightens the current settings, and the keys left out."""
    asked = msgspec.convert(layer, Config)
    kept: Json = {}
    ignored: list[str] = []
    for key, value in layer.items():
        if key in ("routing", "budget", "permissions", "sandbox"):
            for name, inner in value.items():
                new, old = (getattr(getattr(config, key), name) for config in (asked, current))
                # Any cap takes the place of the pause, so a high one loosens.
                lifts = key == "budget" and current.budget == BudgetSettings() and (new or 0) > PAUSE_USD
                if _tightens(f"{key}.{name}", new, old) and not lifts:
                    kept.setdefault(key, {})[name] = inner
                elif new != old:
                    ignored.append(f"{key}.{name}")
        elif _tightens(key, getattr(asked, key), getattr(current, key)):
            kept[key] = value
        elif getattr(asked, key) != getattr(current, key):
            ignored.append(key)
    return kept, ignored


def _tightens(key: str, new: Any, old: Any) -> bool:
    match key:
        case "language" | "permissions.deny":
            return True
        case "retries" | "max_turns" | "budget.task_usd" | "budget.session_usd" | "budget.day_usd":
            return old is None or bool(new <= old)
        case "routing.model_tool" | "routing.keep_alive" | "sandbox.network":
            return not new
        case "routing.policy":
            return bool(new == "manual")
        case "sandbox.mode":
            return bool(new == "required")
        case "sandbox.writable":
            return set(new) <= set(old)
        case "routing.refusal_fallback":
            return bool(new.lower() == "off")
        case "routing.outage_fallback":
            return not new
        case "routing.allow":
            return all(any(_covers(wide.lower(), glob.lower()) for wide in old) for glob in new)
    return False


def _covers(wide: str, glob: str) -> bool:
    """Whether everything that `glob` matches is sure to match `wide`."""
    return wide in (glob, "*") or (not set("?[") & set(wide + glob) and fnmatchcase(glob, wide))


def _mark(paths: Paths, file: Path, text: str) -> Path:
    from hashlib import sha256

    name, content = (sha256(data).hexdigest() for data in (bytes(file), text.encode()))
    return paths.data / "trusted" / f"{name}.{content}"
