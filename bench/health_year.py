"""A simulated year of one platform's tables: their loads and row counts, with faults planted in them."""

import math
import random
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Edge
from analysis.health import DAY, HOUR, MINUTE, Feed, Load, Observed, RowCount, Signal, seconds
from analysis.metrics.regions import holidays_in

ZONE = "America/New_York"
START = seconds(datetime(2026, 1, 1, tzinfo=UTC))
SHARES = {"hourly": 0.05, "daily": 0.55, "weekday": 0.30, "weekly": 0.04, "monthly": 0.06}
# What DataHub holds when the year begins.
_PAST_DAYS = {"hourly": 35, "daily": 35, "weekday": 35, "weekly": 185, "monthly": 185}
_FAULTS_A_TABLE_YEAR = 1.0


@dataclass(frozen=True)
class Planted:
    kind: str  # "missed", "half", "double" or "empty".
    schedule: str
    table: str
    followers: frozenset[str]
    is_cascade: bool  # Its followers wait for it, so they miss their loads too.
    at: int
    next_due: int
    over_by: int


@dataclass
class Year:
    end: int
    assets: list[Asset] = field(default_factory=list)
    observed: list[Observed] = field(default_factory=list)
    planted: list[Planted] = field(default_factory=list)
    outages: list[tuple[int, int]] = field(default_factory=list)


@dataclass
class _Table:
    urn: str
    parent: "_Table | None"
    rows: float
    is_rebuilt: bool
    noise: float
    jitter: float
    count: int = 0

    def is_at_or_below(self, other: "_Table") -> bool:
        return self is other or bool(self.parent and self.parent.is_at_or_below(other))


