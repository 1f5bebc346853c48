"""What an asset's SQL says that its lineage does not: the tables that it also reads, or that it has none."""

import re
from functools import lru_cache

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.graph.derived import sql_context
from analysis.sql.credentials import without_credentials
from analysis.sql.names import bare_name
from analysis.sql.results import UnreadableSqlError
from analysis.wording import listed

_NAME = r"""[\w$.`"'\[\]-]+"""
_READ = re.compile(rf"\b(?:from|join|using)[\s(]+({_NAME})((?:\s+as)?\s*\w*\s*,)?", re.IGNORECASE)
_CTE = re.compile(r"\b(\w+)\W?\s+as\s*\(", re.IGNORECASE)


def unlinked_summary(catalog: Catalog, node: str) -> str:
    """Names, in a sentence, the tables that its SQL reads and its lineage lacks. Empty if there are none."""
    texts = [sql.text for sql in catalog.sql(node) if sql.language == "sql"]
    if not texts:
        return ""
    linked = _linked(catalog, node)
    unsure = (text for text in texts if _may_read_more(text, linked))
    read = (name for text in unsure for name in _tables(text, sql_context(catalog, node).dialect))
    missing = [without_credentials([name])[0] for name in read if bare_name(name) not in linked]
    said = f"The SQL of {catalog.name(node)} reads {listed(sorted({*missing}))}, which its lineage lacks"
    return said if missing else ""


def is_static(catalog: Catalog, node: str) -> bool:
    """Says whether only an edit can change a table's rows: it is a dbt seed, or selects only constants."""
    if "seed" in (catalog.property(node, name) for name in ("materialization", "node_type")):
        return True
    texts = catalog.sql(node)
    if not texts or catalog.upstreams(node) or any(sql.language != "sql" or not sql.written for sql in texts):
        return False
    return all(_is_constant(sql.text, sql_context(catalog, node).dialect) for sql in texts)


def _linked(catalog: Catalog, node: str) -> set[str]:
    def is_looked_through(urn: str) -> bool:
        return (
            urns.entity_type(urn) == AssetType.JOB or catalog.property(urn, "materialization") == "ephemeral"
        )

    written = catalog.downstreams(node) if urns.entity_type(node) == AssetType.JOB else []
    near = [node, *written, *catalog.ancestors(node, is_looked_through)]
    twins = [twin for urn in near for twin in catalog.twins(urn)]
    names = (name for twin in twins for name in (urns.qualified_name(twin), catalog.name(twin)))
    return {bare_name(name) for name in names}


def _may_read_more(sql: str, linked: set[str]) -> bool:
    """Spares the parser a text in which each name after FROM or JOIN is a linked table or a CTE."""
    known = {*linked, *map(str.casefold, _CTE.findall(sql)), "select", "with"}
    return any(comma or bare_name(name) not in known for name, comma in _READ.findall(sql))


@lru_cache(maxsize=4096)
def _tables(sql: str, dialect: str | None) -> tuple[str, ...]:
    from analysis.sql.parsing import tables_in

    return tuple(name for name in tables_in([sql], dialect) if name.casefold() not in ("", "dual"))


@lru_cache(maxsize=4096)
def _is_constant(sql: str, dialect: str | None) -> bool:
    """Any function but a cast could read a clock, a file or a table."""
    from sqlglot import exp

    from analysis.sql.parsing import parse

    try:
        statements = parse(sql, dialect)
    except UnreadableSqlError:
        return False
    calls = (call for tree in statements for call in tree.find_all(exp.Func))
    is_query = bool(statements) and all(isinstance(tree, exp.Query) for tree in statements)
    return is_query and not _tables(sql, dialect) and all(isinstance(call, exp.Cast) for call in calls)
