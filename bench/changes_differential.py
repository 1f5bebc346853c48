"""Checks what `check` says of an edit against execution: each project is built in DuckDB before and after.

Every column whose values differ must be reached by a reported change, and an edit that is told as no change,
as moved logic or as additions must alter no column.

Run as `python -m bench.changes_differential [--edits N] [--seed S] [--show]`.
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import dataclass
from difflib import unified_diff
from random import Random

import duckdb

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Column, Edge, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes import Kind
from analysis.gate.overlay import Edit
from analysis.gate.review import review
from analysis.graph.impact import Audience
from analysis.graph.reach import Via
from bench.changes_projects import REFACTORS, SOURCES, Project, source_rows

EDITS_PER_PROJECT = 10
SHUFFLES = 4

_SETTINGS = {"threads": 1, "autoinstall_known_extensions": False, "enable_external_access": False}
# A model is removed here only when its readers take in its logic.
_HARMLESS = (Kind.LOGIC_MOVED, Kind.ASSET_ADDED, Kind.COLUMN_ADDED, Kind.UPSTREAM_ADDED, Kind.ASSET_REMOVED)
_KEYS = ("order_id", "payment_id", "customer_id", "segment")


class Warehouse:
    def __init__(self, rows):
        self._connection = duckdb.connect(config=_SETTINGS)
        self._connection.execute("ATTACH ':memory:' AS shop")
        self._built = {}  # By table: the SQL and the parents' builds that it was made from, and its columns.
        for name, columns in SOURCES.items():
            cells = (
                ", ".join("NULL" if value is None else repr(value) for value in row) for row in rows[name]
            )
            self._connection.execute(f"CREATE TABLE shop.main.{name} ({columns})")
            self._connection.execute(f"INSERT INTO shop.main.{name} VALUES ({'), ('.join(cells)})")

    def build(self, project):
        """Returns each model's columns and their values. Only what differs from the last build is run."""
        recipes = {}
        for name, model in project.models.items():
            recipes[name] = recipe = hash((model.sql, *map(recipes.get, model.parents)))
            if self._built.get(name, (None,))[0] != recipe:
                self._connection.execute(f"CREATE OR REPLACE TABLE shop.main.{name} AS {model.sql}")
                result = self._connection.execute(f"FROM shop.main.{name}")
                names, rows = [each[0] for each in result.description], result.fetchall()
                self._built[name] = (
                    recipe,
                    {column: [row[i] for row in rows] for i, column in enumerate(names)},
                )
        return {name: self._built[name][1] for name in project.models}


def differing(old, new, reached=frozenset()):
    """Returns the columns of both builds whose values differ, as a multiset or beside the table's key.

    A key that is itself reached may have been renumbered, and so identifies no row.
    """
    found = set()
    for table in old.keys() & new.keys():
        was, now = old[table], new[table]
        shared = was.keys() & now.keys()
        keys = [key for key in _KEYS if key in shared and (table, key) not in reached]
        keys = [key for key in keys if Counter(was[key]) == Counter(now[key])]
        for column in shared:
            cells = (zip(*(side[name] for name in (column, *keys)), strict=True) for side in (was, now))
            if Counter(next(cells)) != Counter(next(cells)):
                found.add((table, column))
    return found


def urn_of(name):
    return urns.dataset_urn("dbt", f"shop.main.{name}")


def assets(project, built):
    """Describes a project as DataHub does after `dbt build` and `dbt docs generate`."""
    described = [
        Asset(urn_of(name), name, columns=tuple(Column(*[each.split()[0]] * 2) for each in text.split(", ")))
        for name, text in SOURCES.items()
    ]
    for name, model in project.models.items():
        materialization = "ephemeral" if model.is_ephemeral else "table"
        described.append(
            Asset(
                *(urn_of(name), name),
                columns=tuple(Column(column, column) for column in built[name]),
                edges=tuple(Edge(urn_of(parent), urn_of(name)) for parent in sorted(model.parents)),
                sql=(Sql(model.sql, model.sql),),
                properties=(("manifest_adapter", "duckdb"), ("materialization", materialization)),
            )
        )
    return {asset.urn: asset for asset in described}


def reached_columns(reviewed, built):
    """Returns the columns that the changes affect or reach, leaving out the changes that claim no harm."""
    found = set()
    for item in (item for item in reviewed if item.change.kind not in _HARMLESS):
        is_whole = item.change.moves_rows or not item.change.affected
        names = built.get(item.asset.name, ()) if is_whole else item.change.affected
        found.update((item.asset.name, name) for name in names)
        for hit in item.impact.hits(Audience.TABLE):
            is_blind = hit.via is Via.TABLE and not hit.columns
            found.update(
                (hit.asset.name, name)
                for name in (built.get(hit.asset.name, ()) if is_blind else hit.columns)
            )
    return found


