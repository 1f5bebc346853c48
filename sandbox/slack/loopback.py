"""Keeps other web sites out, so that a person's browser cannot be used against the local Slack."""

import re
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from sandbox.slack.workspace import Workspace

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
MAX_BODY_BYTES = 1_000_000
MAX_UPLOAD_BYTES = 100_000_000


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
