"""Every input column that can change each output column of a query, and how."""

from analysis.sql.flow import OutputFlow
from analysis.sql.parsing import reading
from analysis.sql.relations import STAR
from analysis.sql.results import Influence, Lineage, Role, Schemas
from analysis.sql.statements import model_of
from analysis.sql.values import InputColumn, Value


def lineage(sql: str, dialect: str | None, schemas: Schemas) -> Lineage:
    """Traces each output column of a text to its inputs. Raises UnreadableSqlError, and nothing else."""
    with reading():
        model = model_of(sql, dialect, schemas, link_ephemerals=True)
        flow = OutputFlow(model)
    values = [node for node in flow.reached if isinstance(node, Value)]
    doubts = model.tables.ambiguous.union(*(value.doubts for value in values))
    columns = (value for value in values if isinstance(value, InputColumn))
    inputs = [each for each in columns if each.table in model.tables.read and each.column != STAR]
    strongest: dict[tuple[str, str, str], Influence] = {}
    for role in Role:
        for each in inputs:
            for output in flow.outputs(each, role):
                key = (each.table, each.column.lower(), output)
                strongest.setdefault(key, Influence(each.table, each.column, output, role))
    doubts |= {table for table, _, output in strongest if output == STAR}
    positions = {name: position for position, name in enumerate(model.outputs)}
    return Lineage(
        outputs=tuple(model.outputs),
        influences=tuple(sorted(strongest.values(), key=lambda each: (positions[each.output], each))),
        complete=tuple(table for table in model.tables.read if table not in doubts),
        target=model.target,
    )
