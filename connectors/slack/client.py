"""Sends to Slack, and sorts its failures into refused, busy and outcome unknown."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from enum import Enum, auto
from http.client import HTTPException
from typing import Any, NamedTuple

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse

from analysis.errors import HeadwaterError
from analysis.evidence.people import Person

Message = dict[str, Any]

_UNKNOWN = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
# Nothing was done, and it will work later. The last two come while a workspace moves to Enterprise Grid.
_BUSY = {"ratelimited", "rate_limited", "message_limit_exceeded", "team_added_to_org", "org_login_required"}
_CLOCK_SKEW_SECONDS = 60
SHARED = "shared_with_another_organisation"
_CHECK_TOKEN = "Check SLACK_BOT_TOKEN: it is the Bot User OAuth Token, which starts with xoxb-."
_FIXES = {
    SHARED: "List the channel under slack.shared_channels, or set another.",
    "not_in_channel": "Invite the bot to the channel.",
    "channel_not_found": "Check the channel's id in the settings, and invite the bot to it.",
    "is_archived": "Unarchive the channel, or set another.",
    "missing_scope": "Add the scopes in the manifest from `headwater init`, and reinstall the app.",
    **dict.fromkeys(("invalid_auth", "not_authed", "token_revoked", "token_expired"), _CHECK_TOKEN),
    **dict.fromkeys(("account_inactive", "not_allowed_token_type"), _CHECK_TOKEN),
}


class UserGroup(NamedTuple):
    id: str
    handle: str
    members: tuple[str, ...]


class AccountType(Enum):
    MEMBER = auto()  # Of this workspace, or on Enterprise Grid of any in the organisation.
    GUEST = auto()
    OUTSIDER = auto()  # Of another organisation, or a bot.


class Account(NamedTuple):
    person: Person
    standing: AccountType
    is_deactivated: bool = False


class Installation(NamedTuple):
    is_bot: bool
    scopes: frozenset[str] | None  # None if Slack does not say.


class SlackError(HeadwaterError):
    pass


class RefusedError(SlackError):
    """Slack refused the request, so nothing was posted."""

    def __init__(self, code: str, details: Sequence[object] = ()) -> None:
        super().__init__(f"Slack refused: {code}. {_FIXES.get(code, '')}".strip())
        self.code = code
        self.details = details


class BusyError(SlackError):
    def __init__(self, retry_after: float) -> None:
        super().__init__(f"Slack asks to wait {retry_after:g} s.")
        self.retry_after = retry_after


class OutcomeUnknownError(SlackError):
    """Slack gave no clear answer, so the message may have been posted."""


class Slack:
    """Calls Slack's Web API. The client must have no retry handlers, as the SDK's can post twice."""

    def __init__(self, client: WebClient) -> None:
        self._client = client
        self._bot_id: str | None = None
        self._home: set[str] = set()

    def check(self) -> None:
        identity = _call(self._client.auth_test)
        self._home = set(filter(None, (identity["team_id"], identity["enterprise_id"])))
        self._bot_id = identity["bot_id"]

    def installation(self) -> Installation:
        identity = _call(self._client.auth_test)
        listed = _header(identity.headers, "x-oauth-scopes")
        scopes = frozenset(map(str.strip, listed.split(","))) if listed else None
        return Installation(bool(identity["bot_id"]), scopes)

    def socket_url(self, app_token: str) -> str:
        try:
            return str(_call(self._client.apps_connections_open, app_token=app_token)["url"])
        except RefusedError as error:
            raise SlackError(socket_advice(error.code)) from None

    def validate(self, shown: Message) -> str:
        """Return what Slack's checker finds wrong with a message or view, or "". It posts nothing."""
        try:
            _call(self._client.blocks_validate, **{"view" if "type" in shown else "message": shown})
        except RefusedError as error:
            if error.code not in ("invalid_blocks", "invalid_message", "invalid_view"):
                raise
            return str(error.details[0])[:300] if error.details else error.code
        return ""

    def post(
        self, channel: str, message: Message, marker: str, thread_ts: str | None = None
    ) -> tuple[str, str]:
        """Post a message, tagged with `marker` for `find`, and return its channel id and ts."""
        first, *rest = message["blocks"]
        response = _call(
            self._client.chat_postMessage,
            channel=channel,
            thread_ts=thread_ts,
            text=message["text"],
            blocks=[{**first, "block_id": marker}, *rest],
            metadata={"event_type": "headwater_post", "event_payload": {"key": marker}},
            parse="none",
            unfurl_links=False,
            unfurl_media=False,
        )
        return response["channel"], response["ts"]

    def find(self, channel: str, marker: str, since: datetime, thread_ts: str | None = None) -> str | None:
        """Return the ts of our post with that marker, if it arrived."""
        if self._bot_id is None:
            self.check()
        oldest = str(int(since.timestamp()) - _CLOCK_SKEW_SECONDS)
        query = {"channel": channel, "oldest": oldest, "include_all_metadata": True}
        if thread_ts:
            pages = _pages(self._client.conversations_replies, ts=thread_ts, **query)
        else:
            pages = _pages(self._client.conversations_history, **query)
        for message in (message for page in pages for message in page["messages"]):
            marked = marker in json.dumps([message.get("metadata"), message.get("blocks")])
            if marked and message.get("bot_id") == self._bot_id:
                return str(message["ts"])
        return None

    def update(self, channel: str, ts: str, message: Message) -> None:
        _call(self._client.chat_update, channel=channel, ts=ts, parse="none", **message)

    def remove_blocks(self, channel: str, ts: str, text: str) -> None:
        _call(self._client.chat_update, channel=channel, ts=ts, parse="none", text=text)

    def has_message(self, channel: str, ts: str) -> bool:
        """Tell whether a message still exists. A deleted one that has replies leaves a tombstone."""
        only = {"ts": ts, "oldest": ts, "latest": ts, "inclusive": True, "limit": 2}
        try:
            found = _call(self._client.conversations_replies, channel=channel, **only)["messages"]
        except RefusedError as error:
            if error.code != "thread_not_found":
                raise
            return False
        return not any(message["ts"] == ts and message.get("subtype") == "tombstone" for message in found)

    def update_view(self, view_id: str, view: Message) -> None:
        _call(self._client.views_update, view_id=view_id, view=view)

    def respond(self, url: str, message: Message, replace: bool) -> None:
        webhook = WebhookClient(
            url, timeout=self._client.timeout, proxy=self._client.proxy, retry_handlers=[]
        )
        try:
            response = webhook.send_dict({**message, "replace_original": replace})
        except (OSError, HTTPException) as error:
            raise _unreachable(error) from None
        if response.status_code != 200:
            raise _failure(response.status_code, response.body[:80], response.headers)

    def upload(
        self, channel: str | None, name: str, title: str, content: bytes, thread_ts: str | None = None
    ) -> str:
        """Upload a file and return its id. With no channel it stays private, for an image block."""
        place = {"channel": channel, "thread_ts": thread_ts}
        response = _call(self._client.files_upload_v2, filename=name, title=title, content=content, **place)
        return str(response["file"]["id"])

    def direct_channel(self, user: str) -> str:
        return str(_call(self._client.conversations_open, users=user)["channel"]["id"])

    def publish_home(self, user: str, view: Message) -> None:
        _call(self._client.views_publish, user_id=user, view=view)

    def channel_info(self, channel: str) -> Message:
        return dict(_call(self._client.conversations_info, channel=channel)["channel"])

    def channel_members(self, channel: str) -> set[str]:
        pages = _pages(self._client.conversations_members, channel=channel, limit=1000)
        return {member for page in pages for member in page["members"]}

    def whisper(self, channel: str, user: str, message: Message) -> None:
        _call(self._client.chat_postEphemeral, channel=channel, user=user, **message)

    def user_groups(self) -> list[UserGroup]:
        groups = _call(self._client.usergroups_list, include_users=True)["usergroups"]
        return [
            UserGroup(group["id"], group.get("handle", ""), tuple(group.get("users") or ()))
            for group in groups
            if not group.get("date_delete")
        ]

    def account(self, user: str) -> Account:
        """Look up one user, including people of sibling workspaces, whom `accounts` does not list."""
        try:
            return self._account(_call(self._client.users_info, user=user)["user"])
        except RefusedError as error:
            if error.code not in ("user_not_found", "user_not_visible"):
                raise
            return Account(Person(user, user), AccountType.OUTSIDER)

    def accounts(self, cursor: str | None) -> tuple[list[Account], str | None]:
        """Return one page of this workspace's members and guests, and the next page's cursor if any."""
        page = _call(self._client.users_list, cursor=cursor, limit=500)
        found = map(self._account, page["members"])
        insiders = [account for account in found if account.standing is not AccountType.OUTSIDER]
        return insiders, _next_cursor(page)

    def _account(self, user: Message) -> Account:
        if self._bot_id is None:
            self.check()
        profile, grid = user.get("profile") or {}, (user.get("enterprise_user") or {}).get("enterprise_id")
        names = (profile.get("real_name"), profile.get("display_name"), user.get("name") or user["id"])
        name, *other_names = filter(None, names)
        if user.get("is_bot") or user.get("is_stranger") or not {user.get("team_id"), grid} & self._home:
            standing = AccountType.OUTSIDER
        elif user.get("is_restricted") or user.get("is_ultra_restricted"):
            standing = AccountType.GUEST
        else:
            standing = AccountType.MEMBER
        person = Person(user["id"], name, profile.get("email") or "", tuple(other_names))
        return Account(person, standing, bool(user.get("deleted")))

    def permalink(self, channel: str, ts: str) -> str:
        return str(_call(self._client.chat_getPermalink, channel=channel, message_ts=ts)["permalink"])


