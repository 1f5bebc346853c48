"""Reads a question: first its names, then the topic of what is left. Nothing here can give an order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from analysis.questions import Ask, Intent
from bot.parser import features, linear, mentions
from bot.parser.directory import Directory, Kind
from bot.parser.follow_ups import NEED_A_SUBJECT, Conversation, asked_again, carried_over
from bot.parser.spans import Mention, last_resort
from bot.parser.words import Word, bare, distinct, words

_MOST_WORDS, _SHORT = 80, 6
# Each heading of the training phrasings, and the question that it asks.
TOPICS = {
    "reach": Intent.REACH,
    "connects": Intent.CONNECT,
    "upstream": Intent.UPSTREAM,
    "why": Intent.WHY,
    "status": Intent.STATUS,
    "owners": Intent.OWNERS,
    "history": Intent.HISTORY,
    "risk": Intent.RISK,
    "leak": Intent.LEAKING,
    "restricted": Intent.RESTRICTED,
    "recalled": Intent.RECALLED,
    "late": Intent.LATE,
    "open": Intent.OPEN,
    "snoozes": Intent.SNOOZES,
    "unposted": Intent.UNPOSTED,
    "overview": Intent.OVERVIEW,
    "same": Intent.SAME,
    "help": Intent.HELP,
    "other": Intent.UNKNOWN,
}
_LEAST_CHANCE = 0.3
_LEAST_CHANCE_TO_REASSURE = 0.5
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


@dataclass(frozen=True, slots=True)
class Reading:
    """A question, taken apart."""

    said: Sequence[Word]
    sides: Sequence[Sequence[Mention]]

    @property
    def named(self) -> list[Mention]:
        return [one for side in self.sides for one in side]

    @property
    def tokens(self) -> list[str]:
        """The words, with a slot in place of each name."""
        tokens = [word.key for word in self.said]
        for one in reversed(self.named):
            tokens[one.start : one.end] = [features.slot(one.entry.kind)]
        return [token for token in tokens if token]


def question(text: str, directory: Directory, conversation: Conversation) -> Ask:
    reading = _settled(_read(text, directory), directory, conversation)
    intent = _intent(reading)
    law = _PACK.search(text)
    pack = bare(law["pack"]) if law else ""
    if law and (pack.casefold() == "policy" or directory.find(pack).kind is Kind.UNKNOWN):
        rest = _read(text[: law.start()], directory)
        is_of_data = all(one.is_data for one in rest.named)
        if is_of_data and (intent is Intent.RESTRICTED or _intent(rest) is Intent.REACH):
            ask = _ask(Intent.REACH, rest, directory, conversation)
            return replace(ask, pack="" if pack.casefold() == "policy" else pack.replace(" ", "_"))
    if intent is Intent.HELP:
        return Ask(intent, note=text)
    return _ask(intent, reading, directory, conversation)


def _read(text: str, directory: Directory) -> Reading:
    said = words(text)[-_MOST_WORDS:]
    return Reading(said, mentions.sides(said, directory))


def _settled(reading: Reading, directory: Directory, conversation: Conversation) -> Reading:
    """Decides whether doubtful words are the name: they are if the topic needs one and has no other."""
    said, named = reading.said, reading.named
    nameless, has_subject = Reading(said, []), bool(conversation.card or conversation.subject)
    points = has_subject and any(word.key in (*features.POINTERS, "here") for word in said)
    if (
        points
        and all(one.is_weak for one in named)
        and _intent(reading) not in (Intent.REACH, Intent.CONNECT)
    ):
        return nameless
    if not all(one.is_guessed for one in named) or (named and directory.has_near(named[0].typed)):
        return reading
    if points or (has_subject and (not named or len(said) > _SHORT)):
        return nameless
    if _intent(nameless) not in NEED_A_SUBJECT and _intent(reading) not in (*NEED_A_SUBJECT, Intent.SAME):
        return nameless
    if not has_subject and (word := last_resort(said, directory)):
        return Reading(said, [[word]])
    return reading if _intent(nameless) in (*NEED_A_SUBJECT, Intent.SAME, Intent.UNKNOWN) else nameless


def _intent(reading: Reading) -> Intent:
    """Returns the likeliest topic, or UNKNOWN if it is not likely enough to answer."""
    found = linear.load("topics").chances(features.of_question(reading.tokens))
    chances = {TOPICS[topic]: chance for topic, chance in found.items()}
    if len(reading.sides) > 1:
        # Whichever way a question about lineage runs between two names, the path answers it.
        chances[Intent.CONNECT] += chances.pop(Intent.REACH) + chances.pop(Intent.UPSTREAM)
    intent = max(chances, key=chances.__getitem__)
    # These answers could be taken for an all-clear if they were to another question.
    is_of_an_end = bool(reading.named) and all(one.is_known and not one.is_data for one in reading.named)
    reassures = intent is Intent.STATUS or (intent is Intent.REACH and is_of_an_end)
    return (
        intent
        if chances[intent] >= (_LEAST_CHANCE_TO_REASSURE if reassures else _LEAST_CHANCE)
        else Intent.UNKNOWN
    )


def _ask(intent: Intent, reading: Reading, directory: Directory, conversation: Conversation) -> Ask:
    tokens = reading.tokens
    if intent is Intent.SNOOZES:
        return Ask(intent)
    if not reading.named:
        return carried_over(Ask(intent, note=_note(intent, tokens)), tokens, conversation)
    if (
        intent is Intent.CONNECT
        and len(reading.sides) == 1 < len(reading.named)
        and not (conversation.card and "between" not in tokens)
    ):
        reading = Reading(reading.said, [reading.named[:1], reading.named[1:]])  # "A path between a and b".
    subject = _subject(intent, reading.named)
    most_words = {
        Intent.SAME: _MOST_WORDS,
        Intent.OVERVIEW: 1,
        Intent.UNKNOWN: 3 * bool(conversation.previous),
    }
    if len(features.without_padding(tokens)) <= most_words.get(intent, 0):
        return asked_again(subject, directory, conversation)
    if (
        intent is Intent.CONNECT
        and len(reading.named) == 1
        and conversation.is_about_a_path
        and "this" not in tokens
    ):
        return asked_again(subject, directory, conversation)  # "Does it use orders too?"
    if intent is Intent.UNKNOWN and subject.is_guessed:
        return Ask(intent)
    intent = _for_subject(intent, subject, len(reading.sides), conversation)
    sides = tuple(tuple(_name(intent, one) for one in side) for side in reading.sides)
    is_several = intent is Intent.CONNECT or len(reading.named) > 1
    ask = Ask(intent, distinct(_name(intent, subject)), note=_note(intent, tokens), sides=sides * is_several)
    if intent is Intent.RESTRICTED and subject.entry.kind is Kind.COLUMN:
        return replace(ask, intent=Intent.REACH, pack="")
    return carried_over(ask, tokens, conversation) if intent is Intent.CONNECT and len(sides) == 1 else ask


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
