"""The HTTP face the app talks to: decodes a call, checks token, scope and rate, and injects faults."""

import json
import math
import secrets
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from sandbox.slack import chat, conversations, files, views
from sandbox.slack.arguments import Arguments, Refusal
from sandbox.slack.directory import Json
from sandbox.slack.sockets import Sockets
from sandbox.slack.workspace import NotPossible, Workspace

RESPONSE_URL = "response_url"
CONNECTIONS_OPEN = "apps.connections.open"
ALL_SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "files:read",
    "files:write",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "im:write",
    "mpim:history",
    "mpim:read",
    "usergroups:read",
    "users:read",
    "users:read.email",
)


@dataclass(frozen=True)
class Rate:
    per_minute: int
    burst: int


TIER_1 = Rate(1, 10)
TIER_2 = Rate(20, 20)
TIER_3 = Rate(50, 50)
TIER_4 = Rate(100, 100)
PER_CHANNEL = Rate(60, 10)
ONCE_A_MINUTE = Rate(1, 1)


class Buckets:
    """Slack's rate limits as token buckets: a steady rate, and a burst that is let through."""

    def __init__(self) -> None:
        self._levels: dict[str, tuple[float, float]] = {}

    def spend(self, key: str, rate: Rate, now: float) -> None:
        tokens, since = self._levels.get(key, (rate.burst, now))
        tokens = min(rate.burst, tokens + (now - since) * rate.per_minute / 60)
        if tokens < 1:
            wait = math.ceil((1 - tokens) * 60 / rate.per_minute)
            raise Refusal("ratelimited", status=429, retry_after=wait)
        self._levels[key] = (tokens - 1, now)


@dataclass(frozen=True)
class Method:
    run: Callable[[Workspace, Arguments], Json]
    rate: Rate | None
    scope: str | None = None


@dataclass(frozen=True)
class Call:
    method: str
    ok: bool
    error: str | None
    args: Json = field(repr=False, compare=False)
    messages: tuple[str, ...] = ()


@dataclass(frozen=True)
class SlackFault:
    refusal: Refusal
    after_commit: bool


# The scope of a method that reads a conversation depends on the conversation, so those check their own.
_METHODS = {
    "auth.test": Method(conversations.auth_test, None),
    "blocks.validate": Method(chat.validate, TIER_4),
    "chat.getPermalink": Method(chat.permalink, None),
    "chat.postEphemeral": Method(chat.post_ephemeral, TIER_4, "chat:write"),
    "chat.postMessage": Method(chat.post_message, PER_CHANNEL, "chat:write"),
    "chat.update": Method(chat.update, TIER_3, "chat:write"),
    "conversations.history": Method(conversations.history, TIER_3),
    "conversations.info": Method(conversations.info, TIER_3),
    "conversations.members": Method(conversations.members, TIER_4),
    "conversations.open": Method(conversations.open_dm, TIER_3, "im:write"),
    "conversations.replies": Method(conversations.replies, TIER_3),
    "files.completeUploadExternal": Method(files.complete_upload, TIER_4, "files:write"),
    "files.getUploadURLExternal": Method(files.start_upload, TIER_4, "files:write"),
    "files.info": Method(files.info, TIER_4, "files:read"),
    "usergroups.list": Method(conversations.group_list, TIER_2, "usergroups:read"),
    "usergroups.users.list": Method(conversations.group_members, TIER_2, "usergroups:read"),
    "users.info": Method(conversations.user_info, TIER_4, "users:read"),
    "users.list": Method(conversations.user_list, TIER_2, "users:read"),
    "users.lookupByEmail": Method(conversations.user_by_email, TIER_3, "users:read.email"),
    "views.open": Method(views.open_modal, TIER_4),
    "views.publish": Method(views.publish, TIER_4),
    "views.push": Method(views.push, TIER_4),
    "views.update": Method(views.update, TIER_4),
}


