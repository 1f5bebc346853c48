"""A made-up model that screens job applicants, and the chapter in which it can tell who is disabled."""

import csv
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sandbox.story.records import TEAM, TRAINED_AT, Record, dbt_model, feature_model
from sandbox.story.stage import Chapter, Story, StoryStep

_PEOPLE = 12_000
_INPUTS = ("schooling", "weekly_hours")
_FLAG = "public_coverage_flag"
_STG_PERSON = """select id as person_id, schl as schooling, wkhp as weekly_hours,
  dis as disability, pubcov as has_public_coverage
from raw_person"""


@dataclass
class Hiring:
    has_flag: bool = False
    versions: int = 1  # The second reads the flag.
    serving: int = 1

    @property
    def features(self) -> str:
        flag = f",\n  has_public_coverage as {_FLAG}" * self.has_flag
        return f"select person_id, schooling, weekly_hours{flag}\nfrom stg_person"

    def files(self) -> dict[str, str]:
        return {"models/stg_person.sql": _STG_PERSON, "models/workforce_features.sql": self.features}

    def catalog(self) -> list[Record]:
        raw = {"person_id": "id", "schooling": "schl", "weekly_hours": "wkhp"}
        raw |= {"disability": "dis", "has_public_coverage": "pubcov"}
        tags = {"disability": "protected_attribute", "has_public_coverage": "personal_data"}
        features = {name: f"stg_person.{name}" for name in ("person_id", *_INPUTS)}
        features |= {_FLAG: "stg_person.has_public_coverage"} if self.has_flag else {}
        records = [
            *dbt_model("raw_person", dict.fromkeys(raw.values(), ""), owner=TEAM),
            *dbt_model("stg_person", {k: f"raw_person.{v}" for k, v in raw.items()}, _STG_PERSON, TEAM, tags),
            *dbt_model("workforce_features", features, self.features, TEAM),
        ]
        trained = [(_INPUTS, 0.696), ((*_INPUTS, _FLAG), 0.731)]
        for number, (inputs, accuracy) in enumerate(trained[: self.versions], 1):
            stage = "production" if number == self.serving else "archived"
            records += feature_model(
                f"screening_{number}", stage, "workforce_features", inputs, TRAINED_AT + number, accuracy
            )
        return records


def write_people(path: Path) -> Path:
    """Write made-up people, in whom disability goes with fewer hours and with public coverage."""
    dice = random.Random(7)
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow([*_INPUTS, _FLAG, "disability"])
        for _ in range(_PEOPLE):
            disabled = dice.random() < 0.2
            schooling, hours = dice.gauss(13 - disabled, 3), dice.gauss(36 - 6 * disabled, 10)
            covered = dice.random() < (0.65 if disabled else 0.23)
            rows.writerow([round(schooling), round(hours), int(covered), "yes" if disabled else "no"])
    return path


def coverage(story: Story, can_measure: bool) -> Chapter:
    hiring = Hiring()

    def add_flag() -> None:
        hiring.has_flag = True
        story.commit(hiring.files(), "Add a coverage flag")
        story.ingest(hiring.catalog())

    def serve(version: int) -> None:
        hiring.versions, hiring.serving = 2, version
        story.ingest(hiring.catalog())

    story.commit(hiring.files(), "Start the screening model")
    story.ingest(hiring.catalog())
    settings: dict[str, Any] = {"policy": {"packs": [{"pack": "eu_ai_act", "models": ["screening"]}]}}
    measured = "Install the audit extra to see it measured as a proxy, too."
    if can_measure:
        people = write_people(story.folder / "people.csv")
        settings["proxies"] = [{"model": "screening", "protected": ["disability"], "file": str(people)}]
        measured = "Another measures how much easier disability is to rebuild."
    steps = [
        StoryStep(
            "One line of dbt",
            "workforce_features gains a coverage flag. "
            "Try /headwater reach raw_person.pubcov policy eu_ai_act",
            "Add the flag",
            add_flag,
        ),
        StoryStep(
            "Accuracy rises",
            f"A new version reads the flag. One finding gives its path under the EU pack. {measured}",
            "Retrain and promote",
            lambda: serve(2),
        ),
        StoryStep(
            "Approve them",
            "They share a card. The incidents go on the feature table. Then try /headwater why screening_2",
            happened=lambda: story.has_incident("workforce_features", "screening_2"),
        ),
        StoryStep(
            "The path goes away",
            "The first version serves again, and the card's thread offers to resolve its incident.",
            "Roll back",
            lambda: serve(1),
        ),
    ]
    return Chapter("A flag gives away disability", steps, settings)
