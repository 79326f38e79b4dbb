"""The AWS credential chain and SigV4, through botocore. Its calls may block, so they run in a thread."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.providers.credentials import AWS_KEYS

_FILES = {
    "config_file": ("AWS_CONFIG_FILE", "config"),
    "credentials_file": ("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
}
_CHAIN_VARIABLES = (
    "AWS_PROFILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)


class Aws:
    """One AWS identity. botocore is loaded only when there is a sign of one."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        folder = Path(env.get("HOME") or "/nonexistent", ".aws")
        self._files = {
            key: Path(env.get(variable) or folder / name) for key, (variable, name) in _FILES.items()
        }
        self._metadata = env.get("AWS_EC2_METADATA_DISABLED", "").lower() == "false"
        self._credentials: Any = None
        self.secrets: list[str] = []

    def source(self) -> str | None:
        """Which link of the chain has credentials, if one does."""
        hinted = any(self._env.get(name) for name in _CHAIN_VARIABLES) or self._metadata
        if not (hinted or any(path.is_file() for path in self._files.values())):
            return None
        try:
            return f"AWS {self._load().method}"
        except ProviderError:
            return None

    def sign(self, method: str, url: str, body: bytes | None, region: str) -> dict[str, str]:
        """The headers that sign a request to Bedrock."""
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            frozen = self._load().get_frozen_credentials()
        except (BotoCoreError, ClientError, RuntimeError, OSError) as error:
            raise _unusable(error) from None
        self.secrets = [secret for secret in frozen if secret]
        request = AWSRequest(method, url, data=body or b"")
        SigV4Auth(frozen, "bedrock", region).add_auth(request)
        return {name.lower(): value for name, value in request.headers.items()}

    def _session(self) -> Any:
        from botocore.session import Session

        session = Session(profile=self._env.get("AWS_PROFILE") or None)
        for key, path in self._files.items():
            session.set_config_variable(key, str(path))
        return session

    def _load(self) -> Any:
        from botocore.credentials import Credentials
        from botocore.exceptions import BotoCoreError, ClientError

        env = self._env
        if self._credentials is None and env.get("AWS_ACCESS_KEY_ID") and env.get("AWS_SECRET_ACCESS_KEY"):
            keys = (env.get(name, "").strip() or None for name in AWS_KEYS)
            self._credentials = Credentials(*keys)
        if self._credentials is None:
            try:
                chain = self._session().get_component("credential_provider")
                chain.remove("env")
                if not self._metadata:
                    chain.remove("iam-role")  # off an EC2 machine, asking for it takes seconds
                self._credentials = chain.load_credentials()
            except (BotoCoreError, ClientError, ValueError, OSError) as error:
                raise _unusable(error) from None
        if self._credentials is None:
            raise ProviderError(_("No AWS credentials were found."), "auth")
        return self._credentials


def _unusable(error: Exception) -> ProviderError:
    return ProviderError(_("The AWS credentials cannot be used: {cause}").format(cause=error), "auth")
