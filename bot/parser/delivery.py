"""Undoes what Slack does to typed text."""

import re

MAX_QUESTION_LENGTH = 2000

_MENTION = re.compile(r"<@[UW]\w+(?:\|[^<>]*)?>[:,]?")
_LINK = re.compile(r"<(?:mailto:|https?://)?([^<>|]*)(?:\|([^<>]*))?>")
_TYPOGRAPHY = str.maketrans(
    {
        **dict.fromkeys("\u2018\u2019", "'"),
        **dict.fromkeys("\u201c\u201d", '"'),
        **dict.fromkeys("\u2013\u2014", "--"),
        "\u2011": "-",
        "\u2026": "...",
        "\u200b": "",
    }
)


def as_typed(delivered: str) -> str:
    text = _MENTION.sub(" ", delivered[: 2 * MAX_QUESTION_LENGTH])
    text = _LINK.sub(lambda link: link[2] or link[1], text)
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return " ".join(text.translate(_TYPOGRAPHY).split())[:MAX_QUESTION_LENGTH]
