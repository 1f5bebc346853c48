"""Writes the models between an edit and a reader into one query, in any state of their SQL.

With `stg_payments` edited, `select sum(amount) from orders` becomes

    WITH old_stg_payments AS (...), old_orders AS (... FROM old_stg_payments AS stg_payments ...)
    SELECT SUM(amount) FROM old_orders AS orders

Every table that does not depend on an edited model is read as it is stored.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count

from sqlglot import exp

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Sql
from analysis.measuring import NotMeasuredError
from analysis.measuring.project import INCREMENTAL, NODE, Model, Project, about
from analysis.sql.algorithms import reachable
from analysis.sql.references import cte_number

MAX_MODELS = 40
_RECURSIVE = "recursive"  # The key in a CTE's `meta` that says that its WITH had that keyword.


@dataclass(frozen=True)
class ProjectState:
    """Today's SQL, except for the models that have an earlier one, or are to give no rows."""

    earlier: Mapping[str, tuple[Sql, ...]] = field(default_factory=dict)
    emptied: Collection[str] = ()


TODAY = ProjectState()


@dataclass(frozen=True)
class Inlined:
    """A model in one state, as a CTE."""

    name: str
    models: frozenset[str]  # Itself, and those that are written in above it.
    is_today: bool


@dataclass(frozen=True)
class Replayed:
    query: exp.Query  # It lacks its CTEs, which `Replay.statement` adds.
    models: frozenset[str]


class Replay:
    """Its CTEs are shared between states, wherever a model and all above it are the same in them."""

    def __init__(self, project: Project, edited: Collection[str]) -> None:
        self.project, self._edited = project, frozenset(edited)
        self._ctes: dict[str, exp.CTE] = {}  # Each after those that it reads.
        self._inlined: dict[object, Inlined] = {}
        self._queries: dict[object, Replayed] = {}
        self._depends: dict[str, bool] = {}
        self._numbers = count(2)

    def table(self, node: str, state: ProjectState) -> Replayed:
        """Returns a query for all of a model's rows."""
        inlined = self._inline(node, state, {}, ())
        return Replayed(exp.select("*").from_(exp.table_(inlined.name)), inlined.models)

    def query(self, model: Model, state: ProjectState) -> Replayed:
        above = self._inputs(model, state, {}, ())
        models = frozenset[str]().union(*(each.models for each in above.values()))
        key = model.name, tuple(above.values())
        if key not in self._queries:
            self._queries[key] = Replayed(self._rewritten(model, above, "metric"), models)
        return self._queries[key]

    def statement(self, query: exp.Query) -> exp.Query:
        """Returns a copy of the query with the CTEs that it needs."""
        return with_ctes(query, self._ctes)

    def incremental(self, replayed: Replayed) -> list[str]:
        """Names the models in a query whose stored rows are not all from one run."""
        project = self.project
        return sorted(project.catalog.name(node) for node in replayed.models if project.history_kept(node))

    def depends(self, node: str) -> bool:
        if node not in self._depends:
            self._depends[node] = not self._edited.isdisjoint(self.project.ancestors([node]))
        return self._depends[node]

    def _inputs(
        self, model: Model, state: ProjectState, done: dict[str, Inlined], path: tuple[str, ...]
    ) -> dict[str, Inlined]:
        def is_inlined(node: str) -> bool:
            # A model that has been deleted is no longer built, so what is stored of it is out of date.
            is_deleted = self.project.catalog.is_removed(node) and bool(self.project.sql(node))
            return is_deleted or self.project.is_ephemeral(node) or self.depends(node)

        return {
            node: self._inline(node, state, done, path) for node in sorted(model.reads) if is_inlined(node)
        }

    def _inline(
        self, node: str, state: ProjectState, done: dict[str, Inlined], path: tuple[str, ...]
    ) -> Inlined:
        if node in done:
            return done[node]
        name = self.project.catalog.name(node)
        if node in path:
            raise NotMeasuredError(f"{name} depends on itself")
        if len(done) + len(path) >= MAX_MODELS:
            raise NotMeasuredError(f"more than {MAX_MODELS} models would have to be run")
        if (kept := self.project.history_kept(node)) not in ("", INCREMENTAL):
            raise NotMeasuredError(f"{name} {kept}")
        earlier, is_emptied = state.earlier.get(node, ()), node in state.emptied
        model = self.project.model(node, earlier)
        above = self._inputs(model, state, done, (*path, node))
        models = frozenset([node]).union(*(each.models for each in above.values()))
        is_today = not (earlier or is_emptied) and all(each.is_today for each in above.values())
        if is_today:  # Lineage is today's too.
            self._require_routes(node, models)
        key = node, earlier, is_emptied, tuple(above.values())
        if key not in self._inlined:
            cte_name = self._unused(f"{'new' if is_today else 'old'}_{name}")
            query = self._rewritten(model, above, cte_name)
            if is_emptied:
                query = exp.select("*").from_(query.subquery("emptied", copy=False)).where("1 = 0")
            self._ctes[cte_name] = exp.CTE(this=query, alias=_alias(cte_name))
            self._inlined[key] = Inlined(cte_name, models, is_today)
        done[node] = self._inlined[key]
        return done[node]

    def _require_routes(self, node: str, models: Collection[str]) -> None:
        """Refuses a model that lineage connects to an edit in a way that its SQL does not show."""
        catalog = self.project.catalog

        def is_passed(up: str) -> bool:
            # A job only runs the SQL, and an ephemeral model that nobody edited may be a part of it.
            is_part = urns.entity_type(up) != AssetType.DATASET or self.project.is_ephemeral(up)
            return is_part and up not in models and up not in self._edited

        for up in catalog.ancestors(node, is_passed):
            if up not in models and not is_passed(up) and self.depends(up):
                lineage = f"lineage says that {catalog.name(node)} reads {catalog.name(up)}"
                raise NotMeasuredError(f"{lineage}, and its SQL does not show how")

    def _rewritten(self, model: Model, above: Mapping[str, Inlined], prefix: str) -> exp.Query:
        """Returns the model's query over the inlined tables. Its CTEs are renamed, and join the others."""
        tree = model.tree.copy()
        ctes = list(_hoisted(tree))
        names: dict[int, str] = {}
        for cte in ctes:
            names[cte_number(cte)] = name = self._unused(f"{prefix}__{cte.alias}", names.values())
            cte.args["alias"].set("this", exp.to_identifier(name))
        qualifiers = set()
        for table in [table for part in (*ctes, tree) for table in part.find_all(exp.Table)]:
            if (node := table.meta.get(NODE, "")) in above:
                qualifiers.add((table.db.casefold(), table.name.casefold()))
                _point_at(table, above[node].name)
            elif node:
                with about(model.name):
                    self.project.tables.qualify(table, node)
            elif cte_number(table):
                _point_at(table, names[cte_number(table)])
        for column in [column for part in (*ctes, tree) for column in part.find_all(exp.Column)]:
            if column.db and (column.db.casefold(), column.table.casefold()) in qualifiers:
                column.set("db", None)
                column.set("catalog", None)
        self._ctes |= {cte.alias: cte for cte in ctes}
        return tree

    def _unused(self, wanted: str, taken: Collection[str] = ()) -> str:
        """Makes a plain name that no CTE has, short enough for PostgreSQL."""
        name = re.sub(r"[^a-z0-9_]", "_", wanted.lower())[:55]
        return f"{name}_{next(self._numbers)}" if name in self._ctes or name in taken else name


