"""A text of one or more statements: the rows that each of them gives or writes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from sqlglot import exp

from analysis.leakage import Fault, SqlVerdict, TableFacts
from analysis.leakage.proof.histories import overwritten
from analysis.leakage.proof.queries import query, with_ctes
from analysis.leakage.proof.relations import Attribute, RowSet, faults_in, one_of, renamed
from analysis.leakage.proof.scopes import ProofContext, TablesSeen
from analysis.leakage.proof.sources import doubt, reshaped, unknown
from analysis.leakage.proof.stored import StoredRows, with_reads
from analysis.leakage.proof.terms import Read, serials
from analysis.leakage.proof.unions import united
from analysis.leakage.proof.writes import is_temporary, replaced_by
from analysis.sql.names import bare_name, name_parts, same_table
from analysis.sql.parsing import column_names, given
from analysis.sql.references import table_name, written_columns, written_table

_HARMLESS = (exp.Drop, exp.Use, exp.Comment, exp.Grant, exp.Transaction, exp.Commit, exp.Rollback)
_HARMLESS_TOO = (exp.Pragma, exp.Analyze, exp.TruncateTable, exp.Describe)


@dataclass
class Output:
    rows: RowSet
    target: str = ""
    temporary: bool = False
    is_read: bool = False  # A later statement reads it.
    replaced_by: tuple[str, ...] | None = None  # The columns by which its rows replace the target's.
    by_position: bool = False  # It fills the target's columns in their order, which is not known.

    def stored(self, context: ProofContext) -> RowSet:
        """Returns its rows as a reader of the target finds them."""
        rows = self.rows
        if self.by_position and (rows.anchors or any(each.time for each in rows.pending)):
            reason = (
                f"`{bare_name(self.target)}` is filled by position, so it is not known which of its columns "
                "gets which value. Name the columns in the `INSERT` and in its query."
            )
            rows = rows.tainted(frozenset([Fault(SqlVerdict.UNCHECKED, reason, within=context.within)]))
        if self.replaced_by is None or context.facts(self.target).append_only:
            return rows
        return overwritten(rows, TableFacts(self.target, replaced_by=self.replaced_by), context.within)


def outputs_of(statements: Sequence[exp.Expr], context: ProofContext) -> list[Output]:
    outputs: list[Output] = []
    written: dict[tuple[str, ...], list[tuple[Output, StoredRows]]] = {}
    outside = context.table

    def table(name: str, seen: TablesSeen) -> RowSet:
        found = [each for key in written if same_table(".".join(key), name) for each in written[key]]
        if not found:
            return outside(name, seen)
        for output, _ in found:
            output.is_read = True
        rows = [stored.use() for _, stored in found]
        # A post-outcome table is one whatever is written to it, and so is a table that is only added to.
        if not any(name_parts(output.target) in created for output, _ in found) or context.is_source(name):
            rows.append(outside(name, seen))
        return united(rows, by_name=True)

    created: dict[tuple[str, ...], list[str]] = {}
    temporary: set[tuple[str, ...]] = set()
    context = replace(context, table=table)
    for statement in statements:
        if isinstance(statement, _HARMLESS + _HARMLESS_TOO):
            continue
        first, node = next(serials), written_table(statement)
        target = table_name(node) if node else ""
        key = name_parts(target)
        columns = created.get(key) or list(context.facts(target).columns)
        rows = _rows(statement, _reading_itself(statement, target, context), columns)
        if isinstance(statement, exp.Create) or statement.args.get("into"):
            selected = [each.name for each in rows.listed] if rows else []
            created[key] = written_columns(statement) or selected
            temporary |= {key} if is_temporary(statement) else set()
            written.pop(key, None)
        if rows is not None:
            by_position = not columns and _fills_by_position(statement)
            outputs.append(Output(rows, target, key in temporary, False, replaced_by(statement), by_position))
            if target:
                written.setdefault(key, []).append(
                    (outputs[-1], StoredRows(outputs[-1].stored(context), first))
                )
    return outputs


def _reading_itself(statement: exp.Expr, target: str, context: ProofContext) -> ProofContext:
    """Marks what an INSERT or a MERGE reads from its own target, since earlier runs wrote that."""
    if not isinstance(statement, exp.Insert | exp.Merge):
        return context

    @cache
    def marked(read: Read) -> Read:
        return replace(read, itself=True) if read.table == bare_name(target) and not read.late else read

    def table(name: str, seen: TablesSeen) -> RowSet:
        rows = context.table(name, seen)
        if not same_table(name, target):
            return rows
        rows = with_reads(rows, marked)
        return replace(rows, reads=tuple(read for read in rows.reads if not read.itself))

    return replace(context, table=table)


def _fills_by_position(statement: exp.Expr) -> bool:
    if isinstance(statement, exp.Merge):
        return any(
            isinstance(each.expression, exp.Tuple) and not each.this
            for each in statement.find_all(exp.Insert)
        )
    return isinstance(statement, exp.Insert) and not (
        written_columns(statement) or statement.args.get("by_name")
    )


def _rows(statement: exp.Expr, context: ProofContext, columns: list[str]) -> RowSet | None:
    if isinstance(statement, exp.Query | exp.Values | exp.Pivot | exp.Table):
        return query(statement, context)
    if isinstance(statement, exp.Command):
        return RowSet().tainted(doubt(statement, "could not be parsed", context))
    context = with_ctes(statement, context)
    body = statement.this if isinstance(statement, exp.Copy) else statement.args.get("expression")
    if isinstance(statement, exp.Create | exp.Insert | exp.Copy) and isinstance(body, exp.Query | exp.Values):
        rows = query(body, context)
        names = written_columns(statement) or (columns if isinstance(statement, exp.Insert) else [])
        rows = renamed(rows, [] if statement.args.get("by_name") else names)
        return _with(rows, given(statement, "conflict", "where"), context)
    if isinstance(statement, exp.Merge):
        return _merged(statement, context, columns)
    if isinstance(statement, exp.Update) and all(isinstance(each, exp.EQ) for each in statement.expressions):
        return query(_update_as_select(statement), context)
    rest = statement.copy()
    rest.set("with_", None)
    if isinstance(rest, exp.Create | exp.Insert) and (target := written_table(rest)):
        target.pop()
    rows = unknown(rest, context)
    return replace(rows, columns=()) if rows.pending else None


def _with(rows: RowSet, clauses: Sequence[exp.Expr], context: ProofContext) -> RowSet:
    more = (each for clause in clauses for each in unknown(clause, context).pending)
    return replace(rows, pending=(*rows.pending, *more))


def _merged(merge: exp.Merge, context: ProofContext, columns: list[str]) -> RowSet:
    """Returns the rows of a MERGE's source, which are followed if its clauses only copy columns."""
    rows = query(exp.select("*").from_(merge.args["using"].copy()), context)
    clauses = given(merge, "on", "whens")
    copies = all(_copies(when, columns) for when in merge.find_all(exp.When))
    if not copies or _names_decision(merge.args.get("on"), context):
        return _with(reshaped(rows, merge.args["whens"], context), clauses, context)
    tested = column_names(*clauses[:1])
    faults = faults_in(each.term for each in rows.columns if each.name.lower() in tested)
    return _with(_inserted(rows, merge).tainted(faults), clauses, context)


