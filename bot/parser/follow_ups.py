"""Fills in what a question leaves out from the one before it, or from its thread's card."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from analysis.graph.names import Target
from analysis.questions import Ask, Intent
from bot.parser.directory import Directory, Kind
from bot.parser.features import POINTERS
from bot.parser.spans import Mention
from bot.parser.words import word_list

NEED_A_SUBJECT = (
    *(Intent.REACH, Intent.CONNECT, Intent.UPSTREAM, Intent.WHY, Intent.STATUS),
    *(Intent.OWNERS, Intent.HISTORY, Intent.OVERVIEW),
)
# "What is late?" is about everything, and "is it late?" is not.
MAY_HAVE_A_SUBJECT = (Intent.LEAKING, Intent.RESTRICTED, Intent.RECALLED, Intent.LATE, Intent.UNPOSTED)
_TIMES = ("morning", "afternoon", "evening", "week", "weekend", "month", "quarter", "year")
_OF_MANY = frozenset(
    word_list("which what any anything everything else other all list show many models tables")
)
_WHOLE_ASSETS = ("table", "asset", "model", "dataset")


@dataclass(frozen=True, slots=True)
class Conversation:
    previous: Ask | None = None  # The last question of this thread.
    card: str = ""  # The URN or the metric that the thread's card is about.

    @property
    def subject(self) -> tuple[str, ...]:
        """What the last question was about, with all that was listed beside it. Empty if it was the card."""
        if not (self.previous and self.previous.names):
            return ()
        name = self.previous.names[0]
        return next((side for side in self.previous.sides if name in side), (name,))

    @property
    def is_about_a_path(self) -> bool:
        return self.previous is not None and self.previous.intent is Intent.CONNECT


def carried_over(ask: Ask, tokens: Sequence[str], conversation: Conversation) -> Ask:
    """Gives a question the thread's subject. Under a card, "this" is the card's, which handlers look up."""
    means_card = conversation.card and not {"this", "here"}.isdisjoint(tokens)
    subject = () if means_card else conversation.subject
    pairs = pairwise(tokens)
    is_whole = any(first in (*POINTERS, "the") and second in _WHOLE_ASSETS for first, second in pairs)
    note = "asset" if is_whole else "column" * ("column" in tokens or "field" in tokens)
    if ask.sides:
        return _path_between(subject, ask.sides[0], note)
    if ask.intent is Intent.SAME:
        return Ask(Intent.UNKNOWN)
    if ask.intent in (Intent.REACH, Intent.CONNECT):
        of_card = Intent.REACH_THIS_ASSET if is_whole else Intent.REACH_THIS_COLUMN
        return _about(replace(ask, intent=Intent.REACH if subject else of_card), subject)
    if ask.intent in NEED_A_SUBJECT:
        return _about(replace(ask, note=note), subject)
    if ask.intent in MAY_HAVE_A_SUBJECT and _is_about_one(tokens) and (subject or conversation.card):
        return _about(ask, subject or (conversation.card,))
    return ask


def _path_between(sources: Sequence[str], ends: Sequence[str], note: str = "") -> Ask:
    """With no sources, the path is from the card's subject, which so stays the thread's."""
    sides = tuple(tuple(side) for side in (sources, ends) if side)
    return Ask(Intent.CONNECT, tuple(sources[:1]), note=note, sides=sides)


def _about(ask: Ask, names: Sequence[str]) -> Ask:
    return replace(ask, names=tuple(names[:1]), sides=(tuple(names),) * (len(names) > 1))


def points_at_card(tokens: Sequence[str]) -> bool:
    return any(word == "this" and following not in _TIMES for word, following in pairwise([*tokens, ""]))


def asks_for_many(tokens: Sequence[str]) -> bool:
    return not _OF_MANY.isdisjoint(tokens)


def _is_about_one(tokens: Sequence[str]) -> bool:
    """Tells "is this late?" and "still not loaded?" from "what was late this morning?"."""
    pairs = pairwise([*tokens, ""])
    is_pointed_at = any(
        word in ("it", "this", "those") and following not in _TIMES for word, following in pairs
    )
    return is_pointed_at or (bool(tokens) and not asks_for_many(tokens))


def asked_again(new: Sequence[Mention], directory: Directory, conversation: Conversation) -> Ask:
    """Reads "what about amount?": the last question, of other names."""
    previous, names, kinds = conversation.previous, list[str](), set[Kind]()
    for one in new:
        column = _column_beside(one.typed, directory, conversation)
        names.append(directory.names.spell(column) if column else one.entry.metric or one.typed)
        kinds.add(Kind.COLUMN if column else one.entry.kind)
    if previous is None and conversation.card:
        return _about(Ask(Intent.REACH), names) if kinds == {Kind.COLUMN} else _path_between((), names)
    if previous is None or previous.intent in (Intent.RISK, Intent.OPEN, Intent.SNOOZES):
        return _about(Ask(Intent.STATUS if previous else Intent.OVERVIEW), names)
    if previous.intent is Intent.CONNECT:
        return _connect_again(previous, conversation.subject, names, kinds, directory)
    if previous.intent in (Intent.REACH, Intent.REACH_THIS_COLUMN, Intent.REACH_THIS_ASSET):
        # After "what does orders reach?", "what about churn?" asks whether it is among them.
        if not kinds <= {Kind.TABLE, Kind.COLUMN, Kind.UNKNOWN}:
            return _path_between(conversation.subject, names)
        return _about(replace(previous, intent=Intent.REACH), names)
    return _about(previous, names)


def _column_beside(name: str, directory: Directory, conversation: Conversation) -> Target | None:
    """Finds a column of that name in the table that the thread is about."""
    for known in filter(None, [*conversation.subject[:1], conversation.card]):
        tables = directory.find(known).targets
        found = directory.names.find(tables[0].urn, name, suggests=False).matches if len(tables) == 1 else ()
        if len(found) == 1 and directory.names.graph.column_names(found[0].urn):
            return found[0]
    return None


def _connect_again(
    previous: Ask, sources: Sequence[str], names: Sequence[str], kinds: set[Kind], directory: Directory
) -> Ask:
    """Puts a column in place of the source, and a model, a dashboard or a metric in place of the end."""
    ends = [name for side in previous.sides for name in side if name not in sources]
    if not (sources and ends) or not kinds <= {Kind.TABLE, Kind.COLUMN}:
        return _path_between(sources, names, previous.note)
    # Between two tables, a third could stand for either.
    is_either = Kind.TABLE in kinds and directory.find(ends[0]).kind is Kind.TABLE
    return _path_between(names, [*sources, *ends] if is_either else ends)
