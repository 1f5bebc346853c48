"""What makes two changes alike, and what is assumed of a pattern before there is any history."""

from typing import NamedTuple

from analysis.changes import Kind
from analysis.evidence import EvidenceOptions, Observation

_NOUNS = {
    Kind.ASSET_REMOVED: "asset removal",
    Kind.COLUMN_REMOVED: "column removal",
    Kind.COLUMN_RENAMED: "column rename",
    Kind.COLUMN_REWIRED: "column source change",
    Kind.COLUMN_RETYPED: "column type change",
    Kind.SQL_CHANGED: "SQL change",
    Kind.INPUTS_CHANGED: "model input change",
    Kind.UPSTREAM_REMOVED: "upstream removal",
    Kind.COLUMN_ADDED: "column addition",
    Kind.UPSTREAM_ADDED: "upstream addition",
    Kind.ASSET_ADDED: "asset addition",
}


class Pattern(NamedTuple):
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
