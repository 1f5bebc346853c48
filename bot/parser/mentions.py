"""Lists what a question names, without the words that are names only by chance."""

from collections.abc import Sequence
from dataclasses import replace

from bot.parser.columns import are_listed, between, with_listed, with_tables, without_own_tables
from bot.parser.directory import Directory, Kind
from bot.parser.spans import Mention, name_odds, spans
from bot.parser.words import Word

_MOST_SEARCHES = 2  # For near names, each of which reads all names.


def sides(said: Sequence[Word], directory: Directory) -> list[list[Mention]]:
    """Lists the names in their order. Those that are listed together, as in "a, b and c", are one side."""
    odds = name_odds(said)
    found = with_listed(said, list(spans(said, odds, directory)), directory)
    found = with_tables(said, odds, _without_new_name(said, found), directory)
    grouped: list[list[Mention]] = []
    for one in without_own_tables(found):
        if grouped and are_listed(said, grouped[-1][-1], one):
            grouped[-1].append(one)
        else:
            grouped.append([one])
    return _without_strays(grouped, directory)


def _without_new_name(said: Sequence[Word], found: Sequence[Mention]) -> list[Mention]:
    """Drops a name that nothing has yet, as contact in "rename email to contact in customers"."""
    if not any(word.key.startswith(("renam", "retyp", "cast", "replac", "chang")) for word in said):
        return list(found)
    kept = list(found[:1])
    for one in found[1:]:
        is_new = not one.is_known or (one.entry.kind is Kind.COLUMN and "." not in one.typed)
        if is_new and between(said, kept[-1], one) in (["to"], ["into"], ["as"], ["with"]):
            kept[-1] = replace(kept[-1], end=one.end)
        else:
            kept.append(one)
    return kept


def _without_strays(grouped: Sequence[Sequence[Mention]], directory: Directory) -> list[list[Mention]]:
    """Drops the doubtful words beside a sure name, but for those that the answer would be wrong without."""
    named = [one for side in grouped for one in side]
    sure = [one for one in named if one.is_known and not one.is_weak]
    unknown = [one for one in named if not one.is_known]

    def matters(one: Mention, side: Sequence[Mention]) -> bool:
        # Without a table or a column, a model would be taken for the source, and be said to reach nothing.
        is_needed = not any(other.is_data for other in sure) or any(other in sure for other in side)
        if one.is_weak:
            return not sure or (is_needed if one.is_data and not one.is_part else bool(one.entry.metric))
        if one.is_known or not any(other.is_known for other in named) or (is_needed and not one.is_guessed):
            return True
        return one in unknown[:_MOST_SEARCHES] and directory.has_near(one.typed)

    kept = ([one for one in side if matters(one, side)] for side in grouped)
    return [side for side in kept if side]
