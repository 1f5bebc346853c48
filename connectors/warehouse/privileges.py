"""Asks PostgreSQL's or Redshift's catalog what the connection's role may change. It never tries a write."""

from dataclasses import dataclass

from analysis.measuring.warehouse import Warehouse

MOST_NAMES = 1000

_USER_SCHEMA = "left(n.nspname, 3) <> 'pg_' AND n.nspname NOT IN ('information_schema', 'catalog_history')"
_TABLES = "pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace"
# A role counts with every role that it may switch to.
_ROLES = "(SELECT oid, rolname, rolsuper FROM pg_catalog.pg_roles WHERE pg_has_role(oid, 'MEMBER')) AS r"
_QUERIES = {
    "postgres": (
        f"""SELECT CASE WHEN rolsuper THEN 'superuser' ELSE CAST(rolname AS text) END FROM {_ROLES}
            WHERE rolsuper OR rolname IN ('pg_write_server_files', 'pg_execute_server_program')""",
        f"""SELECT n.nspname || '.' || c.relname FROM {_TABLES}
            WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {_USER_SCHEMA} AND EXISTS (
                SELECT 1 FROM {_ROLES} WHERE r.oid = c.relowner
                OR has_table_privilege(r.oid, c.oid, 'DELETE, TRUNCATE')
                OR has_any_column_privilege(r.oid, c.oid, 'INSERT, UPDATE'))""",
        f"""SELECT 'the schema ' || n.nspname FROM pg_catalog.pg_namespace AS n, {_ROLES}
            WHERE {_USER_SCHEMA} AND has_schema_privilege(r.oid, n.oid, 'CREATE')
            UNION SELECT 'the database ' || current_database() FROM {_ROLES}
            WHERE has_database_privilege(r.oid, current_database(), 'CREATE')""",
    ),
    "redshift": (
        "SELECT 'superuser' FROM pg_catalog.pg_user WHERE usename = current_user AND usesuper",
        f"""SELECT n.nspname || '.' || c.relname FROM {_TABLES}
            WHERE c.relkind = 'r' AND {_USER_SCHEMA} AND (has_table_privilege(c.oid, 'INSERT')
                OR has_table_privilege(c.oid, 'UPDATE') OR has_table_privilege(c.oid, 'DELETE'))""",
        f"""SELECT 'the schema ' || n.nspname FROM pg_catalog.pg_namespace AS n
            WHERE {_USER_SCHEMA} AND has_schema_privilege(n.oid, 'CREATE')
            UNION SELECT 'the database ' || current_database()
            WHERE has_database_privilege(current_database(), 'CREATE')""",
    ),
}


@dataclass(frozen=True)
class WritePrivileges:
    """Each list is cut off at MOST_NAMES."""

    roles: list[str]  # "superuser", and the built-in roles that reach the server's files and programs.
    tables: list[str]
    creates_in: list[str]  # Such as "the schema public".


def write_privileges(warehouse: Warehouse) -> WritePrivileges | None:
    """Returns None for an engine that is not asked."""
    if warehouse.dialect not in _QUERIES:
        return None
    found = (
        warehouse.rows(f"{sql} ORDER BY 1 LIMIT {MOST_NAMES}", MOST_NAMES)
        for sql in _QUERIES[warehouse.dialect]
    )
    return WritePrivileges(*([str(name) for [name] in rows] for rows in found))
