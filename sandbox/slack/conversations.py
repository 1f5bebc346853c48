"""The Web API methods that look things up: conversations, their history, users and user groups."""

import re
from decimal import Decimal

from sandbox.slack.arguments import Arguments, Refusal
from sandbox.slack.directory import (
    BOT,
    BOT_USER,
    ENTERPRISE,
    PARTNER_TEAM,
    PEOPLE,
    TEAM,
    TEAM_NAME,
    USERS,
    Channel,
    Json,
    User,
    dm,
)
from sandbox.slack.workspace import Workspace

RESTRICTED_PAGE = 15


def known(workspace: Workspace, channel_id: str) -> Channel:
    """Return a channel that the app can see. A private one that it is not in is "not found"."""
    channel = workspace.channels.get(channel_id)
    if channel is None or (channel.is_private and BOT_USER not in channel.members):
        raise Refusal("channel_not_found")
    return channel


def joined(workspace: Workspace, channel_id: str) -> Channel:
    if BOT_USER not in (channel := known(workspace, channel_id)).members:
        raise Refusal("not_in_channel")
    return channel


def _page(name: str, items: list[Json], key: str, args: Arguments, most: int) -> Json:
    """Return one page. Its cursor names the next item, so that new messages do not shift the pages."""
    cursors = [f"next:{item[key]}" for item in items]
    if (cursor := args.text("cursor")) and cursor not in cursors:
        raise Refusal("invalid_cursor")
    start = cursors.index(cursor) if cursor else 0
    end = start + min(args.count("limit", 100), most)
    more = end < len(items)
    return {
        name: items[start:end],
        "has_more": more,
        "response_metadata": {"next_cursor": cursors[end] if more else ""},
    }


def _bound(args: Arguments, name: str, default: str) -> Decimal:
    value = str(args.values.get(name) or "0")
    if not re.fullmatch(r"\d+(\.\d+)?", value):
        raise Refusal(f"invalid_ts_{name}")
    return Decimal(value) or Decimal(default)


def _within(messages: list[Json], args: Arguments) -> list[Json]:
    oldest, latest = _bound(args, "oldest", "0"), _bound(args, "latest", "Infinity")
    edges = (oldest, latest) if args.flag("inclusive") else ()
    return [item for item in messages if oldest < (ts := Decimal(item["ts"])) < latest or ts in edges]


def _messages(workspace: Workspace, messages: list[Json], args: Arguments) -> Json:
    if not args.flag("include_all_metadata"):
        messages = [dict(message) for message in messages]
        for message in messages:
            if "metadata" in message:
                message["metadata"] = {"event_type": message["metadata"]["event_type"]}
    return _page("messages", messages, "ts", args, RESTRICTED_PAGE if workspace.restricted_history else 999)


def _readable(workspace: Workspace, args: Arguments) -> str:
    channel = known(workspace, args.required("channel"))
    args.need_scope(f"{channel.kind}:history")
    return joined(workspace, channel.id).id


def history(workspace: Workspace, args: Arguments) -> Json:
    return _messages(workspace, _within(workspace.top_level(_readable(workspace, args)), args)[::-1], args)


def replies(workspace: Workspace, args: Arguments) -> Json:
    channel = _readable(workspace, args)
    if not (parent := workspace.find(channel, args.required("ts"))):
        raise Refusal("thread_not_found")
    return _messages(workspace, [parent, *_within(workspace.replies(channel, parent["ts"]), args)], args)


def info(workspace: Workspace, args: Arguments) -> Json:
    channel = known(workspace, args.required("channel"))
    args.need_scope(f"{channel.kind}:read")
    shared = channel.id in workspace.externally_shared
    described: Json = {"id": channel.id, "is_im": channel.is_im, "is_archived": False}
    if channel.is_im:
        return {"channel": described | {"user": min(channel.members - {BOT_USER})}}
    described |= {
        "name": channel.name,
        "is_channel": True,
        "is_mpim": channel.is_mpim,
        "is_private": channel.is_private,
        "is_member": BOT_USER in channel.members,
        "is_shared": shared,
        "is_ext_shared": shared,
        "topic": {"value": channel.topic},
    }
    return {"channel": described}


def members(workspace: Workspace, args: Arguments) -> Json:
    channel = known(workspace, args.required("channel"))
    args.need_scope(f"{channel.kind}:read")
    page = _page("members", [{"id": member} for member in sorted(channel.members)], "id", args, 1000)
    return page | {"members": [member["id"] for member in page["members"]]}


def open_dm(_workspace: Workspace, args: Arguments) -> Json:
    if args.required("users") not in PEOPLE:
        raise Refusal("user_not_found")
    return {"channel": {"id": dm(args.text("users"))}}


def auth_test(workspace: Workspace, _args: Arguments) -> Json:
    return {
        "url": f"{workspace.origin}/",
        "team": TEAM_NAME,
        "team_id": TEAM,
        "user": USERS[BOT_USER].handle,
        "user_id": BOT_USER,
        "bot_id": BOT,
        "is_enterprise_install": False,
        **({"enterprise_id": ENTERPRISE} if workspace.is_in_grid else {}),
    }


def user_info(workspace: Workspace, args: Arguments) -> Json:
    if args.text("user") not in workspace.users:
        raise Refusal("user_not_found")
    return {"user": _member(workspace, workspace.users[args.text("user")], args)}


def user_list(workspace: Workspace, args: Arguments) -> Json:
    """List this workspace's accounts, leaving out those of sibling workspaces on Enterprise Grid."""
    listed = [{"id": user.id} for user in workspace.users.values() if user.team == TEAM]
    page = _page("members", listed, "id", args, 999)
    return page | {"members": [_member(workspace, workspace.users[m["id"]], args) for m in page["members"]]}


def user_by_email(workspace: Workspace, args: Arguments) -> Json:
    for user in map(workspace.person, PEOPLE):
        is_addressed = user.team == TEAM and user.email == args.required("email").lower()
        if is_addressed and user.id not in workspace.deactivated:
            return {"user": user.as_json(with_email=True)}
    raise Refusal("users_not_found")


def group_list(workspace: Workspace, args: Arguments) -> Json:
    groups = []
    for group in workspace.groups.values():
        described: Json = {
            "id": group.id,
            "team_id": TEAM,
            "is_usergroup": True,
            "handle": group.handle,
            "name": group.name,
            "date_delete": 0,
        }
        if args.flag("include_users"):
            described["users"] = list(group.members)
        groups.append(described)
    return {"usergroups": groups}


def group_members(workspace: Workspace, args: Arguments) -> Json:
    if not (group := workspace.groups.get(args.required("usergroup"))):
        raise Refusal("no_such_subteam")
    return {"users": list(group.members)}


def _member(workspace: Workspace, user: User, args: Arguments) -> Json:
    described = user.as_json(
        with_email="users:read.email" in args.scopes, deleted=user.id in workspace.deactivated
    )
    if workspace.is_in_grid and user.team != PARTNER_TEAM:
        described["enterprise_user"] = {"id": user.id, "enterprise_id": ENTERPRISE, "teams": [user.team]}
    return described
