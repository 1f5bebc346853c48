"""Which tables a text reads, and when two names mean one table."""

import re
from collections.abc import Iterable, Iterator

from sqlglot import exp

from analysis.sql.parsing import parse, reading
from analysis.sql.tables import name_of

_RECURSIVE_UNASKED = ("snowflake", "tsql", "oracle", "sqlite")
_DECISION_KEY = re.compile(
    r"((.*_)?(decision|prediction|application|scor|snapshot|spine|request)\w*_)?(id|key|sk)"
)


def parts(name: str) -> tuple[str, ...]:
    return tuple(part.strip('"`[] ') for part in name.lower().split("."))


def same_table(one: str, other: str) -> bool:
    """Case and quoting are ignored, and the shorter name is a tail of the longer."""
    return all(a == b for a, b in zip(parts(one)[::-1], parts(other)[::-1], strict=False))


class Index:
    """Finds, among many names, those closest to one."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_last_part: dict[str, list[str]] = {}
        for name in names:
            self._by_last_part.setdefault(parts(name)[-1], []).append(name)

    def closest(self, name: str) -> list[str]:
        wanted = parts(name)
        ranks = {
            key: (min(len(parts(key)), len(wanted)), parts(key) == wanted)
            for key in self._by_last_part.get(wanted[-1], ())
            if same_table(key, name)
        }
        best = max(ranks.values(), default=None)
        return [key for key, rank in ranks.items() if rank == best]


def table_name(node: exp.Expr) -> str:
    """Empty for a table function, and for a name that is only known when the query runs."""
    if isinstance(node, exp.TableFromRows) and node.this.is_string:
        return str(node.this.name)
    if not isinstance(node, exp.Table):
        return ""
    if isinstance(node.this, exp.DynamicIdentifier):
        spelled = node.this.this
        return str(spelled.name) if isinstance(spelled, exp.Literal) else ""
    return name_of(node)


def tables_read(sql: str, dialect: str | None) -> tuple[str, ...]:
    """Real tables in order of appearance, as spelled. Raises UnreadableSqlError."""
    found: dict[tuple[str, ...], str] = {}
    statements = parse(sql, dialect)
    with reading():
        for statement in statements:
            if isinstance(statement, exp.Drop | exp.Use | exp.Comment | exp.Grant):
                continue
            for name in _real_tables(statement, dialect):
                found.setdefault(parts(name), name)
    return tuple(found.values())


def is_recursive(cte: exp.CTE, dialect: str | None) -> bool:
    body = cte.this.unnest()
    if not isinstance(body, exp.Union) or not _mentions(body.expression, cte.alias):
        return False
    if cte.parent and cte.parent.args.get("recursive"):
        return True
    return dialect in _RECURSIVE_UNASKED and not _mentions(body.this, cte.alias)


def written_by(statement: exp.Expr) -> exp.Table | None:
    holder = statement.args.get("into") or statement
    if not isinstance(holder, exp.Into | exp.Create | exp.Insert | exp.Merge | exp.Update | exp.Delete):
        return None
    table = holder.this.this if isinstance(holder.this, exp.Schema) else holder.this
    return table if isinstance(table, exp.Table) else None


def is_key(column: str) -> bool:
    """Whether a column is named like the key of a decision, rather than of an entity."""
    return bool(_DECISION_KEY.fullmatch(column))


def line_of(node: exp.Expr) -> int | None:
    return min((each.meta["line"] for each in node.walk() if "line" in each.meta), default=None)


def _mentions(query: exp.Expr, name: str) -> bool:
    return any(table_name(table).lower() == name.lower() for table in query.find_all(exp.Table))


def _real_tables(statement: exp.Expr, dialect: str | None) -> Iterator[str]:
    target = written_by(statement)
    stack: list[tuple[exp.Expr, frozenset[str]]] = [(statement, frozenset())]
    while stack:
        node, ctes = stack.pop()
        following = []
        if with_ := node.args.get("with_"):
            for cte in with_.expressions:
                after = ctes | {cte.alias.lower()}
                following.append((cte.this, after if is_recursive(cte, dialect) else ctes))
                ctes = after
        name = table_name(node)
        if name and node is not target and name.lower() not in ctes:
            yield name
        following += [(child, ctes) for child in node.iter_expressions() if child is not with_]
        stack += reversed(following)
