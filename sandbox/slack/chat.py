"""The ways an app writes a message: the chat methods, a `response_url`, and the reply to a command."""

import json
import re

from sandbox.slack.arguments import Arguments, Refusal
from sandbox.slack.blockkit import BLOCKS_TOO_LONG, check_blocks, check_view, with_ids
from sandbox.slack.conversations import joined, known
from sandbox.slack.directory import BOT_USER, PEOPLE, Json, dm
from sandbox.slack.files import unusable_images
from sandbox.slack.markup import link_names
from sandbox.slack.shapes import units
from sandbox.slack.workspace import FROM_BOT, Workspace, is_reply

POST_CHARACTERS = 40_000
UPDATE_CHARACTERS = 4_000
# Slack has a cap on metadata but does not say what it is.
METADATA_BYTES = 4_000
RESPONSE_POSTS = 5
RESPONSE_SECONDS = 30 * 60


def _blocks(workspace: Workspace, args: Arguments) -> list[Json]:
    blocks = args.structure("blocks", "invalid_blocks_format")
    if blocks is None:
        return []
    if not isinstance(blocks, list):
        raise Refusal("invalid_blocks_format")
    if problems := check_blocks(blocks) or unusable_images(workspace, blocks):
        too_long = problems[0].startswith(BLOCKS_TOO_LONG)
        raise Refusal("msg_blocks_too_long" if too_long else "invalid_blocks", problems)
    return with_ids(blocks)


def _content(workspace: Workspace, args: Arguments) -> Json:
    if args.values.get("attachments"):
        raise Refusal("invalid_attachments", ["the local Slack takes blocks, not attachments"])
    text, blocks = args.text("text")[:POST_CHARACTERS], _blocks(workspace, args)
    if not text and not blocks:
        raise Refusal("no_text")
    if args.flag("link_names") or args.text("parse") == "full":
        text = link_names(text)
    return {"text": text, "blocks": blocks} if blocks else {"text": text}


def _metadata(args: Arguments) -> tuple[Json, Json]:
    """Return the metadata for the message and for the response. Bad metadata only causes a warning."""
    match metadata := args.structure("metadata", "invalid_metadata_format"):
        case None:
            return {}, {}
        case {"event_type": str(kind), "event_payload": dict()} if re.fullmatch(r"[A-Za-z0-9_-]+", kind):
            if len(json.dumps(metadata)) > METADATA_BYTES:
                raise Refusal("metadata_too_large")
            return {"metadata": metadata}, {}
    warning = "invalid_metadata_schema"
    return {}, {"warning": warning, "response_metadata": {"warnings": [warning]}}


def _destination(workspace: Workspace, args: Arguments) -> str:
    """Resolve where to post. Unlike an update, a post also accepts a channel's name or a person's id."""
    named = args.required("channel")
    by_name = {channel.name: channel.id for channel in workspace.channels.values() if not channel.is_im}
    return joined(workspace, dm(named) if named in PEOPLE else by_name.get(named.removeprefix("#"), named)).id


def post_message(workspace: Workspace, args: Arguments) -> Json:
    channel, content = _destination(workspace, args), _content(workspace, args)
    metadata, warnings = _metadata(args)
    message = workspace.post(channel, FROM_BOT | content | metadata, args.text("thread_ts"))
    if args.flag("reply_broadcast") and is_reply(message):
        message["subtype"] = "thread_broadcast"
    return {"channel": channel, "ts": message["ts"], "message": message} | warnings


def post_ephemeral(workspace: Workspace, args: Arguments) -> Json:
    channel, user = _destination(workspace, args), args.required("user")
    if user not in workspace.channels[channel].members:
        raise Refusal("user_not_in_channel")
    message = workspace.post(channel, FROM_BOT | _content(workspace, args), args.text("thread_ts"), to=user)
    return {"message_ts": message["ts"]}


def _has_rich_text(content: Json) -> bool:
    return any(block["type"] == "rich_text" for block in content.get("blocks", []))


def update(workspace: Workspace, args: Arguments) -> Json:
    channel = joined(workspace, args.required("channel")).id
    if not (message := workspace.find(channel, args.required("ts"))):
        raise Refusal("message_not_found")
    if message["user"] != BOT_USER:
        raise Refusal("cant_update_message")
    if units(args.text("text")) > UPDATE_CHARACTERS:
        raise Refusal("msg_too_long")
    content = _content(workspace, args)
    if "blocks" in content and _has_rich_text(message) and not _has_rich_text(content):
        raise Refusal("block_mismatch", ["rich-text blocks cannot be replaced with other kinds"])
    metadata, warnings = _metadata(args)
    workspace.rewrite(message, content | metadata)
    return {"channel": channel, "ts": message["ts"], "text": message["text"], "message": message} | warnings


def permalink(workspace: Workspace, args: Arguments) -> Json:
    channel = known(workspace, args.required("channel")).id
    if not (message := workspace.find(channel, args.required("message_ts"))):
        raise Refusal("message_not_found")
    url = f"{workspace.origin}/archives/{channel}/p{message['ts'].replace('.', '')}"
    if is_reply(message):
        url += f"?thread_ts={message['thread_ts']}&cid={channel}"
    return {"channel": channel, "permalink": url}


def validate(_workspace: Workspace, args: Arguments) -> Json:
    given = {name: args.structure(name) for name in ("blocks", "message", "view") if name in args.values}
    match list(given.items()):
        case [("blocks", blocks)] | [("message", {"blocks": blocks})]:
            problems = check_blocks(blocks)
        case [("message", {"text": str()})]:
            problems = []
        case [("view", view)]:
            problems = check_view(view)
        case _:
            raise Refusal("invalid_arguments", ["must provide exactly one of blocks, message and view"])
    if problems:
        raise Refusal(f"invalid_{next(iter(given))}", problems)
    return {}


def reply(workspace: Workspace, user: str, channel: str, args: Arguments) -> None:
    """Answer one person's action. It needs no membership, and is private unless it says otherwise."""
    viewer = None if args.text("response_type") == "in_channel" else user
    workspace.post(channel, FROM_BOT | _content(workspace, args), args.text("thread_ts"), to=viewer)


def respond(workspace: Workspace, key: str, args: Arguments) -> Json:
    if not (url := workspace.response_urls.get(key)):
        raise Refusal("invalid_url", status=404)
    if workspace.now() - url.issued_at > RESPONSE_SECONDS:
        raise Refusal("expired_url", status=404)
    if url.posts >= RESPONSE_POSTS:
        raise Refusal("used_url", status=404)
    source = workspace.find(url.channel, url.source_ts, url.user)
    # An app that leaves `replace_original` out overwrites the message that was clicked.
    replaces = args.values.get("replace_original") is None or args.flag("replace_original")
    if source and args.flag("delete_original"):
        workspace.remove(url.channel, source)
    elif source and replaces:
        workspace.rewrite(source, _content(workspace, args))
    else:
        reply(workspace, url.user, url.channel, args)
    url.posts += 1
    return {}
