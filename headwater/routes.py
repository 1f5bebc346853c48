"""The HTTP routes: Slack's requests, the interlock and a health check."""

from dataclasses import asdict
from hmac import compare_digest
from typing import TYPE_CHECKING

from slack_bolt import App, BoltRequest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

if TYPE_CHECKING:
    from headwater.interlock import Interlock

SLACK_PATH = "/slack/events"
MAX_BODY_BYTES = 1_000_000


def build_routes(slack_app: App | None, interlock: "Interlock | None" = None, token: str = "") -> Starlette:
    """Under Socket Mode there is no `slack_app`. With no token, the interlock lets nobody ask."""

    async def healthy(_: Request) -> Response:
        return PlainTextResponse("ok")

    def may_arm(request: Request) -> Response:
        given = request.headers.get("authorization", "").encode(errors="replace")
        if not (interlock and token and compare_digest(given, f"Bearer {token}".encode())):
            return PlainTextResponse(
                "Send HEADWATER_INTERLOCK_TOKEN as a bearer token.", 401, {"WWW-Authenticate": "Bearer"}
            )
        answer = interlock.ask(request.query_params.get("deployment", ""))
        status = 200 if answer.allowed else 503 if answer.rule == "cannot_tell" else 423
        return JSONResponse(asdict(answer), status, {"Cache-Control": "no-store"})

    async def from_slack(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                return PlainTextResponse("The request is too large.", 413)
        if slack_app is None:
            return PlainTextResponse("This process uses Socket Mode.", 404)
        try:
            parsed = BoltRequest(body=body.decode(), query=request.url.query, headers=dict(request.headers))
        except (ValueError, AttributeError, TypeError, RecursionError):
            return PlainTextResponse("The request is not one of Slack's.", 400)
        # Bolt's own adapter would run the listener on the event loop, one request at a time.
        answer = await run_in_threadpool(slack_app.dispatch, parsed)
        return Response(answer.body, answer.status, answer.first_headers())

    return Starlette(
        routes=[
            Route("/healthz", healthy),
            Route("/interlock", may_arm),
            Route(SLACK_PATH, from_slack, methods=["POST"]),
        ]
    )
