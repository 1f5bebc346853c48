"""Finds, among thousands of changes to a wide table, the few that can have to do with another."""

from collections import defaultdict
from collections.abc import Iterable

from analysis.changes import Change, Kind


class ChangeIndex:
    def __init__(self, changes: Iterable[Change]) -> None:
        self._changes = list(changes)
        self._gists = set(map(gist, self._changes))
        self._places: dict[str, list[int]] = defaultdict(list)
        for position, change in enumerate(self._changes):
            for name in _names(change):
                self._places[name].append(position)

    def __contains__(self, change: Change) -> bool:
        """Whether it is among them, whichever columns it affects: those grow as others are added."""
        return gist(change) in self._gists

    def positions_near(self, change: Change) -> list[int]:
        return sorted({position for name in _names(change) for position in self._places.get(name, ())})

    def near(self, change: Change) -> list[Change]:
        """Lists in order the changes to the same column, by either of its names, or to no column."""
        return [self._changes[position] for position in self.positions_near(change)]


def gist(change: Change) -> tuple[object, ...]:
    return (
        change.urn,
        change.kind,
        change.column,
        change.before,
        change.after,
        change.summary,
        change.unreadable,
    )


def _names(change: Change) -> set[str]:
    names = (change.before, change.after) if change.kind is Kind.COLUMN_RENAMED else ()
    return {(name or "").casefold() for name in (change.column, *names)}
