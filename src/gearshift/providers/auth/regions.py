"""Which of Bedrock's inference profiles suit the user's AWS region."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gearshift.providers.table import Provider

# By the start of a region's name. Someone who chose such a region expects their data to stay near it.
_PROFILES = (
    ("eu-", ("eu",)),
    ("us-gov-", ("us-gov",)),
    ("ap-northeast-1", ("jp", "apac")),
    ("ap-northeast-3", ("jp", "apac")),
    ("ap-southeast-2", ("au", "apac")),
    ("ap-southeast-4", ("au", "apac")),
    ("ap-", ("apac",)),
)


def inference_profiles(provider: Provider, env: Mapping[str, str]) -> tuple[str, ...]:
    """The prefixes of model ids to prefer, best first. `global` is the cheapest, and may serve anywhere."""
    region = aws_region(provider, env) or ""
    return next((prefixes for start, prefixes in _PROFILES if region.startswith(start)), ("global",))


def aws_region(provider: Provider, env: Mapping[str, str]) -> str | None:
    """The region that the base URL names, else the environment's, else the AWS profile's."""
    if in_url := re.search(r"\.([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\.", provider.base_url):
        return in_url[1]
    region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or _profile_region(env)
    return region.strip() if region else None


def _profile_region(env: Mapping[str, str]) -> str | None:
    """Read without botocore, which is slow to load and is not needed with a bearer token."""
    import configparser

    file = env.get("AWS_CONFIG_FILE") or Path(env.get("HOME") or "/nonexistent", ".aws", "config")
    profile = env.get("AWS_PROFILE") or "default"
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):  # botocore reports a broken file when it signs
        parser.read(file, encoding="utf-8-sig")
    sections = (f"profile {profile}", f'profile "{profile}"', profile)
    return next(filter(None, (parser.get(name, "region", fallback=None) for name in sections)), None)
