"""OpenAI's sign-in server on loopback, with the rules of its flow for open-source apps."""

import json
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT = "oaiapp_issued"
RESOURCE = "https://api.openai.com/v1"


@cache
def signing_key(name):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@contextmanager
def serving(answer):
    """Serves `answer(path, fields, headers)`, which gives a status and JSON. The fields are the form or query."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            form = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            status, body = answer(address.path, dict(parse_qsl(form or address.query)), self.headers)
            self.send_response(status)
            if status == 302:
                self.send_header("location", body)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_POST = do_GET

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Issuer:
    """Each refresh token works once, and the simulator accepts only the newest access token."""

    def __init__(self, sim):
        self.sim, self.url = sim, ""
        self.asked, self.refreshes, self.revoked = [], [], []
        self.declines = self.is_down = self.is_free = False
        self.scope, self.claims, self.signer = None, {}, "published"
        self.refresh_token, self._serial = None, 0
        self.on_refresh = lambda: None

    def __call__(self, path, fields, headers):
        if self.is_down:
            return 503, {"error": {"message": "Down."}}
        match path:
            case "/api/accounts/authorize":
                self.asked.append(fields)
                answer = {"error": "access_denied"} if self.declines else {"code": "c", "client_id": CLIENT}
                return 302, f"{fields['redirect_uri']}?{urlencode(answer | {'state': fields['state']})}"
            case "/api/accounts/oauth/token" if (fields["client_id"], fields["resource"]) == (
                CLIENT,
                RESOURCE,
            ):
                return self._refresh(fields) if "refresh_token" in fields else self._exchange(fields)
            case "/.well-known/openid-configuration":
                return 200, {"jwks_uri": f"{self.url}/keys", "revocation_endpoint": f"{self.url}/revoke"}
            case "/keys":
                key = jwt.algorithms.RSAAlgorithm.to_jwk(signing_key("published").public_key(), as_dict=True)
                return 200, {"keys": [key | {"kid": "one"}]}
            case "/revoke":
                self.revoked.append(fields["token"])
                return 200, {}
        return 400, {"error": "invalid_client"}

    def grant(self):
        self._serial += 1
        self.sim.keys["CHATGPT"] = f"access-token-{self._serial}"
        self.refresh_token = f"refresh-token-{self._serial}"
        return {
            "access_token": self.sim.keys["CHATGPT"],
            "refresh_token": self.refresh_token,
            "expires_in": 3600,
        }

    def _exchange(self, fields):
        asked = self.asked[-1]
        challenge = urlsafe_b64encode(sha256(fields["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (challenge, fields["redirect_uri"]) != (
            asked["code_challenge"],
            asked["redirect_uri"],
        ) or self.is_free:
            return 400, {"error": "invalid_grant"}
        claims = {"iss": self.url, "aud": CLIENT, "sub": "someone", "email": "someone@example.com"}
        claims |= {"nonce": asked["nonce"], "exp": time.time() + 60} | self.claims
        id_token = jwt.encode(claims, signing_key(self.signer), "RS256", {"kid": "one"})
        return 200, self.grant() | {"id_token": id_token, "scope": self.scope or asked["scope"]}

    def _refresh(self, fields):
        self.refreshes.append(fields["refresh_token"])
        self.on_refresh()
        if fields["refresh_token"] != self.refresh_token:
            return 400, {"error": "invalid_grant", "error_description": "The token was used or revoked."}
        return 200, self.grant()
