"""A proxy that passes a server's bytes through unchanged, and reads the server's own counts from them.

It shares no code with the adapters, so the ledger can be checked against it.
"""

import json
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from msgspec import Struct

CALL_PATHS = ("/api/chat", "/v1/chat/completions", "/v1/responses", "/v1/messages")
_ANTHROPIC_PROMPT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Exchange(Struct):
    """One model call, as it crossed the wire."""

    path: str
    request: dict
    status: int
    body: bytearray

    def events(self):
        lines = (line.removeprefix("data:").strip() for line in self.body.decode().splitlines())
        return [json.loads(line) for line in lines if line.startswith("{")]

    def counts(self):
        """The tokens of the whole prompt, of its cached part, and of the output."""
        if self.status != 200:
            return 0, 0, 0
        if self.path == "/api/chat":
            last = self.events()[-1]
            return last["prompt_eval_count"], 0, last["eval_count"]
        usage = {}
        for event in self.events():
            usage |= (event.get("response") or event.get("message") or event).get("usage") or {}
        if self.path == "/v1/messages":
            prompt = sum(usage.get(field, 0) for field in _ANTHROPIC_PROMPT)
            return prompt, usage.get("cache_read_input_tokens", 0), usage["output_tokens"]
        prompt, output = ("input", "output") if self.path == "/v1/responses" else ("prompt", "completion")
        cached = usage.get(f"{prompt}_tokens_details", {}).get("cached_tokens", 0)
        return usage[f"{prompt}_tokens"], cached, usage[f"{output}_tokens"]


class Recorder(ThreadingHTTPServer):
    """Stands in front of the server on a loopback port. `calls` holds the model calls, in order."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream, self.url, self.calls = port, f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        with closing(HTTPConnection("127.0.0.1", self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, sent or None, dict(self.headers))
            answer, body = upstream.getresponse(), bytearray()
            if self.path in CALL_PATHS:
                self.server.calls.append(Exchange(self.path, json.loads(sent), answer.status, body))
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name.lower() not in ("transfer-encoding", "connection", "keep-alive"):
                    self.send_header(name, value)
            self.end_headers()
            while chunk := answer.read1():
                body += chunk
                self.wfile.write(chunk)

    do_GET = do_POST = relay
