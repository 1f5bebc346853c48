"""What a loader does to its table beside its main statement: a DELETE, or an update on conflict."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from analysis.sql.names import same_table
from analysis.sql.references import table_name, written_table
from analysis.sql.results import UnreadableSqlError


def side_writes(statements: Sequence[exp.Expr], target: str) -> Iterator[exp.Update | exp.Select]:
    """Restates an update on conflict as an UPDATE, and a DELETE as a SELECT of the rows that it takes."""
    for statement in statements:
        table = written_table(statement)
        if not table or not (same_table(table_name(table), target) or same_table(target, table_name(table))):
            continue
        conflict = statement.args.get("conflict")
        if isinstance(statement, exp.Delete) and statement.args.get("where"):
            copy = statement.copy()
            yield exp.Select(
                expressions=[exp.Literal.number(1)],
                from_=exp.From(this=copy.this),
                joins=[exp.Join(this=each) for each in copy.args.get("using") or ()],
                where=copy.args["where"],
                with_=copy.args.get("with_"),
            )
        elif conflict and conflict.expressions:
            conflict = conflict.copy()
            others = {each.table.lower() for each in conflict.find_all(exp.Column)} - {"", table.name.lower()}
            if others and conflict.args.get("duplicate"):
                raise UnreadableSqlError("updates a duplicate from the tables that it selects from")
            for call in conflict.find_all(exp.Anonymous):
                if call.name.upper() == "VALUES" and len(call.expressions) == 1:
                    call.replace(exp.column(call.expressions[0].name))
            # The row that was turned away holds what the INSERT puts in the table's own columns.
            for column in conflict.find_all(exp.Column):
                column.set("table", None)
            yield exp.Update(
                this=exp.to_table(table_name(table), quoted=True),
                expressions=conflict.expressions,
                where=conflict.args.get("where"),
            )
