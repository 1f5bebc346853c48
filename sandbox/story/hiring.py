"""A made-up model that screens job applicants, and the made-up people whom it learns from."""

import csv
import random
from dataclasses import dataclass
from pathlib import Path

from sandbox.story.records import TEAM, Record, dbt_model, feature_model

_TRAINED_AT = 1_767_225_600_000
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
                f"screening_{number}", stage, "workforce_features", inputs, _TRAINED_AT + number, accuracy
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
