"""From a table's name to its rows: a post-outcome source, a definition to follow, or a plain table."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property, partial

from analysis.leakage import Fault, PostOutcome, ProofQuestion, SqlVerdict, TableFacts
from analysis.leakage.proof.histories import overwritten, snapshotted, versioned, with_facts
from analysis.leakage.proof.queries import query
from analysis.leakage.proof.relations import SPARE, STAR, Attribute, GuardSite, Pending, RowSet, faults_in
from analysis.leakage.proof.scopes import ProofContext, TablesSeen
from analysis.leakage.proof.statements import Output, outputs_of
from analysis.leakage.proof.stored import StoredRows, common, with_reads
from analysis.leakage.proof.terms import Read, column, serials
from analysis.leakage.proof.unions import united
from analysis.leakage.proof.writes import written_facts
from analysis.leakage.table_facts import FactIndex
from analysis.sql.algorithms import reachable
from analysis.sql.names import NameIndex, bare_name, same_table
from analysis.sql.parsing import parse, reading, tables_in, tables_read
from analysis.sql.results import UnreadableSqlError

_WORD = re.compile(r"\w+")


class TableResolver:
    """Gives the rows behind a table's name. It follows each definition once, before those that read it."""

    def __init__(self, question: ProofQuestion) -> None:
        definitions, schemas = dict(question.definitions), dict(question.schemas)
        self.question = replace(question, definitions=definitions, schemas=schemas)
        self.decision_columns = tuple(bare_name(name) for name in question.decision_columns)
        self._late = {each.table: each for each in question.post_outcome}
        self._late_names = NameIndex(self._late)
        self._defined, self._described = NameIndex(question.definitions), NameIndex(question.schemas)
        self._facts = FactIndex(question.facts)
        self._done: dict[str, tuple[StoredRows, TablesSeen]] = {}
        self._owners: dict[str, list[str]] = {}
        for name, definition in question.definitions.items():
            for variant in definition.variants:
                self._owners.setdefault(variant, []).append(name)

    def answers(self, question: ProofQuestion) -> bool:
        return replace(question, labels=self.question.labels) == self.question

    def follow(self, sql: str, dialect: str | None, within: str = "") -> tuple[list[Output], ProofContext]:
        """Evaluates a text, after the definitions that it reads. Raises UnreadableSqlError."""
        names = tables_read(sql, dialect)
        defining = [within] if within else self._owners.get(sql, [])
        if not within:
            self._prepare([key for name in names for key in self._definitions(name) if key not in defining])
        context = ProofContext(
            table=partial(self._table, defining=defining, within=within, sql=sql),
            query=query,
            is_source=lambda name: bool(self._late_names.closest(name)),
            is_suspect=self._is_suspect,
            facts=self._facts_with_columns,
            decision_columns=self.decision_columns,
            dialect=dialect,
            within=within,
            source_decides=not within and len(names) == 1,
            seen=TablesSeen(),
            deciding={bare_name(name) for name in names if self._lists_decision(name)},
        )
        with reading():
            outputs = outputs_of(parse(sql, dialect), context)
        return [replace(each, rows=_fed_back(each.rows, context)) for each in outputs], context

    def _facts_with_columns(self, name: str) -> TableFacts:
        """Returns a table's facts. Its schema gives the order of its columns if no `CREATE TABLE` does."""
        facts = self._facts.of(name)
        return replace(facts, columns=facts.columns or tuple(c for c in self._schema(name) if "." not in c))

    def _definitions(self, name: str) -> list[str]:
        return [] if self._late_names.closest(name) else self._defined.closest(name)

    def _needs(self, key: str) -> Iterator[str]:
        definition = self.question.definitions[key]
        for name in tables_in(definition.variants, definition.dialect):
            yield from self._definitions(name)

    def _prepare(self, keys: list[str]) -> None:
        stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(keys))]
        entered: set[str] = set()
        while stack:
            key, needs = stack[-1]
            following = next((each for each in needs if each not in self._done and each not in entered), None)
            if following is not None:
                entered.add(following)
                stack.append((following, self._needs(following)))
                continue
            stack.pop()
            if key is not None:
                self._done[key] = self._define(key)

    def _define(self, key: str) -> tuple[StoredRows, TablesSeen]:
        definition, first, seen = self.question.definitions[key], next(serials), TablesSeen()
        variants = []
        for sql in definition.variants:
            try:
                outputs, context = self.follow(sql, definition.dialect, key)
            except UnreadableSqlError as error:
                variants.append(self._doubtful(key, f"The SQL of `{key}` {error}.", key))
                continue
            seen.add(context.seen)
            final = [each for each in outputs if each.target and same_table(each.target, key)]
            final = final or [each for each in outputs if not each.is_read]
            variants += [each.stored(context) for each in final] or [self._plain(key)]
        if not variants:
            reason = f"`{key}` may hold post-outcome rows, and no SQL says how it is built."
            variants.append(self._doubtful(key, reason, key))
        rows = (len(variants) > 1 and common(variants)) or united(variants, by_name=True)
        rows, facts = _as_input(rows), self._facts.of(key)
        if facts.snapshot:
            rows = snapshotted(rows, facts.snapshot)
        elif facts.replaced_by is not None and not self._writes_itself(key):
            rows = overwritten(rows, facts, key)
        return StoredRows(with_facts(rows, facts), first), seen

    def _writes_itself(self, key: str) -> bool:
        """Says whether a definition's own statements replace rows, which following them has judged."""
        definition = self.question.definitions[key]
        written = written_facts(definition.variants, definition.dialect)
        return any(each.replaced_by is not None and same_table(each.table, key) for each in written)

    def _table(self, name: str, seen: TablesSeen, defining: list[str], within: str, sql: str) -> RowSet:
        if late := self._late_names.closest(name):
            seen.late.update(late)
            return united([self._source(self._late[key], name, within, sql) for key in late], by_name=True)
        keys = self._definitions(name)
        if any(key in defining for key in keys):
            return self._plain(name, itself=True)
        found = []
        for key in keys:
            if key in self._done:
                found.append(self._done[key][0].use())
                seen.late |= self._done[key][1].late
            elif self._reaches_source(key):
                found.append(self._doubtful(key, f"`{key}` is defined in terms of itself.", within))
        rows = united(found, by_name=True) if found else self._plain(name)
        seen.decisions |= self._may_decide(name, rows)
        return rows

    def _lists_decision(self, name: str) -> bool:
        return not set(self._schema(name)).isdisjoint(self.decision_columns)

    def _may_decide(self, name: str, rows: RowSet) -> bool:
        if self._schema(name):
            return self._lists_decision(name)
        unlisted = [term for each in self.decision_columns for term in rows.perhaps(each)]
        is_open = any(read.table and not read.late for term in unlisted for read in term.reads)
        return is_open or any(map(rows.exactly, self.decision_columns))

    def _reaches_source(self, key: str) -> bool:
        upstream = (self.question.definitions[each].variants for each in reachable([key], self._needs))
        return any(not variants or any(map(self._names_source, variants)) for variants in upstream)

    def _names_source(self, text: str) -> bool:
        return any(bare_name(name) in text.lower() for name in self._late)

    def _is_suspect(self, text: str) -> bool:
        pattern = bare_name(text)
        names = [bare_name(name) for name in (*self._late, *self.question.definitions)]
        return self._names_source(text) or any(fnmatchcase(name, pattern) for name in names)

    def _schema(self, name: str) -> list[str]:
        keys = self._described.closest(name)
        return [each.lower() for each in self.question.schemas[keys[0]]] if len(keys) == 1 else []

    def _columns(self, name: str, read: Read, known: tuple[str, ...] = ()) -> tuple[Attribute, ...]:
        schema = self._schema(name)
        names = dict.fromkeys([*schema, *known])
        listed = [Attribute(each, column(read, each)) for each in names]
        rest = Attribute(SPARE if schema else STAR, column(read, STAR), frozenset(names))
        return (*listed, rest) if schema else (rest, *listed)

    def _plain(self, name: str, itself: bool = False) -> RowSet:
        facts = self._facts.of(name)
        read = Read(
            bare_name(name),
            itself=itself,
            decision_columns=self.decision_columns,
            keys=facts.keys,
            not_null=facts.not_null,
        )
        return RowSet(self._columns(name, read), reads=() if itself else (read,))

    def _source(self, late: PostOutcome, name: str, within: str, sql: str) -> RowSet:
        facts = self._facts.of(name)
        available = bare_name(late.available_column)
        read = Read(late.table, late=True, decision_columns=self.decision_columns, available=available)
        read = replace(read, keys=facts.keys, not_null=facts.not_null)
        decision = next(iter(self.decision_columns), "")
        site = GuardSite(late.table, within, None, late.available_column, decision)
        pending = Pending(site, column(read, available), frozenset([read]))
        rows = RowSet(self._columns(name, read, (available,)), (pending,))
        if facts.replaced_by is not None and not facts.snapshot:
            rows = overwritten(rows, facts, within, is_source=True)
        return versioned(rows, available, facts.snapshot, partial(self._may_have, name, sql))

    def _may_have(self, table: str, sql: str, name: str) -> bool:
        """Says whether a table's schema lists a column or, without a schema, whether any SQL names it."""
        if schema := self._schema(table):
            return name in schema
        return name in self._words or (name in sql.lower() and name in _WORD.findall(sql.lower()))

    @cached_property
    def _words(self) -> set[str]:
        texts = (sql for each in self.question.definitions.values() for sql in each.variants)
        return {word for sql in texts for word in _WORD.findall(sql.lower())}

    def _doubtful(self, name: str, reason: str, within: str) -> RowSet:
        return self._plain(name).tainted(frozenset([Fault(SqlVerdict.UNCHECKED, reason, within=within)]))


