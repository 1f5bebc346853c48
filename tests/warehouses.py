"""A small made-up shop whose models are really built in DuckDB, with the catalog that describes them."""

import json
import re
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from headwater.cli.commands import changes, why
from sandbox.story.records import dashboard, entity, lineage, mlflow_model, save, schema, table

DAYS = 70  # The last is 1 March 2026.
SOURCES = {
    "raw_orders": f"""select n as id, n * 7 % 500 as customer_id,
        date '2026-03-01' - (n % {DAYS})::int as day,
        ['DE', 'US', 'US', 'FR'][1 + (hash(n || '-1') % 4)::int] as country,
        ['ios', 'web'][1 + (hash(n || '-2') % 2)::int] as platform,
        case when hash(n || '-3') % 10 = 0 then 'void' else 'paid' end as status
        from range({DAYS} * 400) as t (n)""",
    "raw_payments": """select id, id as order_id, (500 + hash(id || '-4') % 7000)::int as cents,
        ['card', 'card', 'cash', 'gift'][1 + (hash(id || '-5') % 4)::int] as method from raw_orders""",
}
MODELS = {
    "stg_orders": "select id as order_id, customer_id, day, country, platform, status from <raw_orders>",
    "stg_payments": "select order_id, method, cents / 100 as amount from <raw_payments> where cents >= 100",
    "orders": """select o.order_id, o.customer_id, o.day, o.country, o.platform, sum(p.amount) as amount
        from <stg_orders> as o join <stg_payments> as p on p.order_id = o.order_id
        where o.status = 'paid' group by 1, 2, 3, 4, 5""",
    "customers": "select customer_id, count(*) as order_count, sum(amount) as spent from <orders> group by 1",
}
REVENUE = {
    "name": "Daily revenue",
    "asset": "orders.amount",
    "unit": "$",
    "delay_minutes": 0,
    "sql": "select day, sum(amount) as revenue from orders group by day",
}
_OFFLINE = {"autoinstall_known_extensions": False}
_REFERENCE = re.compile(r"<(\w+)>")


