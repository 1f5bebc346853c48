"""How fast Headwater reads SQL, beside DataHub's own `sqlglot_lineage` on the same texts and schemas.

    python -m venv /tmp/datahub && /tmp/datahub/bin/pip install 'acryl-datahub[sql-parser]==1.7.0.19'
    python -m bench.sql_reading /tmp/datahub/bin/python [DATA_FOLDER]

DataHub's parser pins an older, compiled sqlglot and finds no column lineage with Headwater's, so it needs
an environment of its own.

The texts are those of the real catalogs in the folder, and generated dbt-like models. Each text is read by
one and then by the other, with every cache of parsed SQL emptied first. The best CPU time of three counts.
A text counts only if both can read it.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import median

from analysis.catalog.catalog import Catalog
from analysis.graph.derived import keyed_context, written_tables
from analysis.sql import parsing
from analysis.sql.lineage import lineage
from analysis.sql.results import Lineage, Schemas, UnreadableSqlError
from connectors.datahub.aspects import to_assets
from connectors.datahub.files import load_entities

DATA = Path(__file__).parents[2] / "shared" / "data"
MODELS, ROUNDS, SHORTEST = 60, 3, 300
_WORDS = ("account", "order", "net", "gross", "first", "last", "region", "device", "session", "item", "price")
_CLEANING = (
    "cast({0} as decimal(18, 2))",
    "coalesce({0}, {1}, 0)",
    "lower(trim({0}))",
    "round({0} / nullif({1}, 0), 4)",
    "case when {0} is null then 'unknown' when {1} > 100 then 'high' else 'low' end",
    "date_trunc('day', {0})",
)


@dataclass(frozen=True)
class Text:
    sql: str
    dialect: str
    schemas: Schemas
    targets: Schemas


def real_texts(data: Path) -> list[Text]:
    """Returns each distinct statement of some length in the catalogs, with what `derive` would pass."""
    found: dict[str, Text] = {}
    files = [*data.glob("catalogs/*/*.json"), *data.glob("connectors/*.json"), *data.glob("cases/*/*/*.json")]
    for path in sorted(path for path in files if b'"entityUrn"' in path.read_bytes()):
        catalog = Catalog(to_assets(load_entities([path])))
        for node, sql in [(urn, each) for urn in catalog.nodes for each in catalog.sql(urn)]:
            if sql.language == "sql" and len(sql.text) >= SHORTEST and sql.text not in found:
                dialect, schemas, _ = keyed_context(catalog, node)
                if dialect and schemas:
                    found[sql.text] = Text(sql.text, dialect, schemas, written_tables(catalog, node))
    return list(found.values())


def dbt_model(seed: int) -> Text:
    """Writes a mart in dbt's usual style: import CTEs, cleaning, aggregates, joins and a final star."""
    dice = Random(seed)
    schemas = {
        f"analytics.staging.stg_{seed}_{n}": (
            "id",
            "parent_id",
            *(f"{dice.choice(_WORDS)}_{n}_{at}" for at in range(dice.randint(6, 24))),
        )
        for n in range(dice.randint(2, 4))
    }
    ctes = {f"source_{n}": f"select * from {name}" for n, name in enumerate(schemas)}
    first, *others = (columns[2:] for columns in schemas.values())
    cleaned = [
        f"{dice.choice(_CLEANING).format(name, dice.choice(first))} as {name}_clean"
        if dice.random() < 0.4
        else name
        for name in first
    ]
    ctes["cleaned"] = f"{_select(['id', *cleaned])} from source_0 where {first[0]} is not null"
    items, joins = ["cleaned.id", *(f"cleaned.{item.split()[-1]}" for item in cleaned)], []
    for n, columns in enumerate(others, 1):
        kept = dice.sample(columns, dice.randint(3, 6))
        if dice.random() < 0.6:
            sums = [f"{dice.choice(('sum', 'max', 'avg'))}({name}) as {name}" for name in kept]
            rest = f"where {columns[0]} > 0 group by 1"
        else:
            sums = kept
            rest = f"qualify row_number() over (partition by parent_id order by {columns[1]} desc) = 1"
        ctes[f"part_{n}"] = f"{_select(['parent_id', *sums])} from source_{n} {rest}"
        items += [f"coalesce(part_{n}.{name}, 0) as {name}" for name in kept]
        joins.append(f"left join part_{n} on cleaned.id = part_{n}.parent_id")
    ctes["final"] = "\n    ".join([_select(items), "from cleaned", *joins])
    body = ",\n\n".join(f"{name} as (\n    {query}\n)" for name, query in ctes.items())
    return Text(f"with {body}\n\nselect * from final", "snowflake", schemas, {})


def _select(items: list[str]) -> str:
    return "select\n        " + ",\n        ".join(items)


def ours(text: Text) -> Lineage:
    parsing._statements_or_reason.cache_clear()
    return lineage(text.sql, text.dialect, text.schemas, text.targets)


def theirs(rival: "subprocess.Popen[str]", text: Text) -> float | None:
    """Returns the CPU seconds that DataHub's parser takes, or None if it finds no column lineage."""
    assert rival.stdin and rival.stdout
    print(json.dumps([text.sql, text.dialect, text.schemas | text.targets]), file=rival.stdin, flush=True)
    return json.loads(rival.stdout.readline())


def timings(rival: "subprocess.Popen[str]", texts: list[Text]) -> Iterator[tuple[Text, float, float]]:
    """Yields each text that both can read, with Headwater's CPU time and DataHub's."""
    for text in texts:
        with suppress(UnreadableSqlError):
            rounds = [(_seconds(text), theirs(rival, text)) for _ in range(ROUNDS)]
            if all(there for _, there in rounds):
                yield text, *map(min, zip(*rounds, strict=True))


def _seconds(text: Text) -> float:
    start = time.process_time()
    ours(text)
    return time.process_time() - start


def main(python: str, data: str | Path = DATA) -> None:
    # By dialect, since DataHub's compiled sqlglot is several times slower on DuckDB's than on the others.
    sets: dict[str, list[Text]] = {}
    for text in real_texts(Path(data)):
        sets.setdefault(f"Real catalogs, {text.dialect}", []).append(text)
    sets["Generated dbt models, snowflake"] = [dbt_model(seed) for seed in range(MODELS)]
    print("| Texts | Read by both | Median length | Headwater | DataHub | Times as fast | Median | Least |")
    print("|---|---|---|---|---|---|---|---|")
    command = [python, "-P", str(Path(__file__).with_name("sql_reading_datahub.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as rival:
        for name, texts in sets.items():
            if not (rows := list(timings(rival, texts))):
                print(f"| {name} | 0 of {len(texts)} | | | | | | |")
                continue
            here, there = (1000 * sum(row[at] for row in rows) / len(rows) for at in (1, 2))
            length, ratios = median(len(row[0].sql) for row in rows), [row[2] / row[1] for row in rows]
            print(
                f"| {name} | {len(rows)} of {len(texts)} | {length:,.0f} | {here:.1f} ms | {there:.1f} ms "
                f"| {there / here:.1f} | {median(ratios):.1f} | {min(ratios):.1f} |"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
