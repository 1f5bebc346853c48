"""Made-up organisations whose changes fail at planted rates, and what each knew on a given day."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from math import exp, log, sqrt
from random import Random

from analysis.changes import Kind
from analysis.evidence import Observation

START = datetime(2025, 1, 1, tzinfo=UTC)
DAYS = 580
DAY = timedelta(days=1)
NEVER = START + 10 * DAYS * DAY

# The planted effects add up in log-odds. These are their standard deviations.
KIND_SPREAD, LOCAL_SPREAD = 0.7, 0.5
UNKNOWN_CAUSE = 0.15
KINDS = {
    Kind.COLUMN_ADDED: 22,
    Kind.EXPRESSION_CHANGED: 20,
    Kind.FILTER_CHANGED: 12,
    Kind.JOIN_CHANGED: 8,
    Kind.SQL_CHANGED: 8,
    Kind.THRESHOLD_CHANGED: 6,
    Kind.UPSTREAM_ADDED: 6,
    Kind.COLUMN_RETYPED: 4,
    Kind.COLUMN_REMOVED: 4,
    Kind.COLUMN_RENAMED: 3,
    Kind.INPUTS_CHANGED: 3,
    Kind.GROUPING_CHANGED: 2,
    Kind.SERVING_CHANGED: 2,
}


@dataclass(frozen=True, slots=True)
class Planted:
    change: Observation  # As it looked on its day.
    rate: float
    incident_at: datetime | None
    confirmed_at: datetime  # When a person names it as the cause.
    departed_at: datetime

    def known(self, now: datetime) -> Observation:
        departed, confirmed = self.departed_at <= now, self.confirmed_at <= now
        if departed == self.change.departed and not confirmed:
            return self.change
        return replace(self.change, departed=departed, incident_at=self.incident_at if confirmed else None)


@dataclass(frozen=True, slots=True)
class Organisation:
    changes: list[Planted]
    models: list[frozenset[str]]  # The assets that reach each serving model.

    def known(self, now: datetime) -> list[Observation]:
        return [planted.known(now) for planted in self.changes if planted.change.at <= now]


@dataclass(slots=True)
class _Author:
    name: str
    effect: float
    leaves_at: datetime


@dataclass(frozen=True, slots=True)
class _Asset:
    name: str
    sources: frozenset[str]
    effect: float
    owner: _Author


def simulate(seed: int, changes_a_year: int) -> Organisation:
    rng = Random(f"{seed}/{changes_a_year}")
    usual = rng.gauss(log(0.07 / 0.93), 0.4)
    by_kind = {kind: rng.gauss(-1.2 if kind.adds else 0, KIND_SPREAD) for kind in KINDS}
    undocumented, orphaned = rng.uniform(0.3, 1.0), rng.uniform(0, 0.8)
    team = [_hire(rng, seat, START) for seat in range(max(5, changes_a_year // 80))]
    assets = _assets(rng, changes_a_year // 8, team)
    busy_seats, busy_assets = _skew(len(team)), _skew(len(assets))
    changes: list[Planted] = []
    at = START
    # A deploy holds 1.5 changes on average.
    while (at := at + rng.expovariate(changes_a_year / 1.5 / 365) * DAY) < START + DAYS * DAY:
        (seat,) = rng.choices(range(len(team)), busy_seats)
        if team[seat].leaves_at <= at:
            team[seat] = _hire(rng, seat, at)
        author, documented, deploy = team[seat], rng.random() < 0.55, f"deploy-{len(changes)}"
        (asset,) = rng.choices(assets, busy_assets)
        for kind in rng.choices(list(KINDS), list(KINDS.values()), k=rng.choice([1] * 7 + [2, 2, 4])):
            departed = asset.owner.leaves_at <= at
            log_odds = usual + by_kind[kind] + asset.effect + author.effect
            rate = 1 / (1 + exp(-log_odds - undocumented * (not documented) - orphaned * departed))
            change = Observation(
                len(changes), deploy, at, asset.name, kind, documented, author.name, departed, asset.sources
            )
            departed_at = min(author.leaves_at, asset.owner.leaves_at)
            changes.append(Planted(change, rate, *_outcome(rng, at, rate), departed_at))
            if rng.random() < 0.4:
                (asset,) = rng.choices(assets, busy_assets)
    names = [asset.name for asset in assets]
    models = [frozenset(rng.sample(names, rng.randint(2, 12))) for _ in range(5 + changes_a_year // 100)]
    return Organisation(changes, models)


def _hire(rng: Random, seat: int, at: datetime) -> _Author:
    stays = min(rng.expovariate(0.15 / 365), 2 * DAYS) * DAY
    return _Author(f"seat-{seat}-{at:%F}", rng.gauss(0, LOCAL_SPREAD), at + stays)


def _assets(rng: Random, number: int, team: list[_Author]) -> list[_Asset]:
    by_source = {f"source-{i}": rng.gauss(0, LOCAL_SPREAD) for i in range(max(4, number // 6))}
    assets = []
    for i in range(number):
        sources = rng.sample(list(by_source), rng.choice([1, 1, 1, 2, 2, 3]))
        inherited = sum(by_source[source] for source in sources) / sqrt(len(sources))
        effect = inherited + rng.gauss(0, LOCAL_SPREAD)
        assets.append(_Asset(f"asset-{i}", frozenset(sources), effect, rng.choice(team)))
    return assets


def _skew(number: int) -> list[float]:
    """Returns weights by which a few assets and people see most of the changes."""
    return [(place + 1) ** -0.8 for place in range(number)]


def _outcome(rng: Random, at: datetime, rate: float) -> tuple[datetime | None, datetime]:
    if rng.random() >= rate:
        return None, NEVER
    began = at + rng.lognormvariate(log(4), 0.9) * DAY
    return began, NEVER if rng.random() < UNKNOWN_CAUSE else began + rng.uniform(0, 2) * DAY
