"""Turns the SQL of an incremental model's later runs into that of a full refresh.

A catalog holds `... where day > (select max(day) from orders)`, which gives nothing once `orders` is built.
Without that condition it gives every row, and the control shows in which periods those are the stored ones.
"""

from collections.abc import Callable, Iterator

from sqlglot import exp

from analysis.sql.references import cte_number


def take_watermarks(tree: exp.Query, is_own: Callable[[exp.Table], bool]) -> tuple[str, ...]:
    """Takes out each condition of a WHERE that looks at the model's own table, and returns their SQL.

    A CTE that reads nothing else stands for that table, and goes too if only such conditions read it.
    """
    stand_ins: dict[int, exp.CTE] = {}

    def is_stored(table: exp.Table) -> bool:
        return is_own(table) or cte_number(table) in stand_ins

    for cte in list(tree.find_all(exp.CTE, bfs=False)):
        if (tables := list(cte.find_all(exp.Table))) and all(map(is_stored, tables)):
            stand_ins[cte_number(cte)] = cte
    taken = []
    for clause in list(tree.find_all(exp.Where)):
        for condition in list(_conditions(clause.this)):
            if clause.root() is tree and any(map(is_stored, condition.find_all(exp.Table))):
                taken.append(condition.sql())
                condition.replace(exp.true())
    for number, cte in reversed(stand_ins.items()):
        if not any(cte_number(table) == number for table in tree.find_all(exp.Table)):
            taken.append(cte.pop().sql())
    return tuple(taken)


def _conditions(condition: exp.Expr) -> Iterator[exp.Expr]:
    inner = condition.unnest() if isinstance(condition, exp.Paren) else condition
    if isinstance(inner, exp.And):
        for part in inner.flatten(unnest=False):
            yield from _conditions(part)
    else:
        yield condition
