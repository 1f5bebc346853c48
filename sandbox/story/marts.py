"""Made-up dbt marts that one macro changes all at once. Every other one belongs to finance."""

from dataclasses import dataclass

from sandbox.story.records import Record, dashboard, dbt_model, entity, feature_model, table

FINANCE = "urn:li:domain:finance"
OWNER = "urn:li:corpuser:datalead"
DATA_TEAM = "urn:li:corpGroup:data-team"


@dataclass
class Marts:
    size: int
    deployed: int = 0  # How many have the new filter. The last also loses a column that a model reads.

    def name(self, number: int) -> str:
        return f"region_{number + 1:03}"

    def catalog(self) -> list[Record]:
        records = [
            *dbt_model("raw_sales", {"id": "", "total": "", "margin": ""}),
            *entity(FINANCE, domainProperties={"name": "Finance"}),
            *entity(
                OWNER,
                corpUserInfo={"active": True, "displayName": "Data lead", "email": "datalead@example.com"},
            ),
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
