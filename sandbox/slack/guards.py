"""Keeps other web sites, and the machine's other users, out of the local Slack."""

import re
from dataclasses import dataclass, field
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from sandbox.slack.workspace import Workspace

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
MAX_BODY_BYTES = 1_000_000
MAX_UPLOAD_BYTES = 100_000_000
# What the app calls. Each of these asks for a token, a ticket or a key of its own.
_FOR_THE_APP = ("/api/", "/link", "/respond/", "/upload/")


def _is_trusted(headers: Headers, method: str) -> bool:
    host = headers.get("host", "")
    if re.sub(r":\d+$", "", host).strip("[]") not in LOOPBACK_NAMES:
        return False
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    follows_a_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return follows_a_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


def _size_refusal(headers: Headers, path: str) -> ASGIApp | None:
    """Refuse a request whose length is unstated or too large. The SDK and the page always state it."""
    if "transfer-encoding" in headers:
        return PlainTextResponse("State the request's length.", 411)
    most = MAX_UPLOAD_BYTES if path.startswith("/upload/") else MAX_BODY_BYTES
    if int(headers.get("content-length", 0)) > most:
        return PlainTextResponse("The request is too large.", 413)
    return None


@dataclass
class LoopbackOnly:
    """Refuses foreign hosts, foreign origins and oversized bodies, and tells the workspace its address."""

    app: ASGIApp
    workspace: Workspace

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] != "lifespan":
            if _is_trusted(Headers(scope=scope), scope.get("method", "")):
                host, port = scope["server"]
                self.workspace.origin = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
                app = _size_refusal(Headers(scope=scope), scope["path"]) or app
            elif scope["type"] == "http":
                app = PlainTextResponse("The local Slack answers only its own page, on loopback.", 403)
            else:
                app = WebSocketClose()
        await app(scope, receive, send)


@dataclass
class LoginMiddleware:
    """Opens the page only to those who have its token, which an address exchanges for a cookie."""

    app: ASGIApp
    token: str = field(repr=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"].startswith(_FOR_THE_APP):
            await self.app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        # A browser shares its cookies between ports, and two of these may run at once.
        cookie = f"headwater-{scope['server'][1]}"

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                value = f"{cookie}={self.token}; Path=/; HttpOnly; SameSite=Lax"
                MutableHeaders(scope=message).append("Set-Cookie", value)
            await send(message)

        if self._is_token(request.query_params.get("token", "")):
            await self.app(scope, receive, send_with_cookie)
        elif self._is_token(request.cookies.get(cookie, "")):
            await self.app(scope, receive, send)
        else:
            advice = "Open the whole address that Headwater printed, with its token."
            await PlainTextResponse(advice, 403)(scope, receive, send)

    def _is_token(self, given: str) -> bool:
        return compare_digest(given.encode(errors="replace"), self.token.encode())
