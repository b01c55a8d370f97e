"""Who may call the server: anyone on this machine, or anyone with the token."""

import base64
import ipaddress
import os
from functools import lru_cache
from hmac import compare_digest

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from sweep.messages import InputError, quoted

TOKEN = "SWEEP_TOKEN"
_OPEN = ("/health", "/ping")  # for load balancers, which hold no secrets


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_for(host: str) -> str | None:
    """The token in the environment. Only a server bound to loopback may do without."""
    token = os.environ.get(TOKEN, "").strip()
    if not token and not is_loopback(host):
        raise InputError(
            f"On {quoted(host)} other machines can reach the model, so it needs a token. Run "
            f"`export {TOKEN}=$(openssl rand -hex 16)`, and have callers send "
            "`Authorization: Bearer <token>`."
        )
    return token or None


class Access:
    """Middleware. It leaves `scope["allowed"]` for the paths that answer strangers too."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token and token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            refusal = self._refusal(dict(scope["headers"]))
            if refusal and scope["path"] not in _OPEN:
                return await refusal(scope, receive, send)
            scope["allowed"] = refusal is None
        await self.app(scope, receive, send)

    def _refusal(self, headers: dict[bytes, bytes]) -> Response | None:
        if not self.token:
            # Any other name means a proxy, or a web page whose name was pointed at 127.0.0.1.
            if _names_loopback(headers.get(b"host", b"localhost")):
                return None
            cause = f"With no {TOKEN} set, this server answers only to localhost and 127.0.0.1."
            return JSONResponse({"detail": cause}, 403)
        if compare_digest(_secret(headers.get(b"authorization", b"")), self.token):
            return None
        cause = f"Send the server's {TOKEN} as `Authorization: Bearer <token>`."
        refusal = JSONResponse({"detail": cause}, 401, {"WWW-Authenticate": "Bearer"})
        refusal.headers.append("WWW-Authenticate", 'Basic realm="The password is the token"')
        return refusal


@lru_cache(16)
def _names_loopback(header: bytes) -> bool:
    host = header.decode("latin-1")
    return is_loopback(host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0])


def _secret(header: bytes) -> bytes:
    """A bearer token, or the password that a browser asked for before it showed `/docs`."""
    scheme, _, secret = header.partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return base64.b64decode(secret).partition(b":")[2]
        except ValueError:
            return b""
    return secret.strip() if scheme.lower() == b"bearer" else b""
