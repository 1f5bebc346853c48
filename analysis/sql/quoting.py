"""Finds a column that quotes have renamed: on Snowflake, `tax` and `"tax"` are two names."""

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect, NormalizationStrategy

from analysis.sql.parsing import parse, reading


def recased(before: str, after: str, dialect: str | None) -> list[tuple[str, str]]:
    """Lists the selected names that now differ only in case, as the warehouse stores them, old and new.

    Raises UnreadableSqlError.
    """
    strategy = Dialect.get_or_raise(dialect).normalization_strategy
    if not dialect or strategy not in (NormalizationStrategy.UPPERCASE, NormalizationStrategy.LOWERCASE):
        return []
    with reading():
        was, now = (_stored_names(sql, dialect, strategy) for sql in (before, after))
    return [(was[key], now[key]) for key in sorted(was.keys() & now.keys()) if was[key] != now[key]]


def _stored_names(sql: str, dialect: str, strategy: NormalizationStrategy) -> dict[str, str]:
    """Maps each name in a select list to its spelling in the outermost or last list that has it."""
    fold = str.upper if strategy is NormalizationStrategy.UPPERCASE else str.lower
    names: dict[str, str] = {}
    for select in (select for tree in parse(sql, dialect) for select in tree.find_all(exp.Select)):
        is_outermost = not select.parent_select
        for item in select.expressions if is_outermost or isinstance(select.parent, exp.CTE) else ():
            name = item.args.get("alias") or item.this
            if isinstance(name, exp.Identifier) and (is_outermost or _passes_on(select)):
                names[name.name.lower()] = name.name if name.quoted else fold(name.name)
        if is_outermost and not select.is_star:
            break
    return names


def _passes_on(select: exp.Select) -> bool:
    """Says whether it is the last CTE, from which a final `select *` takes its columns."""
    cte = select.parent
    return bool(cte and cte.parent and cte.parent.expressions[-1] is cte)
