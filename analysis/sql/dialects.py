"""Which of sqlglot's dialects a DataHub platform or a dbt adapter speaks."""

_OWN_NAME = (
    *("athena", "bigquery", "clickhouse", "databricks", "doris", "dremio", "drill", "druid", "duckdb"),
    *("exasol", "fabric", "hive", "materialize", "mysql", "oracle", "postgres", "presto", "redshift"),
    *("risingwave", "snowflake", "spark", "sqlite", "starrocks", "teradata", "trino", "tsql"),
)
_OTHER_NAMES = {
    "databricks": ("unity-catalog",),
    "duckdb": ("motherduck",),
    "hive": ("hive-metastore", "impala"),
    "mysql": ("mariadb", "singlestore", "tidb"),
    "postgres": ("alloydb", "cockroachdb", "greenplum", "postgresql", "timescaledb", "vertica"),
    "presto": ("presto-on-hive",),
    "spark": ("delta-lake", "fabricspark", "glue", "sparksql"),
    "trino": ("starburst", "starburst-trino-usage"),
    "tsql": ("mssql", "sqlserver", "synapse"),
}


def dialect_for(platform: str) -> str | None:
    """None, for a platform with no dialect of its own, selects sqlglot's permissive one."""
    name = platform.strip().lower().removeprefix("urn:li:dataplatform:").replace("_", "-")
    if name in _OWN_NAME:
        return name
    return next((dialect for dialect, names in _OTHER_NAMES.items() if name in names), None)