def _inserted(rows: RowSet, merge: exp.Merge) -> RowSet:
    """Keeps the columns that a MERGE inserts, since the target does not get the others from its source."""
    lists = [each.this for each in merge.find_all(exp.Insert) if isinstance(each.this, exp.Tuple)]
    if not lists:
        return rows
    found = {name: rows.exactly(name) or rows.perhaps(name) for name in sorted(column_names(*lists))}
    return replace(
        rows, columns=tuple(Attribute(name, one_of(terms)) for name, terms in found.items() if terms)
    )


def _copies(when: exp.When, columns: list[str]) -> bool:
    action = when.args.get("then")
    pairs = []
    if isinstance(action, exp.Update):
        pairs = [(each.this, each.expression) for each in action.find_all(exp.EQ)]
    elif isinstance(action, exp.Insert) and action.this and action.expression:
        pairs = list(zip(action.this.expressions, action.expression.expressions, strict=False))
    elif isinstance(action, exp.Insert) and action.expression:
        pairs = list(zip(map(exp.column, columns), action.expression.expressions, strict=False))
    same = (isinstance(new, exp.Column) and new.name.lower() == old.name.lower() for old, new in pairs)
    return not when.args.get("condition") and all(same)


def _names_decision(on: exp.Expr | None, context: ProofContext) -> bool:
    tests = on.find_all(exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between) if on else ()
    return not column_names(*tests).isdisjoint(context.decision_columns)


def _update_as_select(update: exp.Update) -> exp.Select:
    update = update.copy()
    items = [exp.alias_(each.expression, each.this.name or "value") for each in update.expressions]
    joins = [exp.Join(this=each.this) for each in given(update, "from_")]
    source = exp.From(this=update.this)
    return exp.Select(expressions=items, from_=source, joins=joins, where=update.args.get("where"))
