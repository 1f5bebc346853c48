"""The generated catalog as a real one is: with dbt twins, SQL, models, and a history that keeps growing.

`python -m bench.scale.realistic TABLES` serves it. A GET of `/edit/KIND/COUNT` edits that many tables, adds
runs and queries, and returns the URNs that an event would name. `MOST_SQL` limits how many tables keep their
SQL, since a first sweep of 80,000 texts takes many minutes.
"""

import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import msgspec

from analysis.catalog import urns
from bench.scale.catalog import COLUMNS, Generated, Replay, ScrollHandler, entity, table
from sandbox.story.records import lineage, schema

EDITS = ("type", "filter", "column")  # A column is retyped, a filter's threshold moves, or a column is added.
_JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,prod),load)"
_STAMP = {"time": 1_770_000_000_000, "actor": "urn:li:corpuser:_ingestion"}
_FEATURES, _RUNS_AN_EDIT = 5, 10


def twin(number: int) -> str:
    return table(number).replace("dataPlatform:snowflake", "dataPlatform:dbt")


class Realistic(Generated):
    """Four tables in five are dbt models of about 40 lines. One in 50 feeds a serving model."""

    def __init__(self, tables: int, most_sql: int) -> None:
        super().__init__(tables)
        self._sql_every = -(-tables // most_sql)
        self.editions = {kind: dict[int, int]() for kind in EDITS}

    def is_dbt(self, number: int) -> bool:
        parents = self.parents[number]
        return parents is not None and parents[0] != parents[1] and number % 5 != 1

    def entities(self, number: int) -> list[dict[str, Any]]:
        """Builds a table, and its dbt node if it has one. Connectors put the lineage on the node."""
        stored, names = self.dataset(number, self.editions["type"].get(number, 0)), self.names[number]
        fields = stored["schemaMetadata"]["value"]["fields"]
        if number == 0:
            fields[3]["globalTags"] = {"tags": [{"tag": "urn:li:tag:age"}]}
        if not self.is_dbt(number):
            return [stored]
        added = [f"added_{n}" for n in range(self.editions["column"].get(number, 0))]
        fields += schema("snowflake", added, dict.fromkeys(added, "FLOAT"))["fields"]
        node, own = twin(number), json.dumps(stored["upstreamLineage"]["value"])
        properties = {"dbt_file_path": f"models/table_{number:06}.sql", "materialization": "table"}
        copies = {name: [urns.field_urn(node, name)] for name in names}
        described = entity(
            node,
            datasetProperties={"name": f"table_{number:06}", "customProperties": properties},
            schemaMetadata={**schema("dbt", ()), "fields": fields},
            upstreamLineage=json.loads(own.replace(table(number), node)),
            viewProperties={
                "materialized": True,
                "viewLogic": self.sql(number, added),
                "viewLanguage": "SQL",
            },
            siblings={"siblings": [table(number)], "primary": True},
        )
        if number % self._sql_every and number not in self.changing:
            del described["viewProperties"]
        stored["upstreamLineage"] = {"value": lineage(table(number), [node], "COPY", copies)}
        return [stored, described]

    def sql(self, number: int, added: list[str]) -> str:
        first, second = self.parents[number] or (0, 0)
        left, right, joined = self.names[first], self.names[second], dict(map(reversed, self.extra[number]))  # type: ignore[arg-type]
        outputs = [
            f"case when s.{left[at]} is null then e.{right[joined[at]]} else s.{left[at]} end as {name}"
            if at in joined
            else f"s.{left[at]} as {name}"
            for at, name in enumerate(self.names[number])
        ]
        selected = ",\n        ".join([*outputs, *(f"s.{left[5]} * 2 as {name}" for name in added)])
        return f"""with source as (
    select * from {urns.qualified_name(table(first))}
    where {left[4]} >= {self.editions["filter"].get(number, 0) + 1}
),
enriched as (
    select * from {urns.qualified_name(table(second))}
    qualify row_number() over (partition by {right[0]} order by {right[2]} desc) = 1
),
final as (
    select
        {selected}
    from source s
    left join enriched e on e.{right[0]} = s.{left[0]}
)
select * from final"""

    def others(self, kind: str) -> Iterator[dict[str, Any]]:
        yield from super().others(kind) if kind == "dashboard" else ()
        for number in range(25, self.size, 50) if kind in ("mlModel", "mlFeature") else ():
            read = self.names[number][COLUMNS - _FEATURES - number % 16 :][:_FEATURES]
            features = [f"urn:li:mlFeature:(table_{number:06},{name})" for name in read]
            if kind == "mlFeature":
                yield from (entity(urn, mlFeatureProperties={"sources": [table(number)]}) for urn in features)
            else:
                yield entity(
                    f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,model_{number},PROD)",
                    mlModelProperties={"mlFeatures": features},
                    globalTags={"tags": [{"tag": "urn:li:tag:mlflow_production"}]},
                )
        if kind == "dataJob":
            yield entity(_JOB, dataJobInputOutput={"inputDatasets": [], "outputDatasets": [table(0)]})


