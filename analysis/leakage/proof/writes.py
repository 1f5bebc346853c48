"""What statements say of the tables that they write: their constraints, and which rows they replace."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from sqlglot import exp

from analysis.leakage import TableFacts
from analysis.sql.parsing import parse
from analysis.sql.references import table_name, written_columns, written_table
from analysis.sql.results import UnreadableSqlError


def written_facts(texts: Iterable[str], dialect: str | None) -> Iterator[TableFacts]:
    """Yields facts for every lasting table that the texts write, even where there is only its name."""
    for sql in texts:
        with suppress(UnreadableSqlError):
            for statement in parse(sql, dialect):
                if (node := written_table(statement)) and not is_temporary(statement):
                    yield _facts(table_name(node), statement)


def _facts(table: str, statement: exp.Expr) -> TableFacts:
    if isinstance(statement, exp.Create) and not isinstance(statement.this, exp.Schema):
        body = statement.expression
        is_listed = isinstance(body, exp.Query) and all(
            each.output_name not in ("", "*") for each in body.selects
        )
        return TableFacts(table, columns=tuple(map(str.lower, body.named_selects)) if is_listed else ())
    if not isinstance(statement, exp.Create) or not isinstance(statement.this, exp.Schema):
        return TableFacts(table, replaced_by=replaced_by(statement))
    keys: list[tuple[str, ...]] = []
    not_null: list[str] = []
    for part in statement.this.expressions:
        own = (part.name.lower(),) if isinstance(part, exp.ColumnDef) else ()
        for found in part.find_all(
            exp.PrimaryKey, exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint
        ):
            key = own or tuple(each.name.lower() for each in found.find_all(exp.Identifier))
            keys.append(key)
            not_null += () if isinstance(found, exp.UniqueColumnConstraint) else key
        if (required := part.find(exp.NotNullColumnConstraint)) and not required.args.get("allow_null"):
            not_null += own
    columns = tuple(name.lower() for name in written_columns(statement))
    return TableFacts(table, tuple(keys), tuple(not_null), columns=columns)


def replaced_by(statement: exp.Expr) -> tuple[str, ...] | None:
    """Returns the columns by which new rows replace stored ones, or None if the statement only adds rows."""
    if isinstance(statement, exp.Update):
        return ()
    if isinstance(statement, exp.Merge):
        actions = (when.args.get("then") for when in statement.find_all(exp.When))
        if all(isinstance(each, exp.Insert) or (each and "NOTHING" in each.name.upper()) for each in actions):
            return None
        on = statement.args.get("on")
        tests = on.unnest().flatten() if on and isinstance(on.unnest(), exp.And) else [on and on.unnest()]
        pairs = ((test.this, test.expression) for test in tests if isinstance(test, exp.EQ))
        plain = (pair for pair in pairs if all(isinstance(side, exp.Column) for side in pair))
        return tuple(one.name.lower() for one, other in plain if one.name.lower() == other.name.lower())
    if not isinstance(statement, exp.Insert):
        return None
    if (conflict := statement.args.get("conflict")) and conflict.expressions:
        keys = conflict.args.get("conflict_keys") or ()
        return tuple(each.name.lower() for key in keys for each in key.find_all(exp.Identifier))
    return () if str(statement.args.get("alternative")).upper() == "REPLACE" else None


def is_temporary(statement: exp.Expr) -> bool:
    into, properties = statement.args.get("into"), statement.args.get("properties")
    has_property = properties and properties.find(exp.TemporaryProperty)
    return bool(has_property or (into and into.args.get("temporary")))
