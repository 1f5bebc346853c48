"""A made-up fleet of warehouse robots, whose models learn from a camera's weekly captures."""

import random
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from analysis.catalog import urns
from sandbox.story.records import Record, entity, lineage, model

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
            records += entity(
                self._batch(week),
                datasetProperties=properties,
                upstreamLineage=lineage("", [CAMERA], "COPY", {}),
            )
        bad = self.on_bad_model()
        return [
            *records,
            *self.robots(),
            *self.version(1, [n for n in range(self.size) if n not in bad]),
            *self.version(2, bad),
        ]

    def robots(self) -> list[Record]:
        """Return the robots' records as a fleet's connector sends them, unaware of any recall."""
        placed = (
            {"status": "IN_SERVICE", "customProperties": {"site": _SITES[n % 3]}} for n in range(self.size)
        )
        return [
            record
            for n, properties in enumerate(placed)
            for record in entity(robot(n), mlModelDeploymentProperties=properties)
        ]

    def version(self, number: int, robots: list[int]) -> list[Record]:
        data = [{"dataset": self._batch(week)} for week in _TRAINED_ON[number]]
        return entity(
            model(f"picker_{number}"),
            mlModelProperties={"deployments": list(map(robot, robots))},
            mlModelTrainingData={"trainingData": data},
        )

    def retrained(self, robots: list[int]) -> list[Record]:
        return [
            *self.version(2, [n for n in self.on_bad_model() if n not in robots]),
            *self.version(3, robots),
        ]

    def write_readings(self, path: Path, bad_days: int) -> Path:
        """Write the readings, up to a few days ahead so that some remain when the demo's clock moves."""
        dice, rows = random.Random(3), ["day,sharpness"]
        for day in (self.today + timedelta(days=n) for n in range(-_DAYS_OF_READINGS, 4)):
            is_bad = 0 <= (day - self.bad_from).days < bad_days
            rows.append(f"{day},{dice.gauss(62 if is_bad else 90, 1):.1f}")
        draft = path.with_suffix(".new")
        draft.write_text("\n".join(rows), encoding="utf-8")
        return draft.replace(path)

    def _batch(self, week: int) -> str:
        return urns.dataset_urn("s3", f"robots/captures_{self.today - timedelta(weeks=week)}")
