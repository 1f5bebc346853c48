"""Reads tables' row counts and last changes from an engine's own records, and so scans none."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.health import Feed, Load, Observed, RowCount, Signal, seconds
from analysis.measuring.tables import Tables
from analysis.sql.names import NameIndex
from connectors.warehouse.replaying import ReplayWarehouse

_MOST_TABLES = 1_000_000
# ANALYZE counts a table of this size exactly, and only estimates a larger one.
_SAMPLED_BYTES = 200_000_000
# Inserts less deletes include what was rolled back or truncated, and the live rows can be counted twice just
# after an ANALYZE. Both errors are upwards, so the lesser is right.
_POSTGRES = f"""
SELECT current_database(), n.nspname, r.relname,
  CASE WHEN max(pg_relation_size(s.relid)) < {_SAMPLED_BYTES}
    THEN sum(least(s.n_tup_ins - s.n_tup_del, s.n_live_tup)) ELSE sum(s.n_tup_ins - s.n_tup_del) END,
  NULL, concat(sum(c.relfilenode::bigint), ' ', sum(s.n_tup_upd)),
  concat(max(pg_relation_size(s.relid)) < {_SAMPLED_BYTES},
    (SELECT stats_reset FROM pg_catalog.pg_stat_database WHERE datname = current_database()))
FROM pg_catalog.pg_stat_user_tables s
JOIN pg_catalog.pg_class c ON c.oid = s.relid AND c.relkind IN ('r', 'm')
JOIN pg_catalog.pg_class r ON r.oid = coalesce(pg_partition_root(s.relid), s.relid)
JOIN pg_catalog.pg_namespace n ON n.oid = r.relnamespace
WHERE NOT pg_is_in_recovery()
GROUP BY n.nspname, r.relname"""
# Each gives a table's database, schema, name, rows, time of last change, a mark of that change, and an epoch.
_QUERIES = {
    "duckdb": """SELECT database_name, schema_name, table_name, estimated_size, NULL, '', ''
        FROM duckdb_tables()""",
    "postgres": _POSTGRES,
    "redshift": """SELECT "database", "schema", "table", estimated_visible_rows, NULL, table_id, ''
        FROM svv_table_info""",
}
_SNOWFLAKE = """SELECT table_catalog, table_schema, table_name, row_count, last_altered, '', ''
    FROM {0}.information_schema.tables WHERE table_type = 'BASE TABLE'"""
_BIGQUERY = """SELECT project_id, dataset_id, table_id, row_count,
    TIMESTAMP_MILLIS(last_modified_time), '', '' FROM `{0}.{1}.__TABLES__` WHERE type = 1"""
_PLAIN_NAMES = {
    "snowflake": re.compile(r"[A-Za-z_][\w$]*", re.ASCII),
    "bigquery": re.compile(r"[\w-]+", re.ASCII),
}


def read(warehouse: ReplayWarehouse, catalog: Catalog, tables: Collection[str], now: int) -> list[Observed]:
    """Looks up the tables that can be on the warehouse. Databricks and Trino keep no such records."""
    is_here, nodes = Tables(catalog, warehouse).is_here, dict[str, list[str]]()
    for node in filter(is_here, tables):
        nodes.setdefault(urns.qualified_name(catalog.twins(node)[-1]), []).append(node)
    names, feed, observed = NameIndex(nodes), Feed(warehouse.dialect, Signal.WAREHOUSE), list[Observed]()
    for sql in queries(warehouse.dialect, nodes):
        for *parts, rows, changed_at, version, epoch in warehouse.rows(sql, _MOST_TABLES):
            found = [node for name in names.closest(".".join(map(str, parts))) for node in nodes[name]]
            for node in [node for node in found if urns.environment(node) == "PROD"] or found:
                if isinstance(changed_at, datetime):
                    at = min(seconds(changed_at.replace(tzinfo=changed_at.tzinfo or UTC)), now)
                    observed.append((node, Load(feed, at, now)))
                if rows is not None:
                    count = RowCount(feed, now, now, max(int(str(rows)), 0), False, str(version), str(epoch))
                    observed.append((node, count))
    return observed


def queries(dialect: str, names: Collection[str]) -> Iterator[str]:
    """Yields one query, or one for each database or dataset. A name goes into one only if it is plain."""
    if dialect in _QUERIES and names:
        yield _QUERIES[dialect]
    elif plain := _PLAIN_NAMES.get(dialect):
        depth, template = (1, _SNOWFLAKE) if dialect == "snowflake" else (2, _BIGQUERY)
        places = {tuple(parts[-3:][:depth]) for name in names if len(parts := name.split(".")) > 2}
        yield from (template.format(*place) for place in sorted(places) if all(map(plain.fullmatch, place)))