@dataclass(frozen=True)
class Trial:
    number: int
    kind: str
    before: Project
    after: Project
    changes: tuple
    columns: frozenset  # Those of the tables that both sides have, each as its table and its name.
    differing: frozenset
    reached: frozenset

    @property
    def missed(self):
        return self.differing - self.reached

    @property
    def called_harmless(self):
        return all(change.kind in _HARMLESS for change in self.changes)


def _settled(before, after, rows, suspects):
    """Leaves out the columns whose values depend on the order of the sources' rows, as a tie makes them."""
    random = Random(0)
    first = [Warehouse(rows).build(project) for project in (before, after)]
    for _ in range(SHUFFLES):
        warehouse = Warehouse({name: random.sample(table, len(table)) for name, table in rows.items()})
        for built, project in zip(first, (before, after), strict=True):
            suspects = suspects - differing(built, warehouse.build(project))
    return suspects


def trials(seed, numbers):
    before = None
    for number in numbers:
        project_seed = f"{seed} {number // EDITS_PER_PROJECT}"
        if not before or before.seed != project_seed:
            before = Project(project_seed)
            warehouse = Warehouse(rows := source_rows(Random(before.seed)))
            old = warehouse.build(before)
            catalog = Catalog(assets(before, old).values())
        kind, after = before.edited(Random(f"{seed} edit {number}"))
        new = warehouse.build(after)
        reviewed = review(Edit(catalog.assets, assets(after, new)), catalog).changes
        stored = (name for name in old if name in new)
        tables = [name for name in stored if not any(p.models[name].is_ephemeral for p in (before, after))]
        columns = frozenset(
            (name, column) for name in tables for column in old[name].keys() & new[name].keys()
        )
        reached = columns & reached_columns(reviewed, old)
        changed = columns & differing(old, new, reached)
        if changed - reached:
            changed = (changed & reached) | _settled(before, after, rows, changed - reached)
        yield Trial(
            number, kind, before, after, tuple(item.change for item in reviewed), columns, changed, reached
        )


def _share(part, whole):
    return f"{part:,} of {whole:,} ({part / max(whole, 1):.1%})"


def _show(title, offenders):
    for trial in offenders:
        print(f"== {title}: edit {trial.number}, {trial.kind}: {', '.join(trial.after.changed)}")
        print("missed:", *sorted(map(".".join, trial.missed)))
        print(*(f"{change.kind}: {change.summary}" for change in trial.changes), sep="\n")
        for name in {**trial.before.models, **trial.after.models}:
            sides = (project.models.get(name) for project in (trial.before, trial.after))
            old, new = (model.sql.splitlines() if model else [] for model in sides)
            print(*unified_diff(old, new, name, name, n=0, lineterm=""), sep="\n", end="\n" * (old != new))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print the edits that were judged wrongly")
    options, started = parser.parse_args(), time.monotonic()
    ran = list(trials(options.seed, range(options.edits)))
    harmful, missed = [t for t in ran if t.differing], [t for t in ran if t.missed]
    harmless = [t for t in ran if t.called_harmless]
    passed = [t for t in harmless if t.differing]
    refactors = [t for t in ran if t.kind in REFACTORS and not t.differing]
    if options.show:
        _show("MISSED", missed)
        _show("CALLED HARMLESS", [t for t in passed if not t.missed])

    def columns(choose, some=ran):
        return sum(len(choose(trial)) for trial in some)

    print(f"{len(ran):,} edits, seed {options.seed}, {time.monotonic() - started:.0f} s")
    print(f"Edits that alter a column that is not reached: {_share(len(missed), len(harmful))}")
    print(
        f"Altered columns not reached: {_share(columns(lambda t: t.missed), columns(lambda t: t.differing))}"
    )
    print(f"Called harmless, yet alter a column: {_share(len(passed), len(harmless))}")
    print(f"Refactors called harmless: {_share(sum(t.called_harmless for t in refactors), len(refactors))}")
    print(f"{'Kind':<18}{'edits':>7}{'harmful':>9}   {'reached, yet the same':<28}the same, yet reached")
    for kind in [*sorted({trial.kind for trial in ran}), "all"]:
        some = [trial for trial in ran if kind in (trial.kind, "all")]
        needless = columns(lambda t: t.reached - t.differing, some)
        of_reached = _share(needless, columns(lambda t: t.reached, some))
        of_same = _share(needless, columns(lambda t: t.columns - t.differing, some))
        print(
            f"{kind:<18}{len(some):>7,}{sum(bool(t.differing) for t in some):>9,}   {of_reached:<28}{of_same}"
        )
    return 1 if missed or passed else 0


if __name__ == "__main__":
    sys.exit(main())