def json_response(body: Json, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    # Starlette's own JSON response cannot encode half a surrogate pair, which a message may hold.
    return Response(json.dumps(body), status, headers, "application/json; charset=utf-8")


def _refused(refusal: Refusal, status: int) -> Response:
    body: Json = {"ok": False, "error": refusal.error, **refusal.fields}
    if refusal.messages:
        body["response_metadata"] = {"messages": [f"[ERROR] {message}" for message in refusal.messages]}
    wait = {} if refusal.retry_after is None else {"Retry-After": str(refusal.retry_after)}
    return json_response(body, status, wait)


def _decode(request: Request, body: bytes) -> Json:
    if not (body and request.headers.get("content-type", "").startswith("application/json")):
        return dict(request.query_params) | dict(parse_qsl(body.decode(errors="replace")))
    try:
        values = json.loads(body)
    except ValueError:
        raise Refusal("invalid_json") from None
    if not isinstance(values, dict):
        raise Refusal("json_not_object")
    return dict(request.query_params) | values


class WebApi:
    def __init__(
        self, workspace: Workspace, sockets: Sockets, scopes: Iterable[str] | None, rate_limits: bool
    ) -> None:
        self.bot_token = f"xoxb-sandbox-{secrets.token_hex(12)}"
        self.app_token = f"xapp-sandbox-{secrets.token_hex(12)}"
        self.scopes = frozenset(ALL_SCOPES if scopes is None else scopes)
        self.calls: list[Call] = []
        self.routes = [
            Route("/api/{method}", self._call, methods=["GET", "POST"]),
            Route("/respond/{key}", self._respond, methods=["POST"]),
            Route("/upload/{file}", self._upload, methods=["POST"]),
        ]
        self._workspace = workspace
        self._buckets = Buckets() if rate_limits else None
        self._faults: defaultdict[str, deque[SlackFault]] = defaultdict(deque)
        connect = Method(lambda space, _args: {"url": sockets.invite(space.origin)}, TIER_1)
        self._methods = _METHODS | {CONNECTIONS_OPEN: connect}

    def plan(self, method: str, fault: SlackFault, times: int) -> None:
        if method not in self._methods and method != RESPONSE_URL:
            raise NotPossible(f"The local Slack has no method {method!r} that could fail.")
        self._faults[method].extend([fault] * times)

    async def _call(self, request: Request) -> Response:
        name = request.path_params["method"]
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")

        def run(args: Arguments) -> Json:
            return self._admit(name, bearer or args.text("token"), args).run(self._workspace, args)

        response = await self._answer(request, name, run, refusal_status=200)
        if bearer == self.bot_token:
            response.headers["x-oauth-scopes"] = ",".join(sorted(self.scopes))
        return response

    async def _respond(self, request: Request) -> Response:
        run = partial(chat.respond, self._workspace, request.path_params["key"])
        return await self._answer(request, RESPONSE_URL, run, refusal_status=400)

    async def _upload(self, request: Request) -> Response:
        content = await request.body()
        try:
            with self._workspace.lock:
                files.receive_upload(self._workspace, request.path_params["file"], content)
        except Refusal as refusal:
            return PlainTextResponse(refusal.error, refusal.status)
        return PlainTextResponse(f"OK - {len(content)}")

    async def _answer(
        self, request: Request, name: str, run: Callable[[Arguments], Json], refusal_status: int
    ) -> Response:
        body = await request.body()
        values: Json = {}
        with self._workspace.lock:
            try:
                values = _decode(request, body)
                fault = self._faults[name].popleft() if self._faults.get(name) else None
                if fault and not fault.after_commit:
                    raise fault.refusal
                result = run(Arguments(values, self.scopes))
                if fault:
                    raise fault.refusal
            except Refusal as refusal:
                self.calls.append(Call(name, False, refusal.error, values, tuple(refusal.messages)))
                return _refused(refusal, refusal_status if refusal.status == 200 else refusal.status)
            self.calls.append(Call(name, True, None, values))
            return json_response({"ok": True, **result})

    def _admit(self, name: str, token: str, args: Arguments) -> Method:
        if not (method := self._methods.get(name)):
            raise Refusal("unknown_method")
        if not token:
            raise Refusal("not_authed")
        if token not in (self.bot_token, self.app_token):
            raise Refusal("invalid_auth")
        if (token == self.app_token) != (name == CONNECTIONS_OPEN):
            raise Refusal("not_allowed_token_type")
        if method.scope:
            args.need_scope(method.scope)
        if self._buckets and (rate := method.rate):
            reads_history = name in ("conversations.history", "conversations.replies")
            if reads_history and self._workspace.restricted_history:
                rate = ONCE_A_MINUTE
            key = f"{name} {args.text('channel')}" if rate is PER_CHANNEL else name
            self._buckets.spend(key, rate, self._workspace.now())
        return method
