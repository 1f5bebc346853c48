"""Fills in what a question leaves out from the one before it, or from its thread's card."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from analysis.graph.names import Target
from analysis.questions import Ask, Intent
from bot.parser.directory import Directory, Entry, Kind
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
        return self.previous.names if self.previous else ()

    @property
    def is_about_a_path(self) -> bool:
        return self.previous is not None and self.previous.intent is Intent.CONNECT


def carried_over(ask: Ask, tokens: Sequence[str], conversation: Conversation) -> Ask:
    """Gives a question the thread's subject. Under a card, "this" is the card's, which handlers look up."""
    means_card = conversation.card and not {"this", "here"}.isdisjoint(tokens)
    subject = () if means_card else conversation.subject
    pairs = pairwise(tokens)
    is_whole = any(first in (*POINTERS, "the") and second in _WHOLE_ASSETS for first, second in pairs)
    if ask.sides:
        note = "asset" if is_whole else "column" * ("column" in tokens)
        return replace(ask, sides=(subject[:1], *ask.sides)) if subject else replace(ask, note=note)
    if ask.intent is Intent.SAME:
        return Ask(Intent.UNKNOWN)
    if ask.intent in (Intent.REACH, Intent.CONNECT) and not subject:
        return replace(ask, intent=Intent.REACH_THIS_ASSET if is_whole else Intent.REACH_THIS_COLUMN)
    if ask.intent in NEED_A_SUBJECT:
        return replace(
            ask, intent=Intent.REACH if ask.intent is Intent.CONNECT else ask.intent, names=subject
        )
    if ask.intent in MAY_HAVE_A_SUBJECT and _is_about_one(tokens) and (subject or conversation.card):
        return replace(ask, names=subject or (conversation.card,))
    return ask


def asks_for_many(tokens: Sequence[str]) -> bool:
    return not _OF_MANY.isdisjoint(tokens)


def _is_about_one(tokens: Sequence[str]) -> bool:
    """Tells "is this late?" and "still not loaded?" from "what was late this morning?"."""
    pairs = pairwise([*tokens, ""])
    is_pointed_at = any(
        word in ("it", "this", "those") and following not in _TIMES for word, following in pairs
    )
    return is_pointed_at or (bool(tokens) and not asks_for_many(tokens))


def asked_again(new: Mention, directory: Directory, conversation: Conversation) -> Ask:
    """Reads "what about amount?": the last question, of another name."""
    previous, name, entry = conversation.previous, new.entry.metric or new.typed, new.entry
    if column := _column_beside(new.typed, directory, conversation):
        name, entry = directory.names.spell(column), Entry(Kind.COLUMN, (column,))
    is_data = entry.kind in (Kind.TABLE, Kind.COLUMN, Kind.UNKNOWN)
    if previous is None or previous.intent in (Intent.RISK, Intent.OPEN, Intent.SNOOZES):
        if conversation.card and not previous:
            return Ask(Intent.REACH, (name,)) if column else Ask(Intent.CONNECT, (name,), sides=((name,),))
        return Ask(Intent.STATUS if previous else Intent.OVERVIEW, (name,))
    if previous.intent is Intent.CONNECT:
        return _connect_again(previous, name, entry, directory)
    if previous.intent in (Intent.REACH, Intent.REACH_THIS_COLUMN, Intent.REACH_THIS_ASSET):
        if is_data:
            return replace(previous, intent=Intent.REACH, names=(name,), sides=())
        # After "what does orders reach?", "what about churn?" asks whether it is among them.
        return Ask(
            Intent.CONNECT, previous.names or (name,), sides=(*filter(None, [previous.names[:1]]), (name,))
        )
    return replace(previous, names=(name,), sides=())


def _column_beside(name: str, directory: Directory, conversation: Conversation) -> Target | None:
    """Finds a column of that name in the table that the thread is about."""
    for known in filter(None, [*conversation.subject[:1], conversation.card]):
        tables = directory.find(known).targets
        found = directory.names.find(tables[0].urn, name, suggests=False).matches if len(tables) == 1 else ()
        if len(found) == 1 and directory.names.graph.column_names(found[0].urn):
            return found[0]
    return None


def _connect_again(previous: Ask, name: str, entry: Entry, directory: Directory) -> Ask:
    """Puts a column in place of the source, and a model, a dashboard or a metric in place of the end."""
    source = next((side for side in previous.sides if previous.names[0] in side), previous.sides[0])
    ends = tuple(side for side in previous.sides if side != source)
    if not ends:  # The source is the card's subject.
        return replace(previous, names=(name,), sides=((name,),))
    has_table_as_end = directory.find(ends[0][0]).kind is Kind.TABLE
    if entry.kind is Kind.COLUMN or (entry.kind is Kind.TABLE and not has_table_as_end):
        return replace(previous, names=(name,), sides=((name,), *ends))
    return replace(previous, sides=(source, (name,)))
