"""The chance that the recent changes upstream of one model lead to an incident in the coming days."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from math import prod
from statistics import median

from analysis.evidence import Evidence, EvidenceOptions, Observation
from analysis.evidence.tiers import ChangeHistory

_DAY = timedelta(days=1)
_WAITS_IN_HORIZON = 4
_LEAST_LAGS = 5


@dataclass(frozen=True, slots=True)
class RiskContribution:
    change: Observation
    evidence: Evidence
    chance: float


@dataclass(frozen=True, slots=True)
class Risk:
    chance: float
    parts: tuple[RiskContribution, ...]  # Worst first, one for each deploy.
    half_life_days: float


def horizon(options: EvidenceOptions) -> timedelta:
    """Return how far back a change can still add to a chance."""
    return _WAITS_IN_HORIZON * max(options.waiting_days, 1) * _DAY


def chance(history: ChangeHistory, changes: Sequence[Observation], days: int = 30) -> Risk:
    """Combine the changes that reach a model into one chance. Each deploy counts by its riskiest."""
    now, half_life = history.now, _half_life(history)
    already_blamed = {c.deploy for c in changes if c.incident_at and c.incident_at <= now}
    parts = []
    for change in changes:
        if change.deploy in already_blamed or not timedelta() <= now - change.at < horizon(history.options):
            continue
        # An incident dated after `now` is not known yet.
        evidence = history.weigh(replace(change, incident_at=None))
        to_come = evidence.rate * 0.5 ** ((now - change.at) / _DAY / half_life)
        given_quiet = to_come / (1 - evidence.rate + to_come)
        parts.append(RiskContribution(change, evidence, given_quiet * (1 - 0.5 ** (days / half_life))))
    worst: dict[str, RiskContribution] = {}
    for part in sorted(parts, key=lambda part: (-part.chance, part.change.id)):
        worst.setdefault(part.change.deploy, part)
    return Risk(
        1 - prod((1 - part.chance for part in worst.values()), start=1.0), tuple(worst.values()), half_life
    )


def _half_life(history: ChangeHistory) -> float:
    """Return the days in which half of incidents show: the team's median lag, once it has a few."""
    waiting = max(history.options.waiting_days, 1)
    if len(history.lags) < _LEAST_LAGS:
        return waiting / 2
    return min(max(round(median(lag / _DAY for lag in history.lags), 1), 1), waiting)
