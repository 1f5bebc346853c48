"""What the team's own history says about a change. `tiers` weighs it, and `risk` adds it up for a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from analysis.changes import Kind


class Tier(StrEnum):
    PROVEN = "Proven"
    MEASURED = "Measured"
    THIS_ASSET = "This asset"
    SAME_AUTHOR = "Same author"
    SHARED_SOURCE = "Shared source"
    ORGANISATION = "Organisation"
    BASELINE = "Baseline"


@dataclass(frozen=True)
class EvidenceOptions:
    """The rates are assumptions, from which the team's own history moves away."""

    baseline_rate: float = 0.3
    documented_rate: float = 0.2
    departed_rate: float = 0.4
    rates: Mapping[Kind, float] = field(default_factory=dict)  # Takes the place of the others for a kind.
    waiting_days: float = 14
    suspect_days: float = 14
    same_author: bool = True
    adding_rate: float = 0.15  # The most that is assumed of a kind that leaves existing data as it was.


@dataclass(frozen=True, slots=True)
class Observation:
    """A change, as far as evidence is concerned."""

    id: int
    deploy: str  # Changes that went out together share it.
    at: datetime
    asset: str
    kind: Kind
    documented: bool | None = None
    author: str = ""  # Empty if unknown.
    departed: bool = False  # Its author or its asset's owner has since left.
    sources: frozenset[str] = frozenset()  # The tables with no upstream that feed the asset, or itself.
    incident_at: datetime | None = None  # When the first confirmed incident that it caused began.


@dataclass(frozen=True, slots=True)
class Count:
    """Some of a tier's deploys, and the rate after taking them in. No deploy is in two counts."""

    tier: Tier
    harmful: int
    samples: int
    rate: float  # (harmful + weight × the rate before) / (harmful + harmless + weight)
    harmless: float = 0  # The harmless samples in similar changes: a safer pattern counts for less.
    weight: float = 0
    scope: str = ""  # Which deploys these are, such as "similar changes elsewhere".


@dataclass(frozen=True, slots=True)
class Evidence:
    tier: Tier
    harmful: int = 0  # Of the tier that gives the label.
    samples: int = 0
    lag: timedelta | None = None
    rate: float = 0
    low: float = 0
    high: float = 0
    assumed_rate: float = 0
    working: tuple[Count, ...] = ()  # In the order applied: as a rule, from the widest tier to the narrowest.
    precedents: tuple[int, ...] = ()  # One harmful change for each harmful deploy in the tier, latest first.
    pattern: str = ""  # Such as "undocumented threshold change".
    is_cause: bool = False  # This very change is the confirmed cause of an incident.
    proof: str = ""
