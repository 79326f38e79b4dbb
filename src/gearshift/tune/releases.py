"""Finds a release of the project among its own dependencies, as when one of its tools depends on it."""

import glob
import json
import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from gearshift.errors import SettingsError
from gearshift.text import read_text

# Where npm, pnpm and pip put a package, inside a folder of dependencies.
_PLACES = ("", "*/node_modules/", "@*/*/node_modules/", ".pnpm/*/node_modules/", "lib/python*/site-packages/")


def installed_release(root: Path, dependencies: Iterable[str]) -> Path | None:
    """The folder of such a release, relative to the root. A link back to the checkout is not one."""
    javascript = _name(root / "package.json", json.loads)
    python = _name(root / "pyproject.toml", lambda text: tomllib.loads(text)["project"])
    names = [glob.escape(name) for name in (javascript, re.sub(r"[-.]", "_", python.lower())) if name]
    patterns = [place + name for place in _PLACES for name in names]
    found = (path for folder in dependencies for each in patterns for path in (root / folder).glob(each))
    return next((path.relative_to(root) for path in found if path.is_dir() and not path.is_symlink()), None)


def _name(manifest: Path, read: Callable[[str], Any]) -> str:
    with suppress(SettingsError, ValueError, KeyError, TypeError):
        return str(read(read_text(manifest))["name"])
    return ""
