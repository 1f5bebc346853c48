"""Reads an order to post a card. It must open the message: a mere mention of an incident is a question."""

import re

from analysis.questions import Ask, Intent
from bot.parser.naming import bare, thing_named, words
from bot.parser.vocabulary import ASKING

_INCIDENT = re.compile(
    r"(?:(?:report|log|record|file|raise|create|declare|add|open(?= an? )|(?:we had|there was)(?= an? )) "
    r"(?:an? )?(?:new )?)?incident(?: (?:on|in|for|with|about|against))?(?= |$)",
    re.IGNORECASE,
)
_DAY = re.compile(r"(?:^| )(?:(?:on|from|for) )?(\d{4}-\d\d-\d\d|today|yesterday)$", re.IGNORECASE)
_RECALL = re.compile(
    r"(?:(?:start|propose|open|begin|do|issue|run) (?:an? )?recall(?: (?:of|for|on))?"
    r"|recall(?: (?:everything|anything|whatever|(?:all |the )?models)(?: that)?"
    r" (?:trained on|learn(?:ed|t) from))?)(?= |$)",
    re.IGNORECASE,
)
_PERIOD = re.compile(
    r"(?:^| )(?:--)?(?:from|since|between) (\S+)(?: (?:(?:--)?(?:to|until)|through|and|--) (\S+))?$",
    re.IGNORECASE,
)
_REASON = re.compile(r": |:$|,? because |,? reason:? | -{1,2} (?!\d)", re.IGNORECASE)
_LOOKING = frozenset({"history", "list", "log", "status", "count", "timeline", "any", "anything"})


def order(text: str) -> Ask | None:
    head, note = with_reason(text)
    if verb := _INCIDENT.match(head):
        rest = head[verb.end() :]
        day = _DAY.search(rest)
        name = rest[: day.start() if day else None].strip()
        is_listing = verb[0].casefold() == "incident" and name.casefold().partition(" ")[0] in _LOOKING
        if not (asks(name) or is_listing or "?" in name):
            return Ask(Intent.INCIDENT, thing_named(name), day[1] if day else "", note)
    if verb := _RECALL.match(text):
        rest = text[verb.end() :]
        period = _PERIOD.search(rest)
        name = rest[: period.start() if period else None].strip()
        first, last = period.groups("") if period else ("", "")
        if not asks(name):
            # A recall reads one spelling only.
            names = thing_named(name)[-1:] if name.casefold().startswith("the ") else (bare(name),)
            return Ask(Intent.RECALL, names if name else (), first, last_day=last)
    return None


def with_reason(text: str) -> tuple[str, str]:
    found = _REASON.search(text)
    return (text[: found.start()].rstrip(), text[found.end() :].strip()) if found else (text, "")


def asks(name: str) -> bool:
    """Tells whether the rest of a sentence stands where the name should, as in "recall what happened"."""
    said = words(name)
    # With a capital it is part of a title, such as "Who Buys".
    asking = any(word.key in ASKING and word.text.islower() for word in said)
    return asking or (len(said) > 1 and said[0].key in _LOOKING)