def with_ctes(query: exp.Query, ctes: Mapping[str, exp.CTE]) -> exp.Query:
    """Returns a copy of the query under those of the CTEs that it reads, at any depth."""

    def read_by(tree: exp.Expr) -> set[str]:
        return {table.name for table in tree.find_all(exp.Table) if not table.db and table.name in ctes}

    needed = set(reachable(read_by(query), lambda name: read_by(ctes[name])))
    kept, query = [cte.copy() for name, cte in ctes.items() if name in needed], query.copy()
    if kept:
        query.set("with_", exp.With(expressions=kept, recursive=any(c.meta.get(_RECURSIVE) for c in kept)))
    return query


def _hoisted(tree: exp.Expr) -> Iterator[exp.CTE]:
    """Takes every CTE out of a tree, and yields each after those that it can read."""
    while clause := tree.find(exp.With):
        clause.pop()
        for cte in clause.expressions:
            cte.meta[_RECURSIVE] = bool(clause.args.get("recursive"))
            yield from _hoisted(cte.this)
            yield cte


def _point_at(table: exp.Table, name: str) -> None:
    """Makes a reference read a CTE, under the name by which its columns are qualified."""
    if not table.alias and not table.args.get("pivots"):
        table.set("alias", exp.TableAlias(this=table.this))
    table.set("this", exp.to_identifier(name))
    table.set("db", None)
    table.set("catalog", None)


def _alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=exp.to_identifier(name))
