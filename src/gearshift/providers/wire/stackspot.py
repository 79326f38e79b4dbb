"""StackSpot AI agents: one prompt in and one message out, behind OAuth client credentials."""

import asyncio
import time
from urllib.parse import quote, urlencode

from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.messages import Json, Reply, Usage
from gearshift.providers import credentials
from gearshift.providers.codec import loads, reading, tokens
from gearshift.providers.decoder import Decoder
from gearshift.providers.table import Provider
from gearshift.providers.text_tools import transcript
from gearshift.providers.transport import Transport, is_header, is_url
from gearshift.providers.wire.base import HttpAdapter, Job, check, failure
from gearshift.settings.schema import Settings

AUTH_URL = "https://idm.stackspot.com"
RENEW_EARLY_SECONDS = 60


class StackSpotDecoder(Decoder):
    """Reads the one message of a reply."""

    def feed(self, event: Json) -> None:
        """Take the reply."""
        if event.get("error") or "message" not in event:
            raise failure(event)
        self.add(self.latest("text"), event["message"])
        if counts := event.get("tokens"):
            prompt = tokens(counts.get("user")) + tokens(counts.get("enrichment"))
            self.stream.usage = Usage(prompt, output=tokens(counts.get("output")))
        reason = event.get("stop_reason")
        self.stop = (
            "length"
            if reason in ("length", "max_tokens")
            else "refusal"
            if reason == "content_filter"
            else "end"
        )


class StackSpot(HttpAdapter):
    """The agent that STACKSPOT_AGENT_ID names. Its model and output limit are set in StackSpot's portal."""

    protocol = "stackspot"
    decoder = StackSpotDecoder

    def __init__(self, provider: Provider, settings: Settings, transport: Transport) -> None:
        super().__init__(provider, settings, transport)
        self._token = ""
        self._renew_at = 0.0
        self._renewing = asyncio.Lock()

    def render(self, job: Job) -> tuple[str, Json]:
        """The path and the body of a request."""
        body = {
            "streaming": False,
            "user_prompt": transcript(job),
            "stackspot_knowledge": False,
            "return_ks_in_response": False,
        }
        prefix = "" if self.provider.base_url.endswith("/v1") else "/v1"
        return f"{prefix}/agent/{self._segment('STACKSPOT_AGENT_ID')}/chat", body

    async def send(self, job: Job) -> Reply:
        """Make one attempt. A token that is turned down, perhaps because it was revoked, is renewed once."""
        try:
            return await super().send(job)
        except ProviderError as error:
            if error.status not in (401, 403) or not self._renew_at:
                raise
        self._renew_at = 0.0
        return await super().send(job)

    async def authorize(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        """A token that has more than a minute to live."""
        async with self._renewing:
            if time.time() >= self._renew_at:
                await self._renew()
        return {"authorization": f"Bearer {self._token}"}

    def secrets(self) -> list[str]:
        """The access token."""
        return [self._token]

    def _segment(self, variable: str) -> str:
        return quote(self.settings.env.get(variable, "").strip(), safe="", errors="replace")

    async def _renew(self) -> None:
        env, self._renew_at = self.settings.env, 0.0
        base = env.get("STACKSPOT_AUTH_URL", "").strip().rstrip("/") or AUTH_URL
        if not is_url(base):
            message = _("{name} must be an address that starts with http:// or https://.")
            raise ProviderError(message.format(name="STACKSPOT_AUTH_URL"), "invalid")
        form = {
            "grant_type": "client_credentials",
            "client_id": env.get("STACKSPOT_CLIENT_ID", "").strip(),
            "client_secret": credentials.api_key(self.provider, env) or "",
        }
        url = f"{base}/{self._segment('STACKSPOT_REALM')}/oidc/oauth/token"
        headers = {"content-type": "application/x-www-form-urlencoded"}
        async with self.transport.open(
            "POST", url, headers, urlencode(form, errors="replace").encode()
        ) as answer:
            try:
                await check(answer)
            except ProviderError as error:
                error.fault = "transient" if error.fault == "transient" else "auth"
                raise
            with reading():
                grant = loads(await answer.read())
                if not is_header("authorization", grant["access_token"]):
                    raise ValueError("access_token")
                self._token = grant["access_token"]
                self._renew_at = time.time() + tokens(grant.get("expires_in")) - RENEW_EARLY_SECONDS
