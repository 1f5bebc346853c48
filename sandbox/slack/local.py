"""`LocalSlack`: assembles the server, and lets a test or a demo act in it from any thread."""

import secrets
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import replace

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import WebSocketRoute
from starlette.types import ASGIApp

from sandbox.slack.arguments import Refusal
from sandbox.slack.delivery import ACK_SECONDS, RETRY_DELAYS, Delivery
from sandbox.slack.directory import BOT_USER, CHANNEL, CHANNELS, PARTNER_TEAM, SIBLING_TEAM, Json, User, dm
from sandbox.slack.guards import LoginMiddleware, LoopbackOnly
from sandbox.slack.interactions import Interactions
from sandbox.slack.page import Page
from sandbox.slack.sockets import Sockets
from sandbox.slack.webapi import Call, SlackFault, WebApi
from sandbox.slack.workspace import NotPossible, UploadedFile, Workspace

SHORTCUTS = {"Ask about an asset": "pick_asset"}


class LocalSlack(Interactions):
    """One workspace with one app installed. Serve `app`; the SDK's `base_url` is its address plus `/api/`.

    `restricted_history` applies the limits that Slack sets for apps sold outside its Marketplace. An upload
    is refused in image blocks for `file_processing_seconds`. With `login`, the page opens only at the address
    that `page_url` gives. Messages and views are returned as copies, so they stay as they were when read.
    `shortcuts` maps the name of each global shortcut to its callback id.
    """

    bot_user_id = BOT_USER

    def __init__(
        self,
        panel: ASGIApp | None = None,
        rate_limits: bool = True,
        scopes: Iterable[str] | None = None,
        command: str = "/headwater",
        *,
        ack_seconds: float = ACK_SECONDS,
        retry_delays: Sequence[float] = RETRY_DELAYS,
        restricted_history: bool = False,
        file_processing_seconds: float = 0,
        login: bool = False,
        shortcuts: Mapping[str, str] = SHORTCUTS,
    ) -> None:
        workspace = Workspace(restricted_history, file_processing_seconds)
        self._sockets = Sockets()
        self._api = WebApi(workspace, self._sockets, scopes, rate_limits)
        delivery = Delivery(self._sockets, ack_seconds, retry_delays)
        super().__init__(workspace, delivery, self._api.scopes, command, shortcuts)
        page = Page(self, panel, lambda: self.connected or bool(self.request_url))
        self.bot_token = self._api.bot_token
        self.app_token = self._api.app_token
        self.signing_secret = self.delivery.signing_secret
        self._page_token = secrets.token_urlsafe(24) if login else ""
        guards = [Middleware(LoginMiddleware, self._page_token)] if login else []
        self.app = Starlette(
            routes=[*self._api.routes, WebSocketRoute("/link", self._sockets.serve), *page.routes],
            middleware=[Middleware(LoopbackOnly, workspace), *guards],
            lifespan=self._lifespan,
        )

    @asynccontextmanager
    async def _lifespan(self, _app: Starlette) -> AsyncIterator[None]:
        self.delivery.stopped.clear()
        yield
        self.delivery.stopped.set()

    def page_url(self, served_at: str) -> str:
        """Return the address for a person to open."""
        return f"{served_at}/?token={self._page_token}" if self._page_token else served_at

    @property
    def request_url(self) -> str | None:
        """Return where payloads are posted. While it is None they go by Socket Mode."""
        return self.delivery.request_url

    @request_url.setter
    def request_url(self, url: str | None) -> None:
        self.delivery.aim(url)

    @property
    def options_url(self) -> str | None:
        """Return the Options Load URL, without which an app in HTTP mode is asked for no suggestions."""
        return self.delivery.options_url

    @options_url.setter
    def options_url(self, url: str | None) -> None:
        self.delivery.aim_options(url)

    @property
    def connected(self) -> bool:
        return self._sockets.count > 0

    @property
    def pings(self) -> list[str]:
        """List whom the app has pinged: ids, "@here", "@channel", "@everyone". Edits add only new ones."""
        with self.workspace.lock:
            return list(self.workspace.pings)

    @property
    def calls(self) -> list[Call]:
        """Return every Web API call so far. A post to a response URL is listed as "response_url"."""
        with self.workspace.lock:
            return list(self._api.calls)

    @property
    def files(self) -> list[UploadedFile]:
        with self.workspace.lock:
            return [deepcopy(file) for file in self.workspace.files.values() if file.completed_at is not None]

    def dm(self, user: str) -> str:
        return dm(self.workspace.person(user).id)

    def messages(self, channel: str = CHANNEL, thread_ts: str | None = None, since: str = "") -> list[Json]:
        """Return a conversation's top-level messages or a thread's replies, oldest first.

        With `since`, a ts, only those that were posted or edited later.
        """
        if channel not in CHANNELS:
            raise NotPossible(f"There is no conversation {channel!r}. For a person's DM, pass dm(user).")
        with self.workspace.lock:
            space = self.workspace
            found = space.replies(channel, thread_ts) if thread_ts else space.top_level(channel)
            return [
                deepcopy(message) | {"channel": channel}
                for message in found
                if message.get("edited", message)["ts"] > since
            ]

    def ephemerals(self, user: str) -> list[Json]:
        with self.workspace.lock:
            found = [
                deepcopy(message) | {"channel": channel}
                for channel, timeline in self.workspace.timelines.items()
                for message in timeline
                if message.get("visible_to") == user
            ]
        return sorted(found, key=lambda message: message["ts"])

    def modal(self, user: str) -> Json | None:
        with self.workspace.lock:
            stack = self.workspace.modals[user]
            return deepcopy(stack[-1]) if stack else None

    def home(self, user: str) -> Json | None:
        with self.workspace.lock:
            return deepcopy(self.workspace.homes.get(user))

    def fail(
        self,
        method: str,
        error: str = "internal_error",
        *,
        times: int = 1,
        after_commit: bool = False,
        status: int = 200,
        retry_after: int | None = None,
    ) -> None:
        """Fail the next calls of a method or of "response_url". With `after_commit` they take effect."""
        if status == 429 and retry_after is None:
            retry_after = 1
        fault = SlackFault(Refusal(error, status=status, retry_after=retry_after), after_commit)
        with self.workspace.lock:
            self._api.plan(method, fault, times)

    def deactivate(self, user: str) -> None:
        """Have the directory list the person as deleted from now on."""
        with self.workspace.lock:
            self.workspace.deactivated.add(self.workspace.person(user).id)

    def set_group(self, group_id: str, members: Iterable[str]) -> None:
        """Replace the members of a user group."""
        people = [self.workspace.person(user) for user in dict.fromkeys(members)]
        if any(who.team == PARTNER_TEAM for who in people):
            raise NotPossible("An external person cannot be in a user group.")
        with self.workspace.lock:
            groups = self.workspace.groups
            if group_id not in groups:
                raise NotPossible(f"There is no user group {group_id!r}. Choose one of {', '.join(groups)}.")
            groups[group_id] = replace(groups[group_id], members=tuple(who.id for who in people))

    def share(self, channel: str, shared: bool = True) -> None:
        """Start or stop sharing a channel with another organisation. Its members stay as they are."""
        if channel not in CHANNELS or CHANNELS[channel].is_im:
            raise NotPossible(f"There is no channel {channel!r}.")
        with self.workspace.lock:
            if shared:
                self.workspace.externally_shared.add(channel)
            else:
                self.workspace.externally_shared.discard(channel)

    def make_private(self, channel: str, members: Iterable[str]) -> None:
        """Make a channel private, with just these members. The bot is one only if it is listed."""
        with self.workspace.lock:
            channels = self.workspace.channels
            channels[channel] = replace(channels[channel], is_private=True, members=frozenset(members))

    def move_to_sibling_workspace(self, user: str) -> None:
        """Put the workspace in an Enterprise Grid organisation, and the person in another one of it."""
        with self.workspace.lock:
            self.workspace.is_in_grid = True
            self.workspace.users[user] = replace(self.workspace.person(user), team=SIBLING_TEAM)

    def add_accounts(self, number: int) -> None:
        """Fill the directory with members who never act. They are listed before the others."""
        added = {f"U1{n:07d}": User(f"U1{n:07d}", f"member{n}", f"Member {n}") for n in range(number)}
        with self.workspace.lock:
            self.workspace.users = added | self.workspace.users

    def delete(self, message: Json) -> None:
        """Remove a message, as an admin or a retention policy does. The app is not told."""
        with self.workspace.lock:
            if not (stored := self.workspace.find(message["channel"], message["ts"])):
                raise NotPossible("That message is gone already.")
            self.workspace.remove(message["channel"], stored)

    def disconnect(self, reason: str = "refresh_requested") -> None:
        """Tell every open socket to go. `connected` is false until the app opens another."""
        self._sockets.disconnect(reason)

    def advance(self, seconds: float) -> None:
        """Age triggers, response URLs, uploads and rate limits without waiting."""
        with self.workspace.lock:
            self.workspace.clock_offset += seconds
