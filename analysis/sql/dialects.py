"""The SQL dialects: which platforms speak each one, and where they give the same text another meaning."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

# Tried in this order on SQL whose dialect nothing states.
MAIN_DIALECTS = ("duckdb", "postgres", "snowflake", "bigquery")


class AliasPrecedence(Enum):
    """How an alias in the select list ranks against a source's column of the same name."""

    NEVER = auto()
    LAST = auto()
    EITHER = auto()
    FIRST = auto()


class Referent(Enum):
    """What a name in FROM means when both a CTE and a table could go by it."""

    TABLE = auto()
    CTE = auto()
    UNKNOWN = auto()  # It depends on the engine or its version, so the SQL is not read.


@dataclass(frozen=True)
class DialectRules:
    """What the lineage analysis and the leakage proof need to know about a dialect, beyond its grammar."""

    platforms: tuple[str, ...] = ()  # Other names for it, as a DataHub platform or a dbt adapter.
    # Without RECURSIVE, the last `a` in `with a as (select 1 union all select * from a)`.
    self_reference: Referent = Referent.TABLE
    # The first `b` in `with a as (select * from b), b as (...)`, without RECURSIVE and with it.
    forward_reference: Referent = Referent.TABLE
    recursive_forward_reference: Referent = Referent.UNKNOWN
    recurses_in_last_branch_only: bool = False  # In the other branches of its UNION, the name means a table.
    # How an unquoted CTE name is folded, where a quoted one keeps its case. None ignores case in both.
    fold_unquoted: Callable[[str], str] | None = None
    # Whether WHERE and other items of the select list can use an item's alias.
    lateral_aliases: AliasPrecedence = AliasPrecedence.LAST
    groups_by_alias_first: bool = False  # In GROUP BY and HAVING, an alias hides a column.
    subqueries_are_lateral: bool = False  # A derived table sees the sources to its left without LATERAL.
    unnests_paths: bool = False  # `from orders o, o.items` unnests an array.
    unnest_expands_structs: bool = False  # The members of an unnested struct become columns.
    using_keeps_position: bool = False  # A USING column stays where it stood, and does not move to the front.
    skips_null_values: tuple[str, ...] = ()  # Aggregates that skip a null value here, but not everywhere.
    empty_for_no_rows: tuple[str, ...] = ()  # Aggregates that give an empty value for no rows, and not null.
    whole_partition_frame: tuple[str, ...] = ()  # Window functions whose default frame has no end.


_DEFAULT = DialectRules()
_STANDARD = DialectRules(lateral_aliases=AliasPrecedence.NEVER)
_POSTGRES = replace(_STANDARD, recursive_forward_reference=Referent.CTE, fold_unquoted=str.lower)
_TSQL = replace(_STANDARD, self_reference=Referent.CTE)
_UNSTATED = DialectRules(self_reference=Referent.UNKNOWN)

# By sqlglot's name for each dialect. Functions go by sqlglot's key for them.
DIALECTS = {
    "athena": _STANDARD,
    "bigquery": replace(
        _STANDARD,
        recursive_forward_reference=Referent.CTE,
        groups_by_alias_first=True,
        unnests_paths=True,
        unnest_expands_structs=True,
    ),
    "clickhouse": DialectRules(
        fold_unquoted=str, lateral_aliases=AliasPrecedence.EITHER, groups_by_alias_first=True
    ),
    "databricks": DialectRules(("unity-catalog",)),
    "doris": _DEFAULT,
    "dremio": _DEFAULT,
    "drill": _DEFAULT,
    "druid": _DEFAULT,
    "duckdb": DialectRules(
        ("motherduck",),
        recursive_forward_reference=Referent.TABLE,
        recurses_in_last_branch_only=True,
        subqueries_are_lateral=True,
        using_keeps_position=True,
        skips_null_values=("argmax", "argmin"),
    ),
    "exasol": DialectRules(fold_unquoted=str.upper),
    "fabric": _TSQL,
    # Hive reads a later CTE, but the views in its metastore are also written for engines that do not.
    "hive": DialectRules(("hive-metastore", "impala"), forward_reference=Referent.UNKNOWN),
    "materialize": _POSTGRES,
    "mysql": replace(_STANDARD, platforms=("mariadb", "singlestore", "tidb")),
    "oracle": replace(_STANDARD, self_reference=Referent.CTE, fold_unquoted=str.upper),
    "postgres": replace(
        _POSTGRES, platforms=("alloydb", "cockroachdb", "greenplum", "postgresql", "timescaledb", "vertica")
    ),
    "presto": replace(_STANDARD, platforms=("presto-on-hive",)),
    "redshift": DialectRules(unnests_paths=True),
    "risingwave": _POSTGRES,
    "snowflake": DialectRules(
        self_reference=Referent.CTE,
        fold_unquoted=str.upper,
        skips_null_values=("arrayagg",),
        empty_for_no_rows=("arrayagg", "groupconcat"),
        whole_partition_frame=("firstvalue", "lastvalue", "nthvalue"),
    ),
    "spark": DialectRules(("delta-lake", "fabricspark", "glue", "sparksql")),
    "sqlite": DialectRules(
        self_reference=Referent.CTE, forward_reference=Referent.CTE, recursive_forward_reference=Referent.CTE
    ),
    "starrocks": _DEFAULT,
    "teradata": _DEFAULT,
    "trino": replace(_STANDARD, platforms=("starburst", "starburst-trino-usage")),
    "tsql": replace(_TSQL, platforms=("mssql", "sqlserver", "synapse")),
}
_BY_PLATFORM = {name: dialect for dialect, rules in DIALECTS.items() for name in (dialect, *rules.platforms)}


def dialect_for(platform: str) -> str | None:
    """Returns the dialect of a DataHub platform or a dbt adapter. None selects sqlglot's permissive one."""
    return _BY_PLATFORM.get(platform.strip().lower().removeprefix("urn:li:dataplatform:").replace("_", "-"))


def rules_of(dialect: str | None) -> DialectRules:
    """Returns a dialect's rules, or those that assume the least for a dialect that is not listed."""
    return DIALECTS.get(dialect or "", _UNSTATED)
