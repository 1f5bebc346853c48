"""The stored changes with an index in columns, so that a question reads only those that bear on it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np

from analysis.evidence.samples import NEVER, Numbers, Pattern, microseconds

if TYPE_CHECKING:
    from analysis.evidence.precedent import PastChange, Placement

Veil = Callable[[Sequence["PastChange"]], list["PastChange"]]


class LogColumns(NamedTuple):
    """One number for each change in each. Texts are numbered by the log, and times are in microseconds."""

    id: Numbers
    finding: Numbers
    at: Numbers
    incident_at: Numbers
    counts: Numbers  # Whether it is precedent.
    pattern: Numbers  # Before the catalog and Slack say who has left.
    deploy: Numbers
    urn: Numbers
    author: Numbers
    member: Numbers


@dataclass
class _Index:
    table: Numbers
    deploys: dict[str, int] = field(default_factory=dict)
    urns: dict[str, int] = field(default_factory=dict)
    people: dict[str, int] = field(default_factory=dict)
    placement: "Placement | None" = None  # In the catalog that was last used.

    def row(self, past: "PastChange") -> tuple[int, ...]:
        change, member = past.change, past.origin and past.origin.slack_member
        return (
            *(past.id, past.finding_id or 0, microseconds(past.seen_at)),
            microseconds(past.incident_at) if past.incident_at else NEVER,
            bool(past.incident_at or (past.is_sample and change.kind.moves_data)),
            Pattern(change.kind, past.documented, past.author_left).number,
            self.deploys.setdefault(past.deploy, len(self.deploys)),
            self.urns.setdefault(change.urn, len(self.urns)),
            self.people.setdefault(past.author, len(self.people)),
            self.people.setdefault(member.id if member else "", len(self.people)),
        )

    def rows(self, changes: Iterable["PastChange"]) -> Numbers:
        return np.array(list(map(self.row, changes)), np.int64).reshape(-1, len(LogColumns._fields)).T.copy()


class ChangeLog(Sequence["PastChange"]):
    """Its changes never alter, so threads can share it. Every selection keeps their order."""

    def __init__(self, changes: Iterable["PastChange"] = ()) -> None:
        self._changes = list(changes)
        self._veil: Veil = list
        self.lookup = _Index(np.empty(0, np.int64))
        self.lookup.table = self.lookup.rows(self._changes)

    @property
    def columns(self) -> LogColumns:
        return LogColumns(*self.lookup.table)

    def __len__(self) -> int:
        return len(self._changes)

    def __iter__(self) -> Iterator["PastChange"]:
        return iter(self._veil(self._changes))

    def __reversed__(self) -> Iterator["PastChange"]:
        return reversed(self._veil(self._changes))

    @overload
    def __getitem__(self, at: int) -> "PastChange": ...

    @overload
    def __getitem__(self, at: slice) -> list["PastChange"]: ...

    def __getitem__(self, at: int | slice) -> "PastChange | list[PastChange]":
        return self._veil(self._changes[at]) if isinstance(at, slice) else self._veil([self._changes[at]])[0]

    def at(self, positions: Numbers) -> list["PastChange"]:
        return self._veil([self._changes[position] for position in positions.tolist()])

    def between(self, since: datetime, until: datetime | None = None) -> list["PastChange"]:
        """Selects those seen in the period, both ends included."""
        at, last = self.columns.at, microseconds(until) if until else NEVER
        return self.at(np.flatnonzero((at >= microseconds(since)) & (at <= last)))

    def on(self, urns: Iterable[str]) -> list["PastChange"]:
        return self.at(self.positions_on(urns))

    def with_ids(self, ids: Collection[int]) -> list["PastChange"]:
        return self.at(positions_of(self.columns.id, ids))

    def positions_on(self, urns: Iterable[str]) -> Numbers:
        known = self.lookup.urns
        return positions_of(self.columns.urn, {known[urn] for urn in urns if urn in known})

    def veiled(self, veil: Veil) -> "ChangeLog":
        """Returns a view that passes whatever is read from it through `veil`."""
        view = copy(self)
        view._veil = lambda changes: veil(self._veil(changes))
        return view

    def amended(self, replaced: Mapping[int, "PastChange"], added: Sequence["PastChange"]) -> "ChangeLog":
        """Returns a log with other changes at these positions and more at its end, indexing only those."""
        if not (replaced or added):
            return self
        log, was = ChangeLog(), self.lookup
        index = _Index(was.table, dict(was.deploys), dict(was.urns), dict(was.people), was.placement)
        index.table = np.concatenate([was.table, index.rows(added)], axis=1)
        index.table[:, list(replaced)] = index.rows(replaced.values())
        log.lookup, log._changes, log._veil = index, [*self._changes, *added], self._veil
        for position, past in replaced.items():
            log._changes[position] = past
        return log

    @cached_property
    def merged_deploys(self) -> dict[str, str]:
        """Maps deploys that are blamed for the same incident to one name, so that they count once."""
        first: dict[tuple[str, datetime | None], str] = {}
        names: dict[str, str] = {}
        for position in np.flatnonzero(self.columns.incident_at != NEVER).tolist():
            past = self._changes[position]
            current = names.setdefault(past.deploy, past.deploy)
            other = names[first.setdefault((past.incident_asset, past.incident_at), past.deploy)]
            if current != other:
                names = {deploy: other if name == current else name for deploy, name in names.items()}
        return {deploy: name for deploy, name in names.items() if deploy != name}


def positions_of(column: Numbers, wanted: Collection[int]) -> Numbers:
    # For a few values NumPy's "sort" compares directly, which is quicker than the table that it would choose.
    return np.flatnonzero(np.isin(column, list(wanted), kind="sort" if len(wanted) < 20 else None))
