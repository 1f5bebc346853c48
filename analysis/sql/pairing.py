"""Finds each item's counterpart in the other version."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T")


def paired(
    before: Iterable[T], after: Iterable[T], *keys: Callable[[T], Hashable], last_two: bool = False
) -> tuple[list[tuple[T, T]], list[T], list[T]]:
    """The pairs, what is gone and what is new, by one key after another.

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
