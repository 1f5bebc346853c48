"""Keeps other web sites out: the local Slack has no login, so a browser must not be used against it."""

import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from sandbox.slack.workspace import Workspace

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def _is_welcome(headers: Headers, method: str) -> bool:
    host = headers.get("host", "")
    if re.sub(r":\d+$", "", host).strip("[]") not in LOOPBACK_NAMES:
        return False
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    follows_a_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return follows_a_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


class LoopbackOnly:
    """Refuses foreign hosts and origins, and tells the workspace the address it is served at."""

    def __init__(self, app: ASGIApp, workspace: Workspace) -> None:
        self._app = app
        self._workspace = workspace

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan":
            if _is_welcome(Headers(scope=scope), scope.get("method", "")):
                host, port = scope["server"]
                self._workspace.origin = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            elif scope["type"] == "http":
                app = PlainTextResponse("The local Slack answers only its own page, on loopback.", 403)
            else:
                app = WebSocketClose()
        await app(scope, receive, send)
