"""Readings of a text that leave a part of it aside: the models pasted into it, or the names of its tables."""

from collections.abc import Mapping

from sqlglot import exp

from analysis.sql.names import EPHEMERAL_PREFIX
from analysis.sql.parsing import parse, reading
from analysis.sql.references import cte_number


def pasted_models(sql: str, dialect: str | None) -> dict[str, exp.Expr]:
    """Returns the query of each ephemeral model that dbt pasted in, by name. Raises UnreadableSqlError."""
    if EPHEMERAL_PREFIX not in sql.lower():
        return {}
    ctes = (cte for statement in parse(sql, dialect) for cte in statement.find_all(exp.CTE))
    return {name: cte.this for cte in ctes if (name := _model_name(cte))}


def is_pasted_as(query: exp.Expr, sql: str, dialect: str | None) -> bool:
    """Says whether a pasted query is this SQL, apart from the models pasted into that in turn."""
    with reading():
        statements = [statement.copy() for statement in parse(sql, dialect)]
        for cte in (cte for statement in statements for cte in list(statement.find_all(exp.CTE))):
            if _model_name(cte):
                _remove(cte)
        return [_plain(each, dialect) for each in statements] == [_plain(query, dialect)]


def unpasted(sql: str, dialect: str | None, tables: Mapping[str, str]) -> str:
    """Rewrites a text to read each of these pasted models as the table of the given name."""
    if not tables.keys() & pasted_models(sql, dialect):
        return sql
    with reading():
        statements = [statement.copy() for statement in parse(sql, dialect)]
        for statement in statements:
            ctes = {cte_number(cte): cte for cte in statement.find_all(exp.CTE) if _model_name(cte) in tables}
            for reference in list(statement.find_all(exp.Table)):
                if cte := ctes.get(cte_number(reference)):
                    alias = reference.args.get("alias") or exp.TableAlias(this=reference.this)
                    reference.set("alias", alias)
                    parts = [exp.to_identifier(part) for part in tables[_model_name(cte)].split(".")]
                    for key, part in zip(("this", "db", "catalog"), parts[::-1], strict=False):
                        reference.set(key, part)
            for cte in ctes.values():
                _remove(cte)
        return ";\n".join(statement.sql(dialect) for statement in statements)


def differ_only_in_tables(before: str, after: str, dialect: str | None) -> bool:
    """Says whether two texts are the same but for the names of their tables. Raises UnreadableSqlError."""

    def without_names(sql: str) -> list[str]:
        statements = [statement.copy() for statement in parse(sql, dialect)]
        for node in (node for each in statements for node in list(each.find_all(exp.Table, exp.Column))):
            for key in ("this", "alias") if isinstance(node, exp.Table) else ("table",):
                node.set(key, exp.to_identifier("t") if key == "this" else None)
            node.set("db", None)
            node.set("catalog", None)
        return [_plain(statement, dialect) for statement in statements]

    with reading():
        return without_names(before) == without_names(after)


def _model_name(cte: exp.CTE) -> str:
    name = cte.alias.lower()
    return name.removeprefix(EPHEMERAL_PREFIX) if name.startswith(EPHEMERAL_PREFIX) else ""


def _remove(cte: exp.CTE) -> None:
    clause = cte.parent
    cte.pop()
    if clause and not clause.expressions:
        clause.pop()


def _plain(tree: exp.Expr, dialect: str | None) -> str:
    return tree.sql(dialect, comments=False, normalize=True)
