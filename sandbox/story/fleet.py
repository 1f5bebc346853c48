"""A made-up fleet of robots that learn from a camera's captures, and the chapter in which it goes bad."""

import random
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from analysis.catalog import urns
from sandbox.story.records import Record, entity, lineage, model
from sandbox.story.stage import DAYS_TO_PASS, Chapter, Story, StoryStep

CAMERA = urns.dataset_urn("s3", "robots/dock_camera")
_SITES = ("Leeds", "Lyon", "Porto")
_WEEKS = 8
_DAYS_OF_READINGS = 90
# The weeks that each version learned from, counted back from today. The third is the retrained one.
_TRAINED_ON = {1: (8, 7, 6, 5), 2: (5, 4, 3, 2), 3: (7, 6, 5, 4)}


def robot(number: int) -> str:
    return f"urn:li:mlModelDeployment:(urn:li:dataPlatform:fleet,robot-{number:02},PROD)"


@dataclass
class Fleet:
    today: date
    size: int = 12
    days_ahead: int = 3  # Readings go on past today, so that some remain when the clock moves.

    @property
    def bad_from(self) -> date:
        return self.today - timedelta(weeks=3)

    def on_bad_model(self) -> list[int]:
        """Return the robots that run the bad model: most of the first site, and a few elsewhere."""
        return [n for n in range(self.size) if n % 3 == 0 or n % 12 == 1]

    def catalog(self) -> list[Record]:
        records = entity(CAMERA, datasetProperties={"name": "dock_camera"})
        for week in range(1, _WEEKS + 1):
            start = self.today - timedelta(weeks=week)
            dates = {"data_start": str(start), "data_end": str(start + timedelta(days=6))}
            properties = {"name": f"captures_{start}", "customProperties": dates}
            copied = lineage("", [CAMERA], "COPY", {})
            records += entity(self._batch(week), datasetProperties=properties, upstreamLineage=copied)
        bad = self.on_bad_model()
        good = [n for n in range(self.size) if n not in bad]
        return records + self.robots() + self.version(1, good) + self.version(2, bad)

    def robots(self) -> list[Record]:
        """Return the robots' records as a fleet's connector sends them, unaware of any recall."""
        records = []
        for number in range(self.size):
            properties = {"status": "IN_SERVICE", "customProperties": {"site": _SITES[number % 3]}}
            records += entity(robot(number), mlModelDeploymentProperties=properties)
        return records

    def version(self, number: int, robots: list[int]) -> list[Record]:
        data = [{"dataset": self._batch(week)} for week in _TRAINED_ON[number]]
        return entity(
            model(f"picker_{number}"),
            mlModelProperties={"deployments": list(map(robot, robots))},
            mlModelTrainingData={"trainingData": data},
        )

    def retrained(self, robots: list[int]) -> list[Record]:
        left = [n for n in self.on_bad_model() if n not in robots]
        return self.version(2, left) + self.version(3, robots)

    def write_readings(self, path: Path, bad_days: int) -> Path:
        """Write the readings, of which this many are bad."""
        dice, rows = random.Random(3), ["day,sharpness"]
        for day in (self.today + timedelta(days=n) for n in range(-_DAYS_OF_READINGS, self.days_ahead + 1)):
            is_bad = 0 <= (day - self.bad_from).days < bad_days
            rows.append(f"{day},{dice.gauss(62 if is_bad else 90, 1):.1f}")
        draft = path.with_suffix(".new")
        draft.write_text("\n".join(rows), encoding="utf-8")
        return draft.replace(path)

    def _batch(self, week: int) -> str:
        return urns.dataset_urn("s3", f"robots/captures_{self.today - timedelta(weeks=week)}")


def recall(story: Story) -> Chapter:
    fleet = Fleet(story.clock().date(), days_ahead=DAYS_TO_PASS + 1)
    readings = story.folder / "sharpness.csv"

    def recover() -> None:
        fleet.write_readings(readings, bad_days=16)
        story.ingest(fleet.retrained(fleet.on_bad_model()))

    def is_down() -> bool:
        properties = story.hub.aspect(robot(0), "mlModelDeploymentProperties") or {}
        return properties.get("status") == "OUT_OF_SERVICE"

    def ask() -> None:
        steps[2].text = story.ask_interlock("robot-00") + " " + story.ask_interlock("robot-02")

    # The checks have yet to arrive. If good ones were overwritten, the history would be restated instead.
    first_day = fleet.today - timedelta(days=_DAYS_OF_READINGS)
    readings.write_text(f"day,sharpness\n{first_day},90", encoding="utf-8")
    story.ingest(fleet.catalog())
    steps = [
        StoryStep(
            "Bad readings",
            "Quality checks arrive for three weeks of captures: the camera was out of focus.",
            "Send the readings",
            lambda: fleet.write_readings(readings, bad_days=99),
        ),
        StoryStep(
            "Two approvals",
            "Confirm the card, click Start a recall and post it. It takes most of one site, "
            "so approve it as On-call and then as Data lead.",
            happened=lambda: is_down() or steps[3].done,
        ),
        StoryStep("The interlock", "Two robots ask whether they may arm.", "Ask the interlock", ask),
        StoryStep(
            "Recovery",
            "The camera reads well again, and the robots get a model that never saw those weeks. "
            "Approve their release.",
            "Repair and redeploy",
            recover,
        ),
        StoryStep(
            "A rollback",
            "The old model stays recalled. A robot that goes back to it is refused, and gets a card.",
            "Roll robot-00 back",
            lambda: story.ingest(fleet.retrained(fleet.on_bad_model()[1:])),
        ),
    ]
    metric = {"name": "Camera sharpness", "asset": "dock_camera", "file": str(readings), "delay_minutes": 0}
    return Chapter("A camera goes out of focus", steps, {"metrics": [metric]})
