"""The HTTP routes: Slack's requests, the interlock, health and metrics."""

from dataclasses import asdict
from hmac import compare_digest
from typing import TYPE_CHECKING

from slack_bolt import App, BoltRequest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

if TYPE_CHECKING:
    from headwater.interlock import Interlock
    from headwater.vitals import Vitals

SLACK_PATH = "/slack/events"
MAX_BODY_BYTES = 1_000_000
_METRICS_TYPE = "text/plain; version=0.0.4"


def build_routes(
    slack_app: App | None,
    interlock: "Interlock | None" = None,
    token: str = "",
    vitals: "Vitals | None" = None,
    metrics_token: str = "",
) -> Starlette:
    """Build the HTTP app. Socket Mode has no `slack_app`, and with no token the interlock refuses all."""

    async def healthy(_: Request) -> Response:
        return PlainTextResponse("ok")

    def ready(_: Request) -> Response:
        is_ready, problems = vitals.readiness() if vitals else (True, {})
        checks = {name: problem or "ok" for name, problem in problems.items()}
        return JSONResponse({"ready": is_ready, "checks": checks}, 200 if is_ready else 503)

    def metrics(request: Request) -> Response:
        if metrics_token and not _has_bearer_token(request, metrics_token):
            return _unauthorized("HEADWATER_METRICS_TOKEN")
        return Response(vitals.metrics() if vitals else b"", media_type=_METRICS_TYPE)

    def may_arm(request: Request) -> Response:
        if not (interlock and token and _has_bearer_token(request, token)):
            return _unauthorized("HEADWATER_INTERLOCK_TOKEN")
        answer = interlock.ask(request.query_params.get("deployment", ""))
        status = 200 if answer.allowed else 503 if answer.rule == "cannot_tell" else 423
        return JSONResponse(asdict(answer), status, {"Cache-Control": "no-store"})

    async def from_slack(request: Request) -> Response:
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    return PlainTextResponse("The request is too large.", 413)
        except ClientDisconnect:
            return PlainTextResponse("The request broke off.", 400)
        if slack_app is None:
            return PlainTextResponse("This process takes no requests from Slack over HTTP.", 404)
        # Bolt reads the timestamp as a number before it checks anything. With none it still answers
        # Slack's check of the certificate (`ssl_check`), and refuses the rest.
        stamp = request.headers.get("x-slack-request-timestamp", "0")
        signature = request.headers.get("x-slack-signature", "")
        if not (stamp.isascii() and stamp.isdecimal() and len(stamp) < 20 and signature.isascii()):
            return PlainTextResponse("The request is not signed.", 401)
        try:
            parsed = BoltRequest(body=body.decode(), query=request.url.query, headers=dict(request.headers))
        except (ValueError, AttributeError, TypeError, LookupError, RecursionError):
            return PlainTextResponse("The request is not one of Slack's.", 400)
        # Bolt's own adapter would run the listener on the event loop, one request at a time.
        answer = await run_in_threadpool(slack_app.dispatch, parsed)
        return Response(answer.body, answer.status, answer.first_headers())

    return Starlette(
        routes=[
            Route("/healthz", healthy),
            Route("/readyz", ready),
            Route("/metrics", metrics),
            Route("/interlock", may_arm),
            Route(SLACK_PATH, from_slack, methods=["POST"]),
        ]
    )


def _has_bearer_token(request: Request, token: str) -> bool:
    given = request.headers.get("authorization", "").encode(errors="replace")
    return compare_digest(given, f"Bearer {token}".encode())


def _unauthorized(name: str) -> Response:
    return PlainTextResponse(f"Send {name} as a bearer token.", 401, {"WWW-Authenticate": "Bearer"})