def _as_input(rows: RowSet) -> RowSet:
    """Makes a model's reads of its own table plain ones, which is all that they are to its readers."""
    own = sorted(
        {read for term in rows.terms for read in term.reads if read.itself}, key=lambda read: read.serial
    )
    plain = {read: replace(read, itself=False) for read in own}
    return (
        with_reads(replace(rows, reads=(*rows.reads, *own)), lambda read: plain.get(read, read))
        if own
        else rows
    )


def _fed_back(rows: RowSet, context: ProofContext) -> RowSet:
    """Marks as unchecked a model that hands on its earlier rows or tests their features, which mixes ages."""
    within = context.within
    for name in sorted(context.own_columns.difference(context.decision_columns)) if rows.anchors else ():
        if (terms := rows.exactly(name) or rows.perhaps(name)) and all(term.reads_late for term in terms):
            reason = (
                f"It reads `{name}` from its own stored rows, which may be those of later decisions. "
                "Skip stored rows by the decision's time or key alone."
            )
            rows = rows.tainted(frozenset([Fault(SqlVerdict.UNCHECKED, reason, within=within)]))
    tables = {read.table for term in rows.terms for read in term.reads if read.itself}
    if not tables or not (rows.pending or rows.anchors or faults_in(rows.terms)):
        return rows
    reason = f"`{min(tables)}` takes values from its own earlier rows, which are not followed."
    return rows.tainted(frozenset([Fault(SqlVerdict.UNCHECKED, reason, within=within)]))
