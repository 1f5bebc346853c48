"""Slack's message markup: what becomes of typed text, and whom a message notifies."""

import html
import re
from collections.abc import Iterator

from sandbox.slack.directory import CHANNELS, GROUPS, USERS, Json
from sandbox.slack.shapes import objects

# A sample of real top-level domains, leaning towards those that are also column names.
_DOMAINS = (
    "com|org|net|edu|gov|io|ai|co|dev|app|info|biz|me|us|uk|de|fr|in|is|it|at|to|no|py|sh|md|ml|"
    "id|name|email|date|day|data|city|company|group|link|live|phone|zip|store|total|country|events"
)
_BROADCASTS = ("here", "channel", "everyone")
_MENTIONS = (
    {f"@{name.lower()}": f"<@{user.id}>" for user in USERS.values() for name in (user.name, user.handle)}
    | {f"@{group.handle}": f"<!subteam^{group.id}|@{group.handle}>" for group in GROUPS}
    | {f"#{c.name}": f"<#{c.id}|{c.name}>" for c in CHANNELS.values() if not c.is_im}
    | {f"@{name}": f"<!{name}>" for name in _BROADCASTS}
)
_MENTION = "|".join(re.escape(name) for name in sorted(_MENTIONS, key=len, reverse=True))
_BARE_MENTION = rf"(?<![^\W_])(?a:{_MENTION})(?![^\W_]|-)"
_URL_TAIL = r"[^\s<>`|]*[^\s<>`|.,;:!?)'\"*]"
_TYPED = re.compile(
    rf"(?P<url>\bhttps?://{_URL_TAIL})"
    r"|(?P<email>(?<![\w.+-])[\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+)"
    rf"|(?P<mention>{_BARE_MENTION})"
    rf"|(?P<host>(?<![\w.@/-])(?:[a-z0-9][\w-]*\.)+(?:{_DOMAINS})(?![\w-]|\.\w)(?:/{_URL_TAIL})?)"
    r"|[&<>]",
    re.IGNORECASE,
)
_LIVE = re.compile(r"<(?:@([UW][A-Z0-9]+)|!subteam\^(S[A-Z0-9]+)|!(here|channel|everyone))(?:\|[^<>]*)?>")


def as_delivered(typed: str) -> str:
    """Return typed text as an app receives it, with entities, mention tokens and links."""

    def rewrite(match: re.Match[str]) -> str:
        word = html.escape(match[0], quote=False)
        match match.lastgroup:
            case "url":
                return f"<{word}>"
            case "email":
                return f"<mailto:{word}|{word}>"
            case "mention":
                return _MENTIONS[word.lower()]
            case "host":
                return f"<http://{word}|{word}>"
        return word

    return _TYPED.sub(rewrite, typed)


def link_names(mrkdwn: str) -> str:
    """Turn bare @names and #channels into tokens, leaving existing tokens as they are."""
    return re.sub(
        rf"<[^<>]*>|{_BARE_MENTION}",
        lambda match: _MENTIONS.get(match[0].lower(), match[0]),
        mrkdwn,
        flags=re.IGNORECASE,
    )


def _tokens(mrkdwn: str) -> Iterator[str]:
    for user, group, broadcast in _LIVE.findall(mrkdwn):
        yield user or group or f"@{broadcast}"


def pinged_by(message: Json) -> list[str]:
    """List the user ids, group ids, "@here", "@channel" and "@everyone" that it pings, each once."""
    found = list(_tokens(message.get("text", "")))
    for item in objects(message.get("blocks", [])):
        match item.get("type"):
            case "mrkdwn" | "markdown":
                found.extend(_tokens(item["text"] if item.get("verbatim") else link_names(item["text"])))
            case "user":
                found.append(item["user_id"])
            case "usergroup":
                found.append(item["usergroup_id"])
            case "broadcast":
                found.append(f"@{item['range']}")
    return list(dict.fromkeys(found))
