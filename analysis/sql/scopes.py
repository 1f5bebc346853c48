"""What a column's name means at one place in a query."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from sqlglot import exp

from analysis.sql.dialects import AliasPrecedence, DialectRules
from analysis.sql.parsing import column_names, local_calls
from analysis.sql.relations import Relation, unresolved
from analysis.sql.rows import Rows
from analysis.sql.structs import member
from analysis.sql.tables import Tables
from analysis.sql.values import Named, Value, either, routed

# By a tree's id, the tree and its `local_calls`. To hold the tree keeps its id from being used again.
WalkedTrees = dict[int, tuple[exp.Expr, list[exp.Expr]]]


class FromItem(NamedTuple):
    name: tuple[str, ...]  # Its alias, or its qualified name, in lower case.
    relation: Relation


class Observer(Protocol):
    def named(self, tree: exp.Expr, value: Value) -> None: ...

    def combined(self, operation: exp.SetOperation, left: Relation, right: Relation) -> None: ...


@dataclass(frozen=True)
class ResolutionContext:
    """What a query inherits from the statement around it."""

    tables: Tables
    rules: DialectRules
    # Handed down, since queries and expressions nest.
    resolve: Callable[[exp.Expr, ResolutionContext], Relation]
    spend: Callable[[int], None]
    link_ephemerals: bool = False
    marks_passages: bool = False  # Each value then tells which SELECTs and sides of joins it came through.
    ctes: Mapping[int, Relation] = field(default_factory=dict)  # By `cte_number`.
    outer: QueryScope | None = None
    place: str = ""
    # Is told what each column's name means, and how wide each branch of a set operation is.
    observer: Observer | None = None
    walked: WalkedTrees = field(default_factory=dict)

    def calls(self, tree: exp.Expr) -> list[exp.Expr]:
        """Returns the `local_calls` of a tree, which is walked only once."""
        if (known := self.walked.get(id(tree))) is None:
            known = self.walked[id(tree)] = tree, local_calls(tree)
        return known[1]


@dataclass(frozen=True)
class QueryScope:
    context: ResolutionContext
    merged: Relation  # All the sources, joined.
    sources: Sequence[FromItem] = ()
    aliases: dict[str, Named] = field(default_factory=dict)
    precedence: AliasPrecedence = AliasPrecedence.LAST
    windows: Mapping[str, exp.Expr] = field(default_factory=dict)
    grouped: bool = False
    window_rows: Rows | None = None  # The rows after grouping, if there is any.

    def with_rows(self, rows: Rows) -> QueryScope:
        return self if rows is self.merged.rows else replace(self, merged=self.merged.with_rows(rows))

    def subquery(self, query: exp.Expr) -> Relation:
        return self.context.resolve(query, replace(self.context, outer=self))

    def source(self, qualifier: Sequence[str]) -> Relation | None:
        wanted = _lower(qualifier)
        for name, relation in self.sources:
            if name and name[-len(wanted) :] == wanted:
                return relation
        return next((each for name, each in self.sources if name and wanted[-len(name) :] == name), None)

    def column(self, path: Sequence[str]) -> Value:
        """Resolves a name in the nearest scope that lists it, or in a nearer table that has no schema."""
        if not self.context.outer:
            found = self._qualified(path) or self._unqualified(path)[0]
            return found or self.merged.guess(path) or unresolved(path, self.merged.rows.tables)
        candidates: list[Value] = []
        doubts: frozenset[str] = frozenset()
        scopes = [self]
        while outer := scopes[-1].context.outer:
            scopes.append(outer)
        for depth, scope in enumerate(scopes):
            if found := scope._qualified(path):
                return _from_depth(found, depth)
        for depth, scope in enumerate(scopes):
            # In `where day > (select max(day) from earlier)`, an item named `day` outside is not meant.
            found, certain = (replace(scope, aliases={}) if candidates else scope)._unqualified(path)
            if found:
                candidates.append(_from_depth(found, depth))
            if certain:
                break
            if found and scope.merged.rest:
                doubts |= scope.merged.rest.tables
        if candidates:
            return either(candidates, doubts)
        return self.merged.guess(path) or unresolved(path, self.merged.rows.tables)

    def _qualified(self, path: Sequence[str]) -> Value | None:
        if len(path) == 1:
            return None
        for length in range(len(path) - 1, 0, -1):
            # A longer qualifier than the source's name is likelier to be a path into a struct.
            if length > 1 and not any(name[-length:] == _lower(path[:length]) for name, _ in self.sources):
                continue
            if relation := self.source(path[:length]):
                return relation.find(path[length:]) or self.merged.find(path) or relation.get(path[length:])
        if len(path) > 2 and not self.merged.find(path) and (relation := self.source(path[:-1])):
            return relation.get(path[-1:])
        return None

    def _unqualified(self, path: Sequence[str]) -> tuple[Value | None, bool]:
        """Returns the value, and whether the search can stop."""
        name = path[0].lower()
        listed = self.merged.find(path)
        rest = self.merged.rest
        guessed = self.merged.guess(path) if not listed and rest and rest.likely else None
        if alias := self.aliases.get(name):
            value = member(alias, path[1:])
            column = listed or guessed
            if self.precedence is AliasPrecedence.FIRST or not column:
                return value, True
            shadows = listed or mentions(alias, name)
            if column.digest == value.digest or (shadows and self.precedence is AliasPrecedence.LAST):
                return column, True
            return either([column, value], rest.tables if rest and not shadows else frozenset()), True
        if listed:
            return listed, True
        if len(path) == 1 and (relation := self.source(path)):
            row = relation.whole_row()
            return either([row, guessed] if guessed else [row]), True
        return guessed, False


def mentions(alias: Named, name: str) -> bool:
    """Says whether an item reads a column of its own name, which proves that a source has one."""
    return alias.tree is not None and name in column_names(alias.tree)


def _lower(path: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(str.lower, path))


def _from_depth(value: Value, depth: int) -> Value:
    return routed(f"outer {depth}", value) if depth else value
