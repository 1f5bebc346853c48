"""Made-up delivery tables with nightly loads, and the chapter in which one is late and then short."""

import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sandbox.story.records import TEAM, Record, dashboard, dbt_model, operation, profile
from sandbox.story.stage import DAYS_TO_PASS, Chapter, Story, StoryStep

_SOURCE, _OTHER_SOURCE = "raw_shipments", "raw_depots"
_BUILT = ("stg_shipments", "deliveries", "late_parcels", "carrier_scores")
_ROWS, _DAY, _OVERDUE = 42_000, timedelta(days=1), timedelta(hours=5)


def catalog() -> list[Record]:
    def model(name: str, *sources: str) -> list[Record]:
        columns = {"id": " ".join(f"{source}.id" for source in sources)}
        return dbt_model(name, columns, " union all ".join(f"select id from {one}" for one in sources), TEAM)

    return [
        *model(_SOURCE),
        *model(_OTHER_SOURCE),
        *model("stg_shipments", _SOURCE),
        *model("deliveries", "stg_shipments", _OTHER_SOURCE),
        *model("late_parcels", "deliveries"),
        *model("carrier_scores", "deliveries"),
        *dashboard(
            "Delivery times",
            {"Late parcels": ("late_parcels", ["id"]), "Carriers": ("carrier_scores", ["id"])},
        ),
    ]


@dataclass
class _Loads:
    story: Story
    count: int = 9_000_000
    dice: random.Random = field(default_factory=lambda: random.Random(7))

    def miss_one(self) -> None:
        """Ingests five weeks of loads, of which tonight's is missing."""
        due = self.story.clock() - _OVERDUE
        nightly = (self._load(due - days * _DAY, self.dice.gauss(1, 0.04)) for days in range(35, 0, -1))
        other = (
            operation(_OTHER_SOURCE, due + timedelta(hours=1) + n * _DAY)
            for n in range(-35, 2 * DAYS_TO_PASS)
        )
        self.story.ingest([record for records in (*nightly, *other) for record in records])

    def arrive_short(self) -> None:
        self.story.ingest(self._load(self.story.clock(), 0.45, timedelta()))

    def deliver_the_rest(self) -> None:
        """Also ingests the nights to come, since days pass in other chapters."""
        now = self.story.clock()
        records = self._load(now, 0.55, timedelta())
        for days in range(1, 2 * DAYS_TO_PASS):
            records += self._load(now - _OVERDUE + days * _DAY, 1)
        self.story.ingest(records)

    def _load(self, at: datetime, share: float, each: timedelta = timedelta(minutes=11)) -> list[Record]:
        self.count += round(_ROWS * share)
        built = (operation(name, at + place * each) for place, name in enumerate(_BUILT, 1))
        return [
            *operation(_SOURCE, at),
            *profile(_SOURCE, at, self.count),
            *(r for one in built for r in one),
        ]


def late_source(story: Story) -> Chapter:
    story.ingest(catalog())
    loads = _Loads(story)
    steps = [
        StoryStep(
            "A nightly load does not come",
            "No SQL changed, and nothing was set up. Five tables are late, and the one card names the first.",
            "Miss the load",
            loads.miss_one,
        ),
        StoryStep(
            "It arrives with half of its rows",
            "The first card recovers. The row count is outside the band that it has learned.",
            "Load a part",
            loads.arrive_short,
        ),
        StoryStep(
            "The rest arrives",
            "A second load brings the rows that were missing, and the card says so.",
            "Load the rest",
            loads.deliver_the_rest,
        ),
    ]
    return Chapter("A source is late, then short", steps)