class Growing(Replay):
    catalog: Realistic

    def __init__(self, catalog: Realistic) -> None:
        self.stored: dict[str, dict[str, bytes]] = {}
        super().__init__(catalog, _Handler)

    def load(self) -> None:
        for number in range(self.catalog.size):
            self._put(self.catalog.entities(number))
        for kind in ("dashboard", "mlModel", "mlFeature", "dataJob"):
            self._put(list(self.catalog.others(kind)))
        self._add_history(self.catalog.size // 10)

    def edit(self, kind: str, count: int) -> list[str]:
        """Edits the last dbt models that feed a dashboard, and returns the URNs of all that changed."""
        editions, named = self.catalog.editions[kind], []
        for number in [number for number in self.catalog.changing if self.catalog.is_dbt(number)][-count:]:
            editions[number] = editions.get(number, 0) + 1
            named += self._put(self.catalog.entities(number))
        return named + self._add_history(_RUNS_AN_EDIT)

    def change(self) -> None:
        self.edit("type", len(self.catalog.changing))

    def every(self, kind: str) -> list[bytes]:
        if kind not in self._listed:
            self._listed[kind] = list(self.stored.get(kind, {}).values())
        return self._listed[kind]

    def named(self, urn: str) -> bytes | None:
        return self.stored.get(urns.entity_type(urn), {}).get(urn)

    def _add_history(self, count: int) -> list[str]:
        made = []
        for number in range(first := len(self.stored.get("query", ())), first + count):
            text = f"select count(*) from {urns.qualified_name(table(number % self.catalog.size))}"
            statement = {"statement": {"value": text, "language": "SQL"}, "source": "SYSTEM"}
            made += [
                entity(f"urn:li:query:q{number}", queryProperties={**statement, "created": _STAMP}),
                entity(
                    f"urn:li:dataProcessInstance:r{number}",
                    dataProcessInstanceProperties={"name": f"run {number}", "created": _STAMP},
                    dataProcessInstanceRelationships={"parentTemplate": _JOB, "upstreamInstances": []},
                    dataProcessInstanceOutput={"outputs": [table(0)]},
                ),
            ]
        return self._put(made)

    def _put(self, entities: list[dict[str, Any]]) -> list[str]:
        for one in entities:
            self.stored.setdefault(urns.entity_type(one["urn"]), {})[one["urn"]] = msgspec.json.encode(one)
        self._listed: dict[str, list[bytes]] = {}
        return [one["urn"] for one in entities]


class _Handler(ScrollHandler):
    server: Growing

    def do_GET(self) -> None:
        if self.path.startswith("/edit/"):
            kind, count = self.path.split("/")[2:]
            self.answer(200, msgspec.json.encode(self.server.edit(kind, int(count))))
        else:
            super().do_GET()


if __name__ == "__main__":
    server = Growing(Realistic(int(sys.argv[1]), int(os.environ.get("MOST_SQL", sys.argv[1]))))
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
