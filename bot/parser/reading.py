"""Takes a question apart into its names and its topic, each of which helps to decide the other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from analysis.questions import Intent
from bot.parser import features, linear, mentions
from bot.parser.directory import Directory, Kind
from bot.parser.follow_ups import (
    MAY_HAVE_A_SUBJECT,
    NEED_A_SUBJECT,
    Conversation,
    asks_for_many,
)
from bot.parser.spans import Mention, after_article, last_resort
from bot.parser.words import Word, words

_MOST_WORDS, _SHORT = 80, 5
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


def take_apart(text: str, directory: Directory) -> Reading:
    """Of a long message it reads the sentences that ask something, or else the last words."""
    said = words(text)
    if len(said) > _MOST_WORDS:
        asking = [sentence for sentence in re.split(r"(?<=[.?!]) ", text) if sentence.endswith("?")]
        said = (words(" ".join(asking)) or said)[-_MOST_WORDS:]
    return Reading(said, mentions.sides(said, directory))


def topic_of(reading: Reading) -> Intent:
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


def settled(reading: Reading, directory: Directory, conversation: Conversation) -> Reading:
    """Decides whether doubtful words are the name: they are if the topic needs one and has no other."""
    said, named = reading.said, reading.named
    nameless, has_subject = Reading(said, []), bool(conversation.card or conversation.subject)
    points = has_subject and any(word.key in (*features.POINTERS, "here") for word in said)
    intent = topic_of(reading)
    if not (named or has_subject) and (titled := after_article(said, directory)):
        return Reading(said, [[titled]])
    if points and all(one.is_weak for one in named):
        is_column = any(one.entry.kind is Kind.COLUMN for one in named)
        return reading if intent is Intent.CONNECT or (intent is Intent.REACH and is_column) else nameless
    if (
        named
        and all(one.is_weak for one in named)
        and intent in MAY_HAVE_A_SUBJECT
        and asks_for_many(reading.tokens)
    ):
        return nameless
    if intent in (Intent.OVERVIEW, Intent.UNKNOWN) and len(named) == 1 and named[0].entry.kind is Kind.COLUMN:
        return _of_the_table(reading, directory)
    # That a table does not reach something which was only guessed at would read as an all-clear.
    is_half = intent is Intent.CONNECT and len(named) == 1 and not has_subject
    if (
        is_half
        and (other := last_resort(said, directory, named))
        and not (other.is_part and named[0].is_data)
    ):
        return Reading(said, [[one] for one in sorted([*named, other], key=lambda one: one.start)])
    if not all(one.is_guessed for one in named) or (named and directory.has_near(named[0].typed)):
        return reading
    if points or (has_subject and (not named or len(said) > _SHORT)):
        return nameless
    if topic_of(nameless) not in NEED_A_SUBJECT and intent not in (*NEED_A_SUBJECT, Intent.SAME):
        return nameless
    if not has_subject and (word := last_resort(said, directory)):
        return Reading(said, [[word]])
    return reading if topic_of(nameless) in (*NEED_A_SUBJECT, Intent.SAME, Intent.UNKNOWN) else nameless


def _of_the_table(reading: Reading, directory: Directory) -> Reading:
    """Reads "the status of orders" as about the table, and not its column, if that asks something."""
    said, [column] = reading.said, reading.named
    if not any(word.key in ("of", "on") for word in said[column.start : column.end]):
        return reading
    name = column.typed.rpartition(".")[0]
    other = Reading(said, [[Mention(name, directory.find(name), column.end - 1, column.end)]])
    return reading if topic_of(other) in (Intent.OVERVIEW, Intent.UNKNOWN) else other
