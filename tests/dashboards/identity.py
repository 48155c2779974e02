"""An OpenID Connect provider on loopback that signs everyone in as one person."""

import json
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

EMAIL = "noor@example.com"

_KEY = RSAKey.generate_key(auto_kid=True)


class Provider(BaseHTTPRequestHandler):
    @property
    def issuer(self):
        return f"http://127.0.0.1:{self.server.server_port}"

    def do_GET(self):
        asked = dict(parse_qsl(urlsplit(self.path).query))
        if self.path.startswith("/authorize"):
            # The nonce travels as the code, so that nothing has to be remembered.
            answer = urlencode({"code": asked["nonce"], "state": asked["state"]})
            self.send_response(302)
            self.send_header("location", f"{asked['redirect_uri']}?{answer}")
            self.end_headers()
        elif self.path == "/keys":
            self._reply(keys=[_KEY.as_dict(private=False)])
        else:
            self._reply(
                issuer=self.issuer,
                authorization_endpoint=f"{self.issuer}/authorize",
                token_endpoint=f"{self.issuer}/token",
                jwks_uri=f"{self.issuer}/keys",
            )

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": "dashboard", "iat": now, "exp": now + 600}
        claims |= {"sub": "1", "email": EMAIL, "nonce": form["code"]}
        token = jwt.encode({"alg": "RS256", "kid": _KEY.kid}, claims, _KEY)
        self._reply(access_token="token", token_type="Bearer", id_token=token)

    def _reply(self, **fields):
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(fields).encode())
