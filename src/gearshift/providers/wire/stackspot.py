"""StackSpot AI agents: one prompt in and one message out, behind OAuth client credentials."""

from gearshift.messages import Json, Usage
from gearshift.providers.auth.stackspot import path_segment
from gearshift.providers.codec import tokens
from gearshift.providers.decoder import Decoder, Stop
from gearshift.providers.wire.base import HttpAdapter, PreparedRequest, failure
from gearshift.providers.wire.transcript import transcript

_STOPS: dict[str, Stop] = {"length": "length", "max_tokens": "length", "content_filter": "refusal"}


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
        self.stop = _STOPS.get(str(event.get("stop_reason")), "end")


class StackSpot(HttpAdapter):
    """The agent that STACKSPOT_AGENT_ID names. Its model and output limit are set in StackSpot's portal."""

    protocol = "stackspot"
    decoder = StackSpotDecoder

    def render(self, prepared: PreparedRequest) -> tuple[str, Json]:
        """The path and the body of a request."""
        body = {
            "streaming": False,
            "user_prompt": transcript(prepared),
            "stackspot_knowledge": False,
            "return_ks_in_response": False,
        }
        prefix = "" if self.provider.base_url.endswith("/v1") else "/v1"
        agent = path_segment(self.settings.env, "STACKSPOT_AGENT_ID")
        return f"{prefix}/agent/{agent}/chat", body
