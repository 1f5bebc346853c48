"""Algorithms that know nothing of SQL: pairing the items of two versions, and walking a graph."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import filterfalse
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def remembering(function: Callable[[T], R]) -> Callable[[T], R]:
    """Does what `functools.cache` does. That is slow to set up, and one query needs dozens."""
    results: dict[T, R] = {}

    def remembered(argument: T) -> R:
        if argument not in results:
            results[argument] = function(argument)
        return results[argument]

    return remembered


def paired(
    before: Iterable[T], after: Iterable[T], *keys: Callable[[T], Hashable], last_two: bool = False
) -> tuple[list[tuple[T, T]], list[T], list[T]]:
    """Pairs items by one key after another. Returns the pairs, what is gone and what is new.

    With `last_two`, a single item left on each side makes a pair too.
    """
    pairs: list[tuple[T, T]] = []
    gone, new = list(before), list(after)
    for key in keys:
        if not (gone and new):
            break
        waiting: dict[Hashable, deque[int]] = {}
        for position, item in enumerate(new):
            waiting.setdefault(key(item), deque()).append(position)
        unmatched, taken = [], set()
        for item in gone:
            if positions := waiting.get(key(item)):
                taken.add(position := positions.popleft())
                pairs.append((item, new[position]))
            else:
                unmatched.append(item)
        gone, new = unmatched, [item for position, item in enumerate(new) if position not in taken]
    if last_two and len(gone) == len(new) == 1:
        return [*pairs, (gone[0], new[0])], [], []
    return pairs, gone, new


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Yields the starts and all that they lead to, depth first, in a loop to spare the stack."""
    stack = list(starts)
    seen = set(stack)
    is_seen = seen.__contains__
    while stack:
        yield (node := stack.pop())
        if fresh := [*filterfalse(is_seen, neighbours(node))]:
            seen.update(fresh)
            stack += fresh
