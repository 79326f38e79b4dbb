"""The shop over Streamable HTTP (`/mcp`) and SSE (`/sse`), with an OAuth server beside it."""

import base64
import hashlib
import json
import queue
import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from mcp_client import shop


class WebShop(ThreadingHTTPServer):
    """`calls` are the tools that ran, and `grants` the token requests. With `guarded`, it wants a token."""

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.spec = {"tools": [shop.tool(name) for name in ("stock", "drop", "whoami", "admin")]}
        self.sessions, self.calls, self.seen, self.lost_status = {}, [], [], 404
        self.guarded, self.refusing, self.registers, self.lifetime = False, False, True, 3600
        self.tokens, self.refresh_tokens, self.codes, self.grants = {}, {}, {}, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def forget_sessions(self):
        streams, self.sessions = self.sessions.values(), {}
        for stream in filter(None, streams):
            stream.put(None)

    def stop(self):
        self.forget_sessions()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, value=None, headers=()):
        data = b"" if value is None else json.dumps(value).encode()
        self.send_response(status)
        for pair in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **dict(headers),
        }.items():
            self.send_header(*pair)
        self.end_headers()
        self.wfile.write(data)

    def route(self):
        address = urlsplit(self.path)
        self.server.seen.append((self.path, self.headers))
        self.query = dict(parse_qsl(address.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.bearer = self.headers.get("Authorization", "").removeprefix("Bearer ")
        name = address.path.strip("/").replace(".well-known/oauth-authorization-server", "issuer")
        if (
            name in ("mcp", "sse", "messages")
            and self.server.guarded
            and self.bearer not in self.server.tokens
        ):
            challenge = f'Bearer resource_metadata="{self.server.url}/resource?of={name}"'
            return self.reply(401, headers={"WWW-Authenticate": challenge})
        return getattr(self, f"{self.command.lower()}_{name}", lambda: self.reply(404))()

    do_GET = do_POST = do_DELETE = route

    def post_mcp(self):
        message, session = json.loads(self.body), self.headers.get("Mcp-Session-Id")
        name = message["params"]["name"] if message["method"] == "tools/call" else None
        if message["method"] == "initialize":
            session = secrets.token_hex(8)
            self.server.sessions[session] = None
        if session not in self.server.sessions:
            self.reply(self.server.lost_status)
        elif name == "admin" and "admin" not in self.server.tokens[self.bearer]:
            self.reply(403, headers={"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="admin"'})
        elif "id" not in message:
            self.reply(202)
        elif answer := self.answer(message):
            self.reply(200, answer, {"Mcp-Session-Id": session})

    def answer(self, message):
        name = message["params"]["name"] if message["method"] == "tools/call" else None
        self.server.calls += filter(None, [name])
        own = shop.text(f"You are {self.bearer}") if name == "whoami" else None
        return None if name == "drop" else shop.answer(self.server.spec, message, own)

    def get_sse(self):
        session, stream = secrets.token_hex(8), queue.Queue()
        self.server.sessions[session] = stream
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(f"event: endpoint\ndata: /messages?session={session}\n\n".encode())
            while message := stream.get():
                self.wfile.write(f"event: message\ndata: {json.dumps(message)}\n\n".encode())

    def post_messages(self):
        message, stream = json.loads(self.body), self.server.sessions.get(self.query["session"])
        self.reply(202 if stream else 404)
        if stream and "id" in message:
            stream.put(self.answer(message))

    def get_resource(self):
        url = self.server.url
        self.reply(200, {"resource": f"{url}/{self.query['of']}", "authorization_servers": [url]})

    def get_issuer(self):
        url = self.server.url
        endpoints = {"authorization": "authorize", "token": "token", "revocation": "revoke"}
        endpoints |= {"registration": "register"} if self.server.registers else {}
        facts = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
        self.reply(
            200, {"issuer": url, **facts, **{f"{k}_endpoint": f"{url}/{v}" for k, v in endpoints.items()}}
        )

    def post_register(self):
        self.reply(
            201, json.loads(self.body) | {"client_id": "registered", "token_endpoint_auth_method": "none"}
        )

    def get_authorize(self):
        code = secrets.token_hex(8)
        self.server.codes[code] = self.query
        answer = {"error": "access_denied"} if self.server.refusing else {"code": code}
        query = urlencode(answer | {"state": self.query["state"]})
        self.reply(302, headers={"Location": f"{self.query['redirect_uri']}?{query}"})

    def post_token(self):
        form, server = dict(parse_qsl(self.body)), self.server
        server.grants.append(form)
        scope = server.refresh_tokens.pop(form.get("refresh_token"), None)
        if asked := server.codes.pop(form.get("code"), None):
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            scope = asked.get("scope", "") if proof.decode().rstrip("=") == asked["code_challenge"] else None
        if scope is None:
            return self.reply(400, {"error": "invalid_grant"})
        access, refresh = (f"{kind}-{secrets.token_hex(12)}" for kind in ("access", "refresh"))
        server.tokens[access] = server.refresh_tokens[refresh] = scope
        grant = {"access_token": access, "refresh_token": refresh, "expires_in": server.lifetime}
        return self.reply(200, grant | {"token_type": "Bearer"})

    def post_revoke(self):
        self.server.refresh_tokens.pop(dict(parse_qsl(self.body))["token"], None)
        self.reply(200)