def socket_advice(cause: str) -> str:
    return (
        f"Slack did not open a Socket Mode connection ({cause}). Check SLACK_APP_TOKEN: "
        "it is an app-level token (xapp-…) with the scope connections:write."
    )


def _pages(method: Callable[..., SlackResponse], **arguments: Any) -> Iterator[SlackResponse]:
    yield (page := _call(method, **arguments))
    while cursor := _next_cursor(page):
        yield (page := _call(method, cursor=cursor, **arguments))


def _next_cursor(page: SlackResponse) -> str | None:
    return (page["response_metadata"] or {}).get("next_cursor") or None


def _call(method: Callable[..., SlackResponse], **arguments: Any) -> SlackResponse:
    try:
        return method(**arguments)
    except SlackApiError as error:
        response = error.response
        if not isinstance(response, SlackResponse):
            raise _unreachable(error) from None
        data = response.data if isinstance(response.data, dict) else {}
        details = data.get("errors") or (data.get("response_metadata") or {}).get("messages") or ()
        raise _failure(response.status_code, data.get("error", "")[:80], response.headers, details) from None
    except (OSError, HTTPException, SlackClientError) as error:
        raise _unreachable(error) from None


def _failure(status: int, code: str, headers: dict[str, Any], details: Sequence[object] = ()) -> SlackError:
    if status == 429 or code in _BUSY:
        wait = _header(headers, "retry-after")
        return BusyError(int(wait) if wait.isdecimal() else 5)
    if status >= 500 or code in _UNKNOWN:
        return OutcomeUnknownError(f"Slack failed with {code or status}.")
    return RefusedError(code or str(status), details)


def _header(headers: dict[str, Any], wanted: str) -> str:
    return next((str(value) for name, value in headers.items() if name.lower() == wanted), "")


def _unreachable(error: Exception) -> OutcomeUnknownError:
    return OutcomeUnknownError(
        f"Cannot reach Slack ({type(error).__name__}). Check the network and any proxy."
    )
