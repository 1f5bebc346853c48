"""The changes that count as precedent, in columns, and the patterns by which they are compared."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product, starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.changes import Kind
from analysis.evidence import EvidenceOptions, Observation

Numbers = NDArray[np.int64]

NEVER = 2**62
MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NOUNS = {
    Kind.ASSET_REMOVED: "asset removal",
    Kind.COLUMN_REMOVED: "column removal",
    Kind.COLUMN_RENAMED: "column rename",
    Kind.COLUMN_REWIRED: "column source change",
    Kind.COLUMN_RETYPED: "column type change",
    Kind.QUERY_BROKEN: "broken query",
    Kind.METRIC_CHANGED: "change to a metric",
    Kind.SQL_CHANGED: "SQL change",
    Kind.PYTHON_CHANGED: "Python model change",
    Kind.INPUTS_CHANGED: "model input change",
    Kind.UPSTREAM_REMOVED: "upstream removal",
    Kind.COLUMN_ADDED: "column addition",
    Kind.UPSTREAM_ADDED: "upstream addition",
    Kind.LOGIC_MOVED: "move of logic",
    Kind.ASSET_ADDED: "asset addition",
}


class Pattern(NamedTuple):
    """What makes two changes alike, and what is assumed of them before there is any history."""

    kind: Kind
    documented: bool | None
    departed: bool

    @classmethod
    def of(cls, change: Observation) -> "Pattern":
        return cls(change.kind, change.documented, change.departed)

    @property
    def number(self) -> int:
        """Its place in `PATTERNS`. The lowest bit says `departed`."""
        return _NUMBERS[self]

    def is_similar(self, other: "Pattern") -> bool:
        """Tell whether two patterns are similar. Unknown documentation matches either value."""
        agree = self.documented is None or other.documented in (None, self.documented)
        return self.kind is other.kind and self.departed == other.departed and agree

    def assumed_rate(self, options: EvidenceOptions) -> float:
        if self.kind in options.rates:
            return options.rates[self.kind]
        undocumented_rate = options.departed_rate if self.departed else options.baseline_rate
        rate = options.documented_rate if self.documented else undocumented_rate
        return min(rate, options.adding_rate) if self.kind.adds or not self.kind.moves_data else rate

    @property
    def words(self) -> str:
        state = {True: "documented ", False: "undocumented ", None: ""}[self.documented]
        noun = _NOUNS.get(self.kind, self.kind.replace("_changed", " change"))
        return state + noun + (" whose author or owner has since left" if self.departed else "")


PATTERNS = tuple(starmap(Pattern, product(Kind, (None, False, True), (False, True))))
_NUMBERS = {pattern: number for number, pattern in enumerate(PATTERNS)}


@dataclass(frozen=True)
class Samples:
    """Each array has one number for each change, and each function returns positions in them."""

    id: Numbers
    at: Numbers  # In microseconds.
    incident_at: Numbers  # Or `NEVER`.
    counts: NDArray[np.bool_]  # The others are no precedent.
    pattern: Numbers
    deploy: Numbers
    deploys: Mapping[str, int]  # The number of each, by its name.
    on_asset: Callable[[str], Numbers]
    by_author: Callable[[str], Numbers]
    fed_by: Callable[[str], Numbers]

    @classmethod
    def of(cls, observations: Sequence[Observation]) -> "Samples":
        deploys: dict[str, int] = {}
        assets, authors, sources = (defaultdict[str, list[int]](list) for _ in range(3))
        for position, change in enumerate(observations):
            deploys.setdefault(change.deploy, len(deploys))
            for group in (
                assets[change.asset],
                authors[change.author],
                *map(sources.__getitem__, change.sources),
            ):
                group.append(position)
        return cls(
            _numbers([change.id for change in observations]),
            _numbers([microseconds(change.at) for change in observations]),
            _numbers([microseconds(c.incident_at) if c.incident_at else NEVER for c in observations]),
            np.ones(len(observations), bool),
            _numbers([Pattern.of(change).number for change in observations]),
            _numbers([deploys[change.deploy] for change in observations]),
            deploys,
            lambda asset: _numbers(assets[asset]),
            lambda author: _numbers(authors[author]),
            lambda source: _numbers(sources[source]),
        )


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // MICROSECOND


def _numbers(values: Sequence[int]) -> Numbers:
    return np.array(values, np.int64)
