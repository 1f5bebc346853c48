"""The deploys whose outcome is known, indexed by asset, author, source and pattern.

A set of deploys is an integer with one bit for each, so counting a deploy twice cannot happen.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from typing import NamedTuple

from analysis.changes import Kind
from analysis.evidence import EvidenceOptions, Observation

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


@dataclass(frozen=True, slots=True)
class DeploySet:
    """A set of changes, as bitsets of their deploys by pattern. `harmful` marks the confirmed causes."""

    settled: dict[Pattern, int] = field(default_factory=dict)
    harmful: dict[Pattern, int] = field(default_factory=dict)

    def only(self, patterns: Sequence[Pattern]) -> "DeploySet":
        return DeploySet(
            {p: self.settled[p] for p in patterns if p in self.settled},
            {p: self.harmful[p] for p in patterns if p in self.harmful},
        )

    @property
    def all_settled(self) -> int:
        return union(self.settled.values())

    @property
    def all_harmful(self) -> int:
        return union(self.harmful.values())


class Deploys:
    def __init__(self, observations: Iterable[Observation], now: datetime, waiting: timedelta) -> None:
        self.everything = DeploySet()
        self.by_asset: dict[str, DeploySet] = defaultdict(DeploySet)
        self.by_author: dict[str, DeploySet] = defaultdict(DeploySet)
        self._by_source: dict[str, DeploySet] = defaultdict(DeploySet)
        self.young = 0  # Known to be harmful while the quiet ones of their age are still waiting.
        self._fed_by: dict[frozenset[str], DeploySet] = {}
        self._bits: dict[str, int] = {}
        self._causes: dict[int, list[Observation]] = {}
        for change in observations:
            harmful = change.incident_at is not None and max(change.at, change.incident_at) <= now
            if harmful or change.at + waiting <= now:
                self._add(change, harmful)
            if harmful and change.at + waiting > now:
                self.young |= self.named(change.deploy)

    def _add(self, change: Observation, harmful: bool) -> None:
        bit = self._bits.setdefault(change.deploy, 1 << len(self._bits))
        pattern = Pattern.of(change)
        groups = [self.everything, self.by_asset[change.asset], *(self._by_source[s] for s in change.sources)]
        if change.author:
            groups.append(self.by_author[change.author])
        for group in groups:
            group.settled[pattern] = group.settled.get(pattern, 0) | bit
            if harmful:
                group.harmful[pattern] = group.harmful.get(pattern, 0) | bit
        if harmful:
            self._causes.setdefault(bit.bit_length(), []).append(change)

    def named(self, deploy: str) -> int:
        return self._bits.get(deploy, 0)

    def fed_by(self, sources: frozenset[str]) -> DeploySet:
        if sources not in self._fed_by:
            merged = DeploySet()
            for group in (self._by_source[source] for source in sources):
                for into, part in ((merged.settled, group.settled), (merged.harmful, group.harmful)):
                    for pattern, deploys in part.items():
                        into[pattern] = into.get(pattern, 0) | deploys
            self._fed_by[sources] = merged
        return self._fed_by[sources]

    def causes(self, deploys: int) -> Iterator[list[Observation]]:
        """Yield the confirmed causes in each of these harmful deploys."""
        while deploys:
            place = deploys.bit_length()
            yield self._causes[place]
            deploys ^= 1 << (place - 1)


def union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)