@dataclass
class BuiltShop:
    folder: Path
    models: dict = field(default_factory=lambda: dict(MODELS))
    properties: dict = field(default_factory=dict)  # By model, as DataHub's dbt connector gives them.
    hidden: dict = field(default_factory=dict)  # The SQL that the catalog has for a model, if not its own.
    tags: dict = field(default_factory=dict)  # By column.
    unexplained: dict = field(default_factory=dict)  # The columns of views that have neither SQL nor lineage.
    files: list = field(default_factory=list)

    def __post_init__(self):
        for name, sql in SOURCES.items():
            self.run(f"create table {name} as {sql}")
        self.build()

    @property
    def url(self):
        return f"duckdb:///{self.folder / 'shop.duckdb'}"

    def run(self, sql):
        with closing(duckdb.connect(self.folder / "shop.duckdb", config=_OFFLINE)) as connection:
            return connection.execute(sql).fetchall()

    def edit(self, model, old, new):
        assert old in self.models[model]
        self.models[model] = self.models[model].replace(old, new)

    def is_ephemeral(self, name):
        return self.properties.get(name, {}).get("materialization") == "ephemeral"

    def compiled(self, name):
        pasted = {}

        def rendered(model):
            def relation(found):
                if not self.is_ephemeral(found[1]):
                    return f'"shop"."main"."{found[1]}"'
                pasted[found[1]] = rendered(found[1])
                return f"__dbt__cte__{found[1]}"

            return _REFERENCE.sub(relation, self.models[model])

        sql = rendered(name)
        ctes = ", ".join(f"__dbt__cte__{model} as ({text})" for model, text in pasted.items())
        return f"with {ctes} {sql}" if ctes else sql

    def build(self, since=None):
        """Rebuilds every model. With `since`, `orders` keeps its rows from before that day."""
        for name in (name for name in self.models if not self.is_ephemeral(name)):
            if since and name == "orders":
                rows = f"select * from ({self.compiled(name)}) where day >= '{since}'"
                self.run(f"delete from orders where day >= '{since}'; insert into orders {rows}")
            else:
                self.run(f"create or replace table {name} as {self.compiled(name)}")

    def catalog(self):
        records, columns = [], self._columns()
        for name in (*SOURCES, *self.models):
            sql = self.compiled(name) if name in self.models else ""
            node, twin = table(name, "dbt"), table(name, "duckdb")
            reads = dict.fromkeys(_REFERENCE.findall(self.models.get(name, "")))
            upstreams = [table(each, "dbt" if self.is_ephemeral(each) else "duckdb") for each in reads]
            properties = {"dbt_file_path": f"models/{name}.sql", **self.properties.get(name, {})}
            aspects = {
                "datasetProperties": {"name": name, "customProperties": properties},
                "schemaMetadata": schema("dbt", columns[name]),
                "upstreamLineage": lineage(node, upstreams, "TRANSFORMED", {}),
            }
            for column in aspects["schemaMetadata"]["fields"]:
                if tag := self.tags.get(column["fieldPath"]):
                    column["globalTags"] = {"tags": [{"tag": f"urn:li:tag:{tag}"}]}
            if sql := self.hidden.get(name, sql):
                written = self.hidden.get(name, self.models[name])
                view = {
                    "materialized": True,
                    "viewLanguage": "SQL",
                    "viewLogic": written,
                    "formattedViewLogic": sql,
                }
                aspects["viewProperties"] = view
            records += entity(node, **aspects)
            if not self.is_ephemeral(name):
                records += entity(twin, upstreamLineage=lineage(twin, [node], "COPY", {}))
        for name, listed in self.unexplained.items():
            records += entity(table(name, "duckdb"), schemaMetadata=schema("duckdb", listed))
        readers = [
            *mlflow_model("churn_3", "production", "customers", ("order_count", "spent")),
            *dashboard("Customer health", {"Top customers": ("customers", ("spent",))}),
        ]
        return records + json.loads(
            json.dumps(readers).replace("dataPlatform:postgres", "dataPlatform:duckdb")
        )

    def _columns(self):
        """Builds the project without rows, apart from the warehouse, for the columns of each table."""
        with closing(duckdb.connect(config=_OFFLINE)) as scratch:
            scratch.execute("attach ':memory:' as shop; use shop")
            for name, listed in self.unexplained.items():
                scratch.execute(f"create table {name} ({', '.join(f'{column} int' for column in listed)})")
            for name in (*SOURCES, *self.models):
                scratch.execute(
                    f"create table {name} as from ({SOURCES.get(name) or self.compiled(name)}) limit 0"
                )
            listed = (
                "select table_name, list(column_name order by column_index) from duckdb_columns group by 1"
            )
            return dict(scratch.execute(listed).fetchall())

    def ingest(self):
        self.files.append(save(self.catalog(), self.folder / f"catalog{len(self.files)}.json"))

    def settings(self, metric=REVENUE, **warehouse):
        sections = (("[warehouse]", {"url": self.url, **warehouse}), ("[[metrics]]", metric))
        lines = (
            f"{head}\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())
            for head, keys in sections
        )
        (self.folder / "headwater.toml").write_text("\n".join(lines))
        return self.folder / "headwater.toml"

    def measured(self, capsys, **settings):
        """Ingests, and returns what `changes` measured of each model since the ingestion before."""
        self.ingest()
        changes.run(self.files[-2:-1], self.files[-1:], None, self.settings(**settings), True)
        found = json.loads(capsys.readouterr().out)["changes"]
        return {change["urn"].split(",")[1].split(".")[-1]: change["measured"] for change in found}

    def why(self, capsys, **settings):
        """Ingests, and returns `why`'s answer, whose suspects also go by their models' names."""
        self.ingest()
        why.run(REVENUE["name"], self.files, None, self.settings(**settings), True)
        answer = json.loads(capsys.readouterr().out)
        named = [(suspect["summary"].partition(":")[0], suspect) for suspect in answer["suspects"]]
        return {**answer, "first": named[0][0] if named else None, **dict(reversed(named))}
