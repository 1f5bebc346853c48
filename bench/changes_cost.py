"""CPU time of an edit, as a ratio to one a tenth its size: python -m bench.changes_cost [EDIT...]"""

import contextlib
import gc
import io
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from analysis.sql.parsing import _statements_or_reason
from headwater.cli.commands import changes, check
from sandbox.story.records import Record, dashboard, dbt_model, feature_model, save
from tests.journeys.world import World

# Linear growth gives 10, Python's garbage collector adds up to half of that, and quadratic growth gives 100.
MAX_RATIO = 20


class Version(NamedTuple):
    sql: str
    columns: dict[str, str]  # Each with the column of `raw` that it comes from.


Edit = Callable[[int, int], Version]  # From a size and the number of a version.
Work = Callable[[], object]


def _selected(items: dict[str, str], sources: list[str], keyword: str = "select") -> Version:
    listed = ",\n".join(f"{value} as {name}" for name, value in items.items())
    return Version(
        f"{keyword} id,\n{listed}\nfrom shop.main.raw", {"id": "id", **dict(zip(items, sources, strict=True))}
    )


def replaced(size: int, version: int, keyword: str = "select") -> Version:
    sources = [f"v{version}_{i}" for i in range(size)]
    return _selected({name: name for name in sources}, sources, keyword)


def renamed(size: int, version: int) -> Version:
    sources = [f"v0_{i}" for i in range(size)]
    return _selected({f"v{version}_{i}": name for i, name in enumerate(sources)}, sources)


def rewritten(size: int, version: int) -> Version:
    sources = [f"v{version}_{i}" for i in range(size)]
    return _selected({f"v0_{i}": f"{name} * {i + version}" for i, name in enumerate(sources)}, sources)


def without_sql(size: int, version: int) -> Version:
    return replaced(size, version)._replace(sql="")


def union(size: int, version: int) -> Version:
    branches = (
        f"select id, {i + version * size} as v0_0 from shop.main.raw where id > {i + version * size}"
        for i in range(size)
    )
    return Version("\nunion all ".join(branches), {"id": "id", "v0_0": "id"})


EDITS: dict[str, tuple[Edit, int]] = {
    "Columns replaced": (replaced, 160),
    "Columns replaced under DISTINCT": (partial(replaced, keyword="select distinct"), 160),
    "Columns replaced in a schema": (without_sql, 160),
    "Columns renamed": (renamed, 160),
    "Columns rewritten": (rewritten, 160),
    "UNION ALL with edited literals": (union, 300),
}


def _records(edit: Edit, size: int, version: int) -> list[Record]:
    """The edited model, with a `select *` below it, and a chart and a serving model that read it."""
    sql, columns = edit(size, version)
    raw = {source: "" for number in range(3) for source in edit(size, number).columns.values()}
    return [
        *dbt_model("raw", raw),
        *dbt_model("wide", {name: f"raw.{source}" for name, source in columns.items()}, sql),
        *dbt_model("below", {name: f"wide.{name}" for name in columns}, "select * from shop.main.wide"),
        *dashboard("Board", {"Total": ("below", ["id", "v0_0"])}),
        *feature_model("churn_1", "production", "wide", ["id", "v0_0"]),
    ]


def _manifest(sql: str, path: Path) -> Path:
    def node(name: str, code: str, *reads: str) -> Record:
        place = {"database": "shop", "schema": "main", "name": name, "unique_id": f"model.shop.{name}"}
        depends_on = {"nodes": [f"model.shop.{table}" for table in reads]}
        return {
            **place,
            "resource_type": "model",
            "raw_code": code,
            "compiled_code": code,
            "depends_on": depends_on,
        }

    nodes = [node("raw", ""), node("wide", sql, "raw"), node("below", "select * from shop.main.wide", "wide")]
    schema = "https://schemas.getdbt.com/dbt/manifest/v12.json"
    metadata = {"dbt_schema_version": schema, "adapter_type": "postgres", "project_name": "shop"}
    path.write_text(json.dumps({"metadata": metadata, "nodes": {each["unique_id"]: each for each in nodes}}))
    return path


def workloads(edit: Edit, size: int, folder: Path) -> Iterator[tuple[str, Work | None]]:
    """Yields each way of judging the edit, ready to be timed."""
    old, new = (save(_records(edit, size, version), folder / f"{version}.json") for version in (0, 1))
    yield "`changes`", partial(changes.run, [old], [new], None, None, True)
    yield "`check`", partial(check.run, old, new, [], [old], None, True)
    before, after = (_manifest(edit(size, version).sql, folder / f"m{version}.json") for version in (0, 1))
    has_sql = bool(edit(1, 0).sql)
    yield "`check`, manifests", partial(check.run, before, after, [], [old], None, True) if has_sql else None
    with World(folder) as world:
        world.sweep(_records(edit, size, 0))
        for version, name in ((1, "Sweep"), (2, "Sweep, edited again")):
            world.load(_records(edit, size, version))
            yield name, world.sweep


def cpu_seconds(edit: Edit, size: int) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        for name, work in workloads(edit, size, Path(folder)):
            _statements_or_reason.cache_clear()
            gc.collect()
            start = time.process_time()
            if work:
                work()
            seconds[name] = time.process_time() - start if work else 0
    return seconds


def main() -> int:
    names = list(cpu_seconds(replaced, 2))  # Which also loads every library.
    print(f"| Edit | Sizes | {' | '.join(names)} |\n|{'---|' * (len(names) + 2)}")
    worst = 0.0
    for title in sys.argv[1:] or EDITS:
        edit, size = EDITS[title]
        small, large = cpu_seconds(edit, size), cpu_seconds(edit, size * 10)
        ratios = {name: large[name] / small[name] for name in names if small[name]}
        cells = (f"{ratios[name]:.1f}× ({large[name]:.1f} s)" if name in ratios else "" for name in names)
        print(f"| {title} | {size:,} and {size * 10:,} | {' | '.join(cells)} |", flush=True)
        worst = max(worst, *ratios.values())
    return worst > MAX_RATIO


if __name__ == "__main__":
    sys.exit(main())
