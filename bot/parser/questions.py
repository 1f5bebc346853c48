"""Turns a question in plain words into the query that it asks. Nothing here can give an order."""

import re
from collections.abc import Sequence
from dataclasses import replace

from analysis.questions import Ask, Intent
from bot.parser import features
from bot.parser.directory import Directory, Kind
from bot.parser.follow_ups import (
    MAY_HAVE_A_SUBJECT,
    Conversation,
    asked_again,
    carried_over,
    points_at_card,
)
from bot.parser.reading import Reading, settled, take_apart, topic_of
from bot.parser.spans import Mention
from bot.parser.words import bare, distinct

_ABOUT_METRICS = (
    Intent.WHY,
    Intent.STATUS,
    Intent.UNPOSTED,
    Intent.UPSTREAM,
    Intent.OVERVIEW,
    Intent.CONNECT,
    Intent.OWNERS,
    Intent.HISTORY,
)
_KINDS_REACHED = {"dashboards": "dashboard", "models": "model", "metrics": "metric", "tables": "table"}
_PACK = re.compile(
    r"(?<!\S)(?:under|against|violates?|compl(?:y|iant) with) (?:the |our )?(?:policy )?"
    r"(?!(?:the|our)\b|\d)(?P<pack>eu ai act|[\w`-]+?)(?: policy| pack| rules)?$",
    re.IGNORECASE,
)


def question(text: str, directory: Directory, conversation: Conversation) -> Ask:
    reading = settled(take_apart(text, directory), directory, conversation)
    intent = topic_of(reading)
    law = _PACK.search(text)
    pack = bare(law["pack"]) if law else ""
    if law and (pack.casefold() == "policy" or directory.find(pack).kind is Kind.UNKNOWN):
        rest = take_apart(text[: law.start()], directory)
        is_of_data = all(one.is_data for one in rest.named)
        if is_of_data and (intent is Intent.RESTRICTED or topic_of(rest) is Intent.REACH):
            ask = _ask(Intent.REACH, rest, directory, conversation)
            return replace(ask, pack="" if pack.casefold() == "policy" else pack.replace(" ", "_"))
    if intent is Intent.HELP:
        return Ask(intent, note=text)
    return _ask(intent, reading, directory, conversation)


def _ask(intent: Intent, reading: Reading, directory: Directory, conversation: Conversation) -> Ask:
    tokens = reading.tokens
    if intent is Intent.SNOOZES:
        return Ask(intent)
    if not reading.named:
        return carried_over(Ask(intent, note=_note(intent, tokens)), tokens, conversation)
    is_of_card = conversation.card and "between" not in tokens
    if intent is Intent.CONNECT and len(reading.sides) == 1 < len(reading.named) and not is_of_card:
        reading = Reading(reading.said, [reading.named[:1], reading.named[1:]])  # "A path between a and b".
    if _is_asked_again(intent, reading, conversation):
        return asked_again(reading.named, directory, conversation)
    subject = _subject(intent, reading.named)
    if intent is Intent.UNKNOWN and subject.is_guessed:
        return Ask(intent)
    intent = _for_subject(intent, subject, len(reading.sides), conversation)
    sides = tuple(tuple(_name(intent, one) for one in side) for side in reading.sides)
    is_several = intent is Intent.CONNECT or len(reading.named) > 1
    ask = Ask(intent, distinct(_name(intent, subject)), note=_note(intent, tokens), sides=sides * is_several)
    if (
        intent in (*MAY_HAVE_A_SUBJECT, Intent.STATUS, Intent.AUDIT)
        and conversation.card
        and points_at_card(tokens[: _place(tokens)])
    ):
        # "Is this recalled, or still scoring customers?" is about the card first.
        every = (conversation.card, *(name for side in sides for name in side))
        return replace(ask, names=every[:1], sides=(every,))
    if intent is Intent.RESTRICTED and subject.entry.kind is Kind.COLUMN:
        return replace(ask, intent=Intent.REACH, pack="")
    return carried_over(ask, tokens, conversation) if intent is Intent.CONNECT and len(sides) == 1 else ask


def _place(tokens: Sequence[str]) -> int:
    """Returns where the first name stands, less a "this" that belongs to it, as in "this orders table"."""
    return max(next(at for at, token in enumerate(tokens) if features.is_slot(token)) - 1, 0)


def _is_asked_again(intent: Intent, reading: Reading, conversation: Conversation) -> bool:
    """Tells "what about orders?", a bare name, and "does it use orders too?" after a path."""
    if intent is Intent.CONNECT:
        return len(reading.sides) == 1 and "this" not in reading.tokens and conversation.is_about_a_path
    others = len(features.without_padding(reading.tokens)) - len(reading.named)
    is_short = intent is Intent.UNKNOWN and conversation.previous is not None and others <= 2
    return intent is Intent.SAME or is_short or (intent is Intent.OVERVIEW and not others)


def _subject(intent: Intent, named: Sequence[Mention]) -> Mention:
    """Picks the subject: for a reach what could be changed, and otherwise what could suffer."""
    if intent in (Intent.REACH, Intent.CONNECT):
        return min(named, key=lambda one: not one.is_data)
    return min(named, key=lambda one: (not one.is_known, intent is not Intent.HISTORY and one.is_data))


def _for_subject(intent: Intent, subject: Mention, sides: int, conversation: Conversation) -> Intent:
    """Returns the question that a topic asks about that kind of thing."""
    kind, has_context = subject.entry.kind, bool(conversation.card or conversation.subject)
    if intent is Intent.REACH and conversation.card and kind in (Kind.MODEL, Kind.DASHBOARD, Kind.METRIC):
        return Intent.CONNECT  # "Will churn break?"
    if intent is Intent.CONNECT and sides == 1 and not has_context:
        return Intent.REACH if subject.is_data or not subject.is_known else Intent.OVERVIEW
    if intent in (Intent.RISK, Intent.OPEN):
        return Intent.STATUS if subject.is_known else intent
    if intent is Intent.LEAKING and kind in (Kind.MODEL, Kind.UNKNOWN):
        return Intent.AUDIT
    if kind is Kind.METRIC and not subject.entry.targets and intent in (Intent.REACH, Intent.LEAKING):
        return Intent.OVERVIEW
    return intent


def _name(intent: Intent, one: Mention) -> str:
    is_metric = one.entry.metric and (intent in _ABOUT_METRICS or not one.entry.targets)
    return (
        one.entry.metric if is_metric and not (intent is Intent.CONNECT and one.entry.targets) else one.typed
    )


def _note(intent: Intent, tokens: Sequence[str]) -> str:
    if intent in (Intent.AUDIT, Intent.LEAKING):
        return "technical" * any(token.startswith("technical") for token in tokens)
    kinds = {_KINDS_REACHED[token] for token in tokens if token in _KINDS_REACHED}
    return kinds.pop() if intent is Intent.REACH and len(kinds) == 1 else ""