def simulate(platform: str, tables: int, days: int, seed: int, ingests_hourly: bool) -> Year:
    """A platform either reports each load within minutes, or is ingested every hour."""
    dice, year = random.Random(seed), Year(START + days * DAY)
    for _ in range(max(days // 120, 1)):
        begins = dice.randrange(START, year.end - 2 * DAY)
        year.outages.append((begins, begins + dice.randrange(6 * HOUR, 30 * HOUR)))
    for schedule, share in SHARES.items():
        left = round(share * tables)
        while left:
            size = min(
                left, dice.choice([1, 1, 1, 2, 3, 5, 8, 13, *[41] * (schedule in ("daily", "weekday"))])
            )
            _Pipeline(year, platform, schedule, size, dice, ingests_hourly).run()
            left -= size
    year.observed.sort(key=lambda each: each[1].reported)
    return year


def _is_holiday(day: date) -> bool:
    return day in holidays_in("US", day.year)


class _Pipeline:
    """A source and the tables built from it, on one schedule."""

    def __init__(
        self, year: Year, platform: str, schedule: str, size: int, dice: random.Random, ingests_hourly: bool
    ) -> None:
        self.year, self.schedule, self.dice, self.ingests_hourly = year, schedule, dice, ingests_hourly
        self.feeds = Feed(platform, Signal.OPERATIONS), Feed(platform, Signal.PROFILES)
        self.zone = ZoneInfo(dice.choice([ZONE, "UTC"]))
        self.waits = dice.random() < 0.7  # Otherwise a follower runs by the clock, on whatever is there.
        self.weekend = dice.choice([1.0, dice.uniform(0.3, 1.3)])
        self.holiday = dice.choice([1.0, dice.uniform(0.4, 1.0)])
        self.daytime, self.growth = dice.uniform(0, 0.6), dice.uniform(-0.1, 0.8)
        self.noise = dice.uniform(0.02, 0.10)
        self.tables: list[_Table] = []
        for _ in range(size):
            urn = urns.dataset_urn(platform, f"shop.main.t{len(year.assets)}")
            parent = dice.choice(self.tables) if self.tables else None
            jitter = dice.uniform(1, 4) if schedule == "hourly" or parent else dice.uniform(3, 40)
            rows, is_rebuilt = 10 ** dice.uniform(2.5, 7), dice.random() < 0.35
            table = _Table(
                urn, parent, rows, is_rebuilt, dice.uniform(0, 0.04), jitter * MINUTE, int(rows * 200)
            )
            self.tables.append(table)
            board = f"urn:li:dashboard:(looker,{platform}{len(year.assets)})"
            year.assets.append(Asset(urn, edges=(Edge(parent.urn, urn),) if parent else ()))
            year.assets.append(Asset(board, edges=(Edge(urn, board),)))

    def run(self) -> None:
        dice, slots = self.dice, self._slots()
        faults = self._plant(slots)
        owed = dict.fromkeys((table.urn for table in self.tables), 0.0)
        for place, slot in enumerate(slots):
            kind, origin = faults.get(place, ("", None))
            size, loaded = self._size(slot) * dice.lognormvariate(0, self.noise), dict[str, float]()
            catches_up = dice.random() < 0.7
            for table in self.tables:
                after = loaded[table.parent.urn] if table.parent else slot
                loaded[table.urn] = at = after + table.jitter * dice.lognormvariate(0, 0.45)
                fault = kind if origin and table.is_at_or_below(origin) else ""
                rows = table.rows * dice.lognormvariate(0, table.noise)
                if fault == "missed":
                    owed[table.urn] = rows * size
                    if table is origin or self.waits:
                        continue
                    fault = "empty" * (not table.is_rebuilt)
                factor = {"half": 0.5, "double": 2, "empty": 0}.get(fault, 1)
                if table.is_rebuilt:
                    table.count = round(rows * self._grown(slot) * factor)
                else:
                    table.count += round(rows * size * factor + owed[table.urn] * catches_up * (not fault))
                owed[table.urn] *= bool(fault)
                self._report(table, int(at))
                if self.schedule != "hourly" and not table.is_rebuilt and dice.random() < 0.005:
                    table.count += round(rows * 0.02)  # Somebody adds a few rows by hand.
                    self._report(table, int(at) + dice.randrange(HOUR, 10 * HOUR))

    def _slots(self) -> list[int]:
        dice, first = self.dice, START - _PAST_DAYS[self.schedule] * DAY
        if self.schedule == "hourly":
            return list(range(first + dice.randrange(HOUR), self.year.end, HOUR))
        begins = datetime.fromtimestamp(first, UTC).date()
        days = [begins + timedelta(n) for n in range((self.year.end - first) // DAY)]
        working = [day for day in days if day.weekday() < 5 and not _is_holiday(day)]
        chosen = dice.randrange(5)
        if self.schedule == "weekday":
            days = working if chosen else [day for day in days if day.weekday() < 5]
        elif self.schedule == "weekly":
            days = [day for day in days if day.weekday() == chosen]
        elif self.schedule == "monthly":
            firsts = {(day.year, day.month): day for day in reversed(working)}
            days = [day for day in days if day.day == chosen] if chosen % 2 else sorted(firsts.values())[1:]
        time = timedelta(hours=dice.choice([dice.uniform(0.5, 7), dice.uniform(0.5, 22)]))
        return [seconds(datetime(day.year, day.month, day.day, tzinfo=self.zone) + time) for day in days]

    def _plant(self, slots: list[int]) -> dict[int, tuple[str, _Table | None]]:
        dice, faults = self.dice, dict[int, tuple[str, _Table | None]]()
        places = [place for place, slot in enumerate(slots[:-2]) if slot > START]
        wanted = _FAULTS_A_TABLE_YEAR * len(self.tables) * (self.year.end - START) / (365 * DAY)
        # Most tables are followers. However many there are, no more than one load in twelve goes wrong.
        for _ in range(int(min(wanted, len(places) / 12) + dice.random()) if places else 0):
            place, origin = dice.choice(places), dice.choice([self.tables[0], dice.choice(self.tables)])
            at, due = slots[place], slots[place + 1]
            is_unseen = any(begins - 2 * (due - at) < at < ends + DAY for begins, ends in self.year.outages)
            if any(abs(place - other) < 4 for other in faults) or (is_unseen and due - at < 4 * DAY):
                continue
            kind = dice.choice(["missed"] * 4 + ["half"] * 4 + ["double", "empty"])
            followers = frozenset(t.urn for t in self.tables if t.is_at_or_below(origin) and t is not origin)
            is_cascade = kind == "missed" and self.waits and bool(followers)
            faults[place] = kind, origin
            about = (origin.urn, followers, is_cascade, at, due, slots[place + 2] + 4 * HOUR)
            self.year.planted.append(Planted(kind, self.schedule, *about))
        return faults

    def _grown(self, at: int) -> float:
        return math.exp(self.growth * (at - START) / (365 * DAY))

    def _size(self, slot: int) -> float:
        """Returns how much business there was in the period that a load holds."""
        if self.schedule in ("weekly", "monthly"):
            return self._grown(slot)
        is_hourly = self.schedule == "hourly"
        local = datetime.fromtimestamp(slot - (HOUR if is_hourly else DAY) // 2, ZoneInfo(ZONE))
        size = self._grown(slot) * (self.holiday if _is_holiday(local.date()) else 1)
        size *= self.weekend if local.weekday() >= 5 and self.schedule != "weekday" else 1
        return size * (1 - is_hourly * self.daytime * math.cos((local.hour - 3) / 24 * 2 * math.pi))

    def _report(self, table: _Table, at: int) -> None:
        reported = at + (4 * MINUTE - at) % HOUR if self.ingests_hourly else at + MINUTE
        reported += self.dice.randrange(2 * MINUTE)
        back = next((ends for begins, ends in self.year.outages if begins <= reported < ends), None)
        if back is None:
            self.year.observed.append((table.urn, Load(self.feeds[0], at, reported)))
            self.year.observed.append((table.urn, RowCount(self.feeds[1], reported, reported, table.count)))
        elif self.ingests_hourly:  # An ingestion reads the query log again. An event is lost for good.
            self.year.observed.append((table.urn, Load(self.feeds[0], at, back + reported % (5 * MINUTE))))
