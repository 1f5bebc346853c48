"""What the team's own history says about a kind of change."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from statistics import median

from analysis.changes import Change
from analysis.origins import Origin


class Tier(StrEnum):
    PROVEN = "Proven"
    MEASURED = "Measured"
    ORGANISATION = "Organisation"
    BASELINE = "Baseline"


@dataclass(frozen=True)
class EvidenceOptions:
    baseline_rate: float = 0.2
    waiting_days: float = 14
    suspect_days: float = 14


@dataclass(frozen=True, slots=True)
class PastChange:
    id: int
    sweep: int
    seen_at: datetime
    change: Change
    incident_at: datetime | None = None  # When the first confirmed incident that it caused began.
    origin: Origin | None = None
    finding_id: int | None = None
    is_repair: bool = False  # It undid a change that had been flagged, so it is no sample of risk.


@dataclass(frozen=True, slots=True)
class Evidence:
    tier: Tier
    harmful: int = 0
    samples: int = 0
    lag: timedelta | None = None
    assumed_rate: float | None = None
    proof: str = ""


def weigh(change: Change, history: Iterable[PastChange], now: datetime, options: EvidenceOptions) -> Evidence:
    """`history` must not hold the change itself. Like changes in one sweep are one deploy, so one sample.

    A change with no incident counts as harmless only once the waiting period has passed.
    """
    lags: dict[int, timedelta] = {}
    settled: set[int] = set()
    for past in history:
        if past.change.kind is not change.kind or (past.is_repair and not past.incident_at):
            continue
        if past.incident_at:
            lag = max(past.incident_at - past.seen_at, timedelta())
            lags[past.sweep] = min(lag, lags.get(past.sweep, lag))
        elif now - past.seen_at >= timedelta(days=options.waiting_days):
            settled.add(past.sweep)
    if not (lags or settled):
        return Evidence(Tier.BASELINE, assumed_rate=options.baseline_rate)
    typical = timedelta(seconds=median(lag.total_seconds() for lag in lags.values())) if lags else None
    return Evidence(Tier.ORGANISATION, len(lags), len(settled | set(lags)), typical)
