"""Keeps the machine's other users out of the page: a token in its address is exchanged for a cookie."""

from dataclasses import dataclass, field
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# What the app calls. Each of these asks for a token, a ticket or a key of its own.
_FOR_THE_APP = ("/api/", "/link", "/respond/", "/upload/")


@dataclass
class LoginMiddleware:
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
