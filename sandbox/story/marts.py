"""Made-up dbt marts, and the chapter in which one macro changes them all and makes one card."""

from dataclasses import dataclass

from sandbox.story.records import Record, dashboard, dbt_model, entity, feature_model, table
from sandbox.story.stage import Chapter, Story, StoryStep

FINANCE = "urn:li:domain:finance"  # Every other mart belongs to it.
OWNER = "urn:li:corpuser:datalead"
DATA_TEAM = "urn:li:corpGroup:data-team"


@dataclass
class Marts:
    size: int
    deployed: int = 0  # How many have the new filter. The last also loses a column that a model reads.

    def name(self, number: int) -> str:
        return f"region_{number + 1:03}"

    def catalog(self) -> list[Record]:
        person = {"active": True, "displayName": "Data lead", "email": "datalead@example.com"}
        records = [
            *dbt_model("raw_sales", {"id": "", "total": "", "margin": ""}),
            *entity(FINANCE, domainProperties={"name": "Finance"}),
            *entity(OWNER, corpUserInfo=person),
            *feature_model("pricing_1", "production", self.name(self.size - 1), ["total", "margin"]),
            *dashboard("Regions", {f"Sales {n + 1}": (self.name(n), ["total"]) for n in range(self.size)}),
        ]
        return records + self.models(range(self.size))

    def models(self, numbers: range) -> list[Record]:
        return [record for number in numbers for record in self._model(number)]

    def _model(self, number: int) -> list[Record]:
        name, is_new, is_last = self.name(number), number < self.deployed, number == self.size - 1
        columns = ["id", "total", "margin"][: 2 if is_new and is_last else 3]
        sql = f"select {', '.join(columns)} from shop.main.raw_sales where total >= {10 if is_new else 1}"
        fed = {column: f"raw_sales.{column}" for column in columns}
        records = dbt_model(name, fed, sql, OWNER if is_last else DATA_TEAM)
        return records + entity(table(name, "dbt"), domains={"domains": [FINANCE] * (number % 2 == 0)})


def deploy(story: Story) -> Chapter:
    marts = Marts(12)

    def change_all() -> None:
        marts.deployed = marts.size
        story.ingest(marts.models(range(marts.size)))

    story.ingest(marts.catalog())
    steps = [
        StoryStep(
            "One macro, twelve models",
            "They share one card, with the worst in full and its owner mentioned.",
            "Deploy the marts",
            change_all,
        ),
        StoryStep(
            "Decide them together",
            "Review them, snooze one or approve all. Then open Headwater in the sidebar for its Home tab.",
            happened=lambda: story.has_incident(marts.name(0)),
        ),
    ]
    return Chapter("A deploy touches many models", steps)
