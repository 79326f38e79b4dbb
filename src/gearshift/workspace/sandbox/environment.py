"""Keeps the secrets that the user has exported away from commands that run with no question."""

import os
import re
from collections.abc import Collection

from gearshift.providers.credentials import CREDENTIAL_ENDS

_SECRET_NAME = (
    r"(^|_)(secrets?|token|passw(or)?d|passphrase|credentials?|(api|access|private)_?keys?|webhook)(_|$)"
    r"|_(pass|pwd|dsn|jwt|keys|connection_?string)$"
)
# A URL with a password, or with a token in the user's place, and a database's connection string.
_SECRET_VALUE = (
    r"(?i)://[^/\s:@]*:(?!\d+/)[^\s@]+@|https?://[^/\s@]+@|\b(password|pwd|token)=[^\s;&]|PRIVATE KEY-----"
)


def without_secrets(env: dict[bytes, bytes], passed: Collection[str]) -> dict[bytes, bytes]:
    """An environment without the variables that look like credentials, except those that are `passed`."""
    kept = {
        name: value
        for name, value in env.items()
        if os.fsdecode(name) in passed or not _is_credential(os.fsdecode(name).lower(), os.fsdecode(value))
    }
    if any(name.startswith(b"GIT_CONFIG_") for name in env.keys() - kept.keys()):
        kept.pop(b"GIT_CONFIG_COUNT", None)  # git refuses to run if one of the counted settings is missing
    return kept


def _is_credential(name: str, value: str) -> bool:
    if value.lower() in ("", "0", "1", "true", "false") or (value.startswith("/") and os.path.lexists(value)):
        return False
    return name.endswith(CREDENTIAL_ENDS) or bool(
        re.search(_SECRET_NAME, name) or re.search(_SECRET_VALUE, value)
    )
