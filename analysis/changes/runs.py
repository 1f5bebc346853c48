"""Tells what somebody edited in SQL from what differs from one run to the next."""

from collections.abc import Callable, Sequence

from analysis.catalog.assets import Sql
from analysis.changes import Change, Kind
from analysis.changes.literals import split, tokens
from analysis.changes.loaders import are_separate, similarity
from analysis.changes.parameters import with_parameters_of

_MOST_PAIRS = 2500


def is_edited(old: Sequence[Sql], new: Sequence[Sql]) -> bool:
    """Whether the text that a person typed differs by more than comments, layout and case."""
    was, now = ([tokens(sql.written) for sql in side if sql.written] for side in (old, new))
    return was != now


def differing_statements(old: Sequence[Sql], new: Sequence[Sql]) -> tuple[list[Sql], list[Sql]]:
    """Returns the statements that are gone, and those that have come.

    One that was edited comes with the parameters of its earlier version, so that only the edit differs.
    """
    if not is_edited(old, new) and any(sql.text == sql.written for sql in (*old, *new)):
        # The text is the same, though one of the two ingestions may have lacked its compiled form.
        return [], []
    steady = {now: with_parameters_of(was, now) for was, now in paired(old, new) if was != now}
    were = {tokens(sql.text): sql for sql in old}
    are = {tokens(sql.text): sql for sql in (steady.get(sql, sql) for sql in new)}
    gone = [sql for words, sql in were.items() if words not in are]
    return gone, [sql for words, sql in are.items() if words not in were]


def paired(old: Sequence[Sql], new: Sequence[Sql]) -> list[tuple[Sql, Sql]]:
    """Pairs each statement with its earlier version: that of the same text or shape, or the most alike."""
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    pairs, were, are = [], list(old), list(new)
    keys: tuple[Callable[[Sql], object], ...] = (lambda sql: sql.text, lambda sql: split(sql.text).shape)
    for key in keys if were else ():
        waiting: dict[object, list[Sql]] = {}
        for sql in reversed(were):
            waiting.setdefault(key(sql), []).append(sql)
        matched = {now: earlier.pop() for now in are if (earlier := waiting.get(key(now)))}
        pairs += [(was, now) for now, was in matched.items()]
        were = [sql for group in waiting.values() for sql in reversed(group)]
        are = [sql for sql in are if sql not in matched]
    candidates = [(was, now) for was in were for now in are] if len(were) * len(are) <= _MOST_PAIRS else []
    for was, now in sorted(candidates, key=lambda pair: -similarity(*pair)):
        if was in were and now in are and not are_separate(was, now):
            pairs.append((was, now))
            were.remove(was)
            are.remove(now)
    return pairs


def differs_by_run(change: Change, sql: Sql) -> bool:
    """Whether it is the filter that an incremental model has on most runs, and lacks on a full refresh."""
    comes_or_goes = change.kind is Kind.FILTER_CHANGED and None in (change.before, change.after)
    return comes_or_goes and "is_incremental" in sql.written
