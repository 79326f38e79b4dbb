"""StackSpot: an OAuth token, then one flattened prompt for each call."""

import re
from collections.abc import Iterator
from urllib.parse import parse_qsl

from gearshift.simulator.answer import ComposedReply
from gearshift.simulator.request import Block, Json
from gearshift.simulator.script import Error
from gearshift.simulator.wire import blocks
from gearshift.simulator.wire.base import Rejected, Wire

TOKEN_PATH = re.compile(r"/[^/]+/oidc/oauth/token")
TOKEN_LIFETIME = 1200


class StackSpotWire(Wire):
    """`POST /REALM/oidc/oauth/token` and `POST /v1/agent/ID/chat`. The agent's id stands for the model."""

    protocol = "stackspot"
    endpoint = r"/v1/agent/(?P<model>[^/]+)/chat"

    def _form(self) -> dict[str, str]:
        return dict(parse_qsl(self.data.decode(errors="replace")))

    def key(self) -> str:
        return self._form().get("client_secret", "")

    def _token(self, expiry: str) -> str:
        return f"{expiry}.{blocks.seal(self.provider, expiry)}"

    def authenticate(self) -> None:
        if TOKEN_PATH.fullmatch(self.path):
            super().authenticate()
            return
        token = super().key()
        expiry = token.partition(".")[0]
        if token != self._token(expiry) or int(expiry) <= self.setup.now:
            raise Rejected("The access token is missing, invalid or expired", 401)

    def look_up(self) -> Json:
        if not TOKEN_PATH.fullmatch(self.path):
            return super().look_up()
        form = self._form()
        if form.get("grant_type") != "client_credentials" or not form.get("client_id"):
            raise Rejected("Send grant_type=client_credentials and a client_id", code="invalid_request")
        token = self._token(str(int(self.setup.now) + TOKEN_LIFETIME))
        return {"access_token": token, "token_type": "Bearer", "expires_in": TOKEN_LIFETIME}

    def read(self) -> Iterator[Block]:
        yield blocks.text("user", self.body["user_prompt"])

    def check(self) -> None:
        if not self.body["user_prompt"].strip():
            raise Rejected("user_prompt must not be blank", 422)
        if self.body.get("streaming"):
            raise Rejected("The simulator answers StackSpot calls only with streaming: false.")

    def bad_key(self) -> Rejected:
        return Rejected("Invalid client credentials", 401, "invalid_client")

    def unknown_model(self, name: str) -> Rejected:
        return Rejected(f"Agent {name} not found", 404)

    def overflow(self, size: int, window: int) -> Rejected:
        return Rejected(f"The prompt is too long: {size} tokens > {window} maximum")

    def whole(self, answer: ComposedReply) -> Json:
        reason = {"length": "length", "refusal": "content_filter"}.get(answer.stop, "stop")
        counts = {"user": answer.usage.prompt, "enrichment": 0, "output": answer.usage.output}
        return {"message": answer.text, "stop_reason": answer.reply.stop or reason, "tokens": counts}

    def error_body(self, error: Error) -> Json:
        return {"error": error.code or "error", "message": error.message}
