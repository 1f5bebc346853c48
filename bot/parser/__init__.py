"""Reads what a person typed, telling an order from a question, and small talk from both."""

import re
from collections.abc import Callable

from analysis.questions import Ask, Intent
from bot.parser.commands import command
from bot.parser.directory import Directory
from bot.parser.filler import Message, without_manners
from bot.parser.follow_ups import Conversation, carried_over
from bot.parser.orders import card_order, snooze_after_reason, snooze_order
from bot.parser.questions import question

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
_ENDS_IN_A_GLOB = re.compile(r"(?:un)?(?:snooze|mute|silence) [^\s_]\S*_", re.IGNORECASE)


def as_typed(delivered: str) -> str:
    """Undoes what Slack does to typed text."""
    text = _MENTION.sub(" ", delivered[: 2 * MAX_QUESTION_LENGTH])
    text = _LINK.sub(lambda link: link[2] or link[1], text)
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return " ".join(text.translate(_TYPOGRAPHY).split())[:MAX_QUESTION_LENGTH]


def parse(text: str, directory: Callable[[], Directory], conversation: Conversation) -> Ask:
    """Reads a message. The catalog is loaded only for a question."""
    message = without_manners(text[:MAX_QUESTION_LENGTH])
    if not message.text:
        return Ask(Intent.THANKS if message.thanks else Intent.GREETING if message.greets else Intent.HELP)
    if message.text.casefold() == "help":
        return Ask(Intent.HELP)
    if ask := _order(message):
        return ask
    known = directory()
    is_in_thread = conversation.card or conversation.subject
    if message.text.casefold() == "status" and is_in_thread:
        return carried_over(Ask(Intent.STATUS), [], conversation)
    if ask := command(message.text, known):
        return ask if ask.names or ask.pack is not None else carried_over(ask, [], conversation)
    return question(message.text, known, conversation)


def order(text: str) -> Ask | None:
    """Reads a message if it is an order, which takes no catalog."""
    return _order(without_manners(text[:MAX_QUESTION_LENGTH]))


def _order(message: Message) -> Ask | None:
    ask = card_order(message.text) or snooze_order(message.text) or snooze_after_reason(message.text)
    # A note that ends in a question mark, as in "mute everything - bad idea?", makes it all a question.
    if ask is None or "?" not in message.tail or message.requests:
        return ask
    if set(message.tail) == {"?"} and _ENDS_IN_A_GLOB.fullmatch(message.text):
        return snooze_order(message.text + message.tail)
    # "Incident on orders?" asks whether there was one.
    return None
