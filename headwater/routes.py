"""The HTTP routes: Slack's requests, and a health check."""

from slack_bolt import App, BoltRequest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

SLACK_PATH = "/slack/events"
MAX_BODY_BYTES = 1_000_000


def build_routes(slack_app: App | None) -> Starlette:
    """Without `slack_app`, as under Socket Mode, only the health check is served."""

    async def healthy(_: Request) -> Response:
        return PlainTextResponse("ok")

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

    return Starlette(routes=[Route("/healthz", healthy), Route(SLACK_PATH, from_slack, methods=["POST"])])
