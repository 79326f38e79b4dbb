"""A model server that answers at once, for timing its clients.

The simulator reads and checks each whole request, which takes longer than an agent takes to make one, and
rejects the tools of other agents. This sends the simulator's replies and listings without reading the prompt.
"""

import ssl
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import msgspec
from starlette.requests import Request as HttpRequest

from gearshift.simulator import Reply, Request, Usage
from gearshift.simulator.answer import compose
from gearshift.simulator.billing import Charge
from gearshift.simulator.hosts import Setup
from gearshift.simulator.models import traits
from gearshift.simulator.request import tokens
from gearshift.simulator.wire import base_path, route
from gearshift.simulator.wire.base import Rejected, Wire

KEPT_REQUESTS = 64


class Exchange(msgspec.Struct, frozen=True):
    """When a model call had arrived whole, and when its answer was ready, by `time.monotonic`."""

    arrived: float
    answered: float


class _Head(msgspec.Struct):
    model: str
    stream_options: dict[str, bool] = {}


class Stub(ThreadingHTTPServer):
    """Serves on loopback for the length of a `with` block; over TLS if given a `certificate`."""

    request_queue_size = 64

    def __init__(self, certificate: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.offer = Setup()
        self.page = b""  # what is served as HTML at /page
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self._lock = threading.Lock()
        self.script([])
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def base_url(self, provider: str, protocol: str) -> str:
        """Where a provider is served."""
        return self.url + base_path(provider, protocol)

    @property
    def env(self) -> dict[str, str]:
        """Variables that make this Gearshift's Anthropic."""
        return {
            "ANTHROPIC_API_KEY": "not-a-key",
            "ANTHROPIC_BASE_URL": self.base_url("CLAUDEAI", "anthropic"),
        }

    def script(self, replies: Iterable[Reply]) -> None:
        """Forget earlier calls, and answer the next ones with these replies."""
        self.replies = deque(replies)
        self.exchanges: list[Exchange] = []
        self.bodies: deque[bytes] = deque(maxlen=KEPT_REQUESTS)
        self._prompt = 0

    def answer(self, wire: Wire) -> tuple[str, bytes]:
        """The next reply in the wire's protocol. A prompt that has grown counts as cached up to there."""
        with self._lock:
            arrived, head = time.monotonic(), msgspec.json.decode(wire.data, type=_Head)
            if not self.replies:
                raise Rejected("The script has no more replies.")
            wire.body, wire.streamed = msgspec.structs.asdict(head), True
            wire.model, wire.traits = head.model, traits(head.model)
            wire.request = Request(wire.provider, wire.protocol, head.model, wire.body, {}, [])
            answer = compose(self.replies.popleft(), len(self.exchanges) + 1, head.model, None, wire.call_id)
            prompt = tokens(len(wire.data))
            cached, self._prompt = self._prompt if self._prompt <= prompt else 0, prompt
            answer.charge = Charge(Usage(input=prompt - cached, cache_read=cached, output=answer.output))
            response = wire.respond(answer)
            body = b"".join(response.frames)
            self.bodies.append(wire.data)
            self.exchanges.append(Exchange(arrived, time.monotonic()))
        return response.content_type, body


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 1 << 16  # head and body leave together
    server: Stub

    def do_POST(self) -> None:
        path, _mark, query = self.path.partition("?")
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = HttpRequest({"type": "http", "path": path, "query_string": query.encode(), "headers": []})
        wire = route(self.server.offer, request, data)
        status, kind = 200, "application/json"
        try:
            if self.command == "POST" and wire.path == wire.endpoint:
                kind, body = self.server.answer(wire)
            else:
                body = msgspec.json.encode(wire.look_up())
        except Rejected as rejected:
            status, body = rejected.error.status, msgspec.json.encode(wire.error_body(rejected.error))
        self._send(status, kind, body)

    def do_GET(self) -> None:
        if self.path == "/page":
            self._send(200, "text/html; charset=utf-8", self.server.page)
        else:
            self.do_POST()

    def _send(self, status: int, kind: str, body: bytes) -> None:
        self.send_response_only(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        try:
            super().handle()
        except (ConnectionError, ssl.SSLEOFError):  # a client may exit without closing its connection
            self.close_connection = True


def new_certificate(folder: Path) -> Path:
    """A self-signed certificate for 127.0.0.1, with its key beside it."""
    file = folder / "loopback.pem"
    options = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=loopback"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    files = ["-out", file, "-keyout", file.with_suffix(".key")]
    command = ["openssl", "req", "-x509", *options.split(), *extensions.split(), *files]
    subprocess.run(command, check=True, capture_output=True)
    return file
