"""What a name means at one place in a query, with or without schemas."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from analysis.leakage import TableFacts
from analysis.leakage.proof.guards import GuardChecker
from analysis.leakage.proof.relations import SPARE, STAR, RowSet, is_key, one_of
from analysis.leakage.proof.stored import StoredRows
from analysis.leakage.proof.terms import Op, Term, WholeRow, make, member, unpadded, within
from analysis.sql.dialects import AliasPrecedence, DialectRules, rules_of


@dataclass
class TablesSeen:
    """What a query reads, apart from what its unused CTEs do."""

    late: set[str] = field(default_factory=set)  # The post-outcome tables.
    decisions: bool = False  # Whether a table that it names may hold a decision column.
    shadows: bool = False  # Whether it reads a CTE that has a post-outcome table's name.

    def add(self, other: TablesSeen) -> None:
        self.shadows |= other.shadows
        self.late |= other.late
        self.decisions |= other.decisions


@dataclass(frozen=True)
class ProofContext:
    """What a query inherits. The functions are handed down, since queries and expressions nest."""

    table: Callable[[str, TablesSeen], RowSet]
    query: Callable[[exp.Expr, ProofContext], RowSet]
    is_source: Callable[[str], bool]  # Whether a table is post-outcome.
    is_suspect: Callable[[str], bool]  # Whether free text names a table that may hold future rows.
    facts: Callable[[str], TableFacts]
    decision_columns: tuple[str, ...]
    dialect: str | None
    within: str
    source_decides: bool
    seen: TablesSeen
    deciding: set[str]  # The tables that are known to have a decision column.
    ctes: Mapping[int, tuple[StoredRows, TablesSeen]] = field(default_factory=dict)  # By `cte_number`.
    own_columns: set[str] = field(default_factory=set)  # Those that a model reads from its own table.
    outer: ProofScope | None = None
    beside: tuple[Term, ...] = ()  # What a name that no source has may mean: a column to the left.

    @property
    def rules(self) -> DialectRules:
        return rules_of(self.dialect)

    def checker(self) -> GuardChecker:
        if self.outer is None:
            return GuardChecker(self.within, self.source_decides, late=self.seen.late)
        above, rows = self.outer.checker, self.outer.rows
        outer = RowSet(
            pending=above.outer.pending + rows.pending,
            facts=above.outer.facts + rows.facts,
            reads=above.outer.reads + rows.reads,
            dependencies=above.outer.dependencies | rows.dependencies,
        )
        decisions = above.decisions | rows.decisions
        return GuardChecker(self.within, self.source_decides, outer, decisions, late=self.seen.late)


@dataclass(frozen=True)
class ProofSource:
    name: str  # Its alias, or the last part of its name, as spelled.
    relation: RowSet
    line: int | None = None
    qualified: tuple[str, ...] = ()


@dataclass
class ProofScope:
    context: ProofContext
    checker: GuardChecker
    rows: RowSet = field(default_factory=RowSet)  # All the sources, joined.
    sources: list[ProofSource] = field(default_factory=list)
    aliases: dict[str, Callable[[], Term | None]] = field(default_factory=dict)
    precedence: AliasPrecedence = AliasPrecedence.NEVER
    windows: dict[str, exp.Expr] = field(default_factory=dict)
    spelled: set[tuple[str, str]] = field(default_factory=set)  # Each `source.column` in the select.
    captured: list[Term] = field(default_factory=list)  # What subqueries took from here or from above.

    def source(self, qualifier: Sequence[str]) -> RowSet | None:
        found = [each for each in self.sources if each.name.lower() == qualifier[-1]]
        exact = [each for each in found if each.qualified[-len(qualifier) :] == tuple(qualifier)]
        return (exact or found)[0].relation if found else None

    def resolve(self, path: Sequence[str]) -> Term:
        """Returns the term for a dotted name: a column, a member of one, or a whole row."""
        found = self._qualified(path) or self._unqualified(path[0])
        if found is None:
            return make(Op.UNKNOWN, *self.rows.terms, *self.context.beside, data=tuple(path))
        if (plain := unpadded(found)).op is Op.COLUMN and plain.decides:
            self.context.deciding.add(plain.data[0].table)
        self._note_own([found])
        is_member = len(path) > 1 and self._qualified(path) is None
        return member(found, tuple(path[1:])) if is_member else found

    def _qualified(self, path: Sequence[str]) -> Term | None:
        for split in range(len(path) - 1, 0, -1):
            if (relation := self.source(path[:split])) is not None:
                return member(self.column_of(relation, path[split]), tuple(path[split + 1 :]))
        outer = self.context.outer
        return outer._lent(outer._qualified(path)) if outer else None

    def column_of(self, relation: RowSet, name: str) -> Term:
        found = relation.exactly(name) or self._likely(name, relation.perhaps(name))
        found = found or relation.perhaps(name, SPARE)
        self._note_own(found)
        return one_of(found) if found else make(Op.UNKNOWN, *relation.terms, data=name)

    def _unqualified(self, name: str) -> Term | None:
        certain = self.rows.exactly(name) or [
            self.column_of(each.relation, name)
            for each in self.sources
            if (each.name.lower(), name) in self.spelled and self.rows.perhaps(name)
        ]
        is_shadowed = certain and self.precedence is AliasPrecedence.LAST
        hidden = is_shadowed or self.precedence is AliasPrecedence.NEVER
        if not hidden and name in self.aliases and (alias := self.aliases[name]()):
            return one_of([alias, *certain]) if self.precedence is AliasPrecedence.EITHER else alias
        if certain:
            return one_of(certain)
        possible = self._likely(name, self.rows.perhaps(name, STAR))
        self._note_own(possible)
        if (row := self.source([name])) is not None:
            return make(
                Op.UNKNOWN,
                *row.terms,
                *possible,
                data=WholeRow(tuple(each.name.lower() for each in row.columns)),
            )
        outer = self.context.outer
        above = outer._lent(outer._unqualified(name)) if outer else None
        if name in self.context.decision_columns and (above or possible):
            deciding = [term for term in possible if not _is_late(term)]
            return deciding[0] if deciding else above or one_of(possible)
        if above and above.op is not Op.UNKNOWN and self.checker.mentions_decision(above):
            return above
        # A name that a subquery's own table may have is that table's, unless the outer one is at risk.
        if above and (not possible or _is_late(above) > any(map(_is_late, possible))):
            possible.append(above)
        possible = possible or self.rows.perhaps(name, SPARE)
        return one_of(possible) if possible else None

    def _likely(self, name: str, candidates: list[Term]) -> list[Term]:
        """Narrows the candidates to a table that is declared to have the column, or one that may decide."""
        if len(declared := [term for term in candidates if _is_declared(unpadded(term))]) == 1:
            return declared
        if name not in self.context.decision_columns and not (is_key(name) and "_" in name):
            return candidates
        deciding = [term for term in candidates if not _is_late(term)]
        known = [term for term in deciding if any(read.table in self.context.deciding for read in term.reads)]
        return (known or deciding)[:1] or candidates

    def _note_own(self, terms: Sequence[Term]) -> None:
        own = (term for term in terms if any(read.itself for read in term.reads))
        columns = (each.data for each in within(*own) if each.op is Op.COLUMN)
        self.context.own_columns.update(name for read, name in columns if read.itself)

    def _lent(self, term: Term | None) -> Term | None:
        self.captured += [term] if term else []
        return term


def _is_late(term: Term) -> bool:
    return any(each.op is Op.COLUMN and each.data[1] and each.data[0].late for each in within(term))


def _is_declared(term: Term) -> bool:
    if term.op is not Op.COLUMN:
        return False
    read, name = term.data
    return name in read.not_null or any(name in key for key in read.keys)
