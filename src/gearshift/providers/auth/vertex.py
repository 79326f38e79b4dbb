"""Gemini and Claude on Vertex AI, with Google's application default credentials."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from datetime import UTC
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.providers import credentials
from gearshift.providers.auth.account import Account, TokenAccount
from gearshift.providers.table import BUILT_IN

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
CLAUDE_VERSION = "vertex-2023-10-16"
_USUAL_LIFETIME = 3600


class _GoogleResponse(Struct):
    """What google-auth expects back from the function that sends its requests."""

    status: int
    headers: dict[str, str]
    data: bytes


class VertexAccount(TokenAccount):
    """One project in one location. The addresses are those of the anthropic and google-genai SDKs."""

    _quota_project: str | None = None

    async def url(self, path: str) -> str:
        """A publisher's path, below the project and the location."""
        region = self.provider.region or "global"
        if not re.fullmatch(r"[a-z][a-z0-9-]*", region):
            message = _(
                "{region!r} is not a Vertex location. Set GOOGLE_CLOUD_LOCATION to one, or to global."
            )
            raise ProviderError(message.format(region=region), "invalid")
        project = quote(credentials.vertex_project(self.settings.env), safe=":", errors="replace")
        if not path.startswith("/publishers/"):
            path = "/publishers/google" + path.removeprefix("/v1beta")
        version = "" if re.search(r"/v1(beta1)?($|\?)", self.provider.base_url) else "/v1"
        path = f"{version}/projects/{project}/locations/{region}{path}"
        if self.provider.base_url != BUILT_IN["VERTEX"].base_url or region == "global":
            return self.provider.url(path)
        host = f"aiplatform.{region}.rep" if region in ("us", "eu") else f"{region}-aiplatform"
        return f"https://{host}.googleapis.com/v1{path}"

    def shape(self, path: str, body: Json) -> tuple[str, Json]:
        """Claude's model goes in the path, and the protocol's version in the body."""
        path, body = super().shape(path, body)
        if path.endswith("/messages"):
            model = quote(body.pop("model"), safe="@", errors="replace")
            method = "streamRawPredict" if body.get("stream") else "rawPredict"
            return f"/publishers/anthropic/models/{model}:{method}", body | {
                "anthropic_version": CLAUDE_VERSION
            }
        return path, body

    async def headers(self, usual_header: str) -> dict[str, str]:
        """The token, and the project that a user's own credentials name for their quota."""
        if self.provider.name != "VERTEX":  # a look-alike has only the key that its table names
            return await Account.headers(self, usual_header)
        headers = await super().headers(usual_header)
        return headers | ({"x-goog-user-project": self._quota_project} if self._quota_project else {})

    async def obtain(self) -> tuple[str, float]:
        """A token from google-auth, whose requests follow our own rules for proxies and certificates."""
        loop = asyncio.get_running_loop()

        def send(
            url: str,
            method: str = "GET",
            body: bytes | str | None = None,
            headers: Mapping[str, str] | None = None,
            **_options: object,
        ) -> _GoogleResponse:
            data = body.encode() if isinstance(body, str) else body
            return asyncio.run_coroutine_threadsafe(
                self._send(method, url, headers or {}, data), loop
            ).result()

        return await in_daemon_thread(lambda: self._refresh(send))

    async def _send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> _GoogleResponse:
        async with self.transport.open(method, url, headers, body) as answer:
            kept = {name: answer.header(name) for name in ("content-type", "metadata-flavor")}
            return _GoogleResponse(answer.status, kept, await answer.read())

    def _refresh(self, send: Callable[..., _GoogleResponse]) -> tuple[str, float]:
        from google.auth.exceptions import GoogleAuthError

        try:
            identity = self._identity()
            identity.refresh(send)
        except (GoogleAuthError, OSError, ValueError, AttributeError) as error:
            message = _(
                "Google's credentials cannot be used. Run `gcloud auth application-default login`. {cause}"
            )
            transient = getattr(error, "retryable", False)
            cause = error.args[0] if isinstance(error, GoogleAuthError) and error.args else error
            raise ProviderError(message.format(cause=cause), "transient" if transient else "auth") from None
        self._quota_project = identity.quota_project_id
        if identity.expiry is None:
            return identity.token, time.time() + _USUAL_LIFETIME
        return identity.token, identity.expiry.replace(tzinfo=UTC).timestamp()

    def _identity(self) -> Any:
        """The credentials in the user's file, or the machine's when GCE_METADATA_HOST asks for them."""
        from google.auth import compute_engine, load_credentials_from_file
        from google.auth.credentials import with_scopes_if_required

        env = self.settings.env
        if file := credentials.google_credentials_file(env):
            identity, _project = load_credentials_from_file(str(file))  # type: ignore[no-untyped-call]
            return with_scopes_if_required(identity, [SCOPE])  # type: ignore[no-untyped-call]
        if env.get("GCE_METADATA_HOST"):
            return compute_engine.Credentials(scopes=[SCOPE])  # type: ignore[no-untyped-call]
        raise ProviderError(_("No Google credentials were found."), "auth")
