"""The warehouse as measuring sees it: it runs SQL that the guard has passed, under limits."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property

from sqlalchemy import URL, Engine

from analysis.errors import HeadwaterError
from analysis.measuring import OVER_BUDGET, NotMeasuredError, WarehouseError
from analysis.measuring.warehouse import Defaults, Permissions, ResultColumn
from analysis.metrics import Series
from connectors.privacy import withholding_cells
from connectors.tables.series import SeriesLayout, series_from_columns
from connectors.warehouse import result_columns, session_zone
from connectors.warehouse.column_types import POSTGRES_TYPES, result_column
from connectors.warehouse.failures import QueryFailedError
from connectors.warehouse.fetching import fetch
from connectors.warehouse.files import file_of, require_file
from connectors.warehouse.sessions import Result

_DIALECTS = {"postgresql": "postgres"} | {
    name: name for name in ("duckdb", "snowflake", "bigquery", "databricks", "redshift", "trino")
}
_MOST_NAMES = 100_000
# Each gives the database with one schema in each row, in the order in which they are searched.
_SEARCH_PATH = "SELECT current_database(), current_schema()"
_SEARCH_PATHS = {
    "postgres": "SELECT current_database(), unnest(current_schemas(false) || CAST(NULL AS name))",
    "databricks": "SELECT current_catalog(), current_schema()",
    "trino": "SELECT current_catalog, current_schema",
}
_VIEWS = {
    "duckdb": "SELECT schema_name, view_name FROM duckdb_views() WHERE NOT internal",
    "postgres": "SELECT schemaname, viewname FROM pg_catalog.pg_views",
}
_TEXT_TYPES = "SELECT oid FROM pg_catalog.pg_type WHERE typcategory IN ('E', 'S')"  # Enums, and like citext.


def dialect_of(url: URL) -> str:
    """Returns sqlglot's name for a URL's engine. Raises HeadwaterError if measuring cannot be done there."""
    backend = url.get_backend_name()
    if backend not in _DIALECTS:
        raise HeadwaterError(
            f"Changes cannot be measured in {backend}. The warehouse must be DuckDB, PostgreSQL, Snowflake, "
            "BigQuery, Databricks, Redshift or Trino."
        )
    if backend == "duckdb" and not file_of(url):
        raise HeadwaterError("Changes can be measured in DuckDB only in a local file. Give its path.")
    return _DIALECTS[backend]


class ReplayWarehouse:
    """Implements `Warehouse`. It connects at its first query, and several threads may share it."""

    def __init__(
        self,
        engine: Callable[[], Engine],
        dialect: str,
        permissions: Permissions,
        timeout_seconds: float,
        max_bytes: int,
    ) -> None:
        self._get_engine, self._url_dialect = engine, dialect
        self._timeout_seconds, self._max_bytes = timeout_seconds, int(max_bytes)
        self._counting = threading.Lock()
        self.permissions = permissions
        self.seconds_spent = 0.0  # On all queries so far, also those that failed.
        self.stops_at = math.inf  # Once it has spent this many, no further query starts.

    @cached_property
    def dialect(self) -> str:
        if self._url_dialect != "postgres":
            return self._url_dialect
        # Only the server can tell whether a postgresql:// URL leads to Redshift.
        [[version]] = self.rows("SELECT pg_catalog.version()", 1)
        return "redshift" if "Redshift" in str(version) else "postgres"

    @cached_property
    def defaults(self) -> Defaults:
        if self.dialect == "bigquery":
            driver = self._engine().dialect
            project, dataset = getattr(driver, "project_id", None), getattr(driver, "dataset_id", None)
            return Defaults(project or "", (dataset,) if dataset else ())
        found = self.rows(_SEARCH_PATHS.get(self.dialect, _SEARCH_PATH), _MOST_NAMES)
        return Defaults(str(found[0][0] or ""), tuple(str(schema) for _, schema in found if schema))

    def columns(self, sql: str) -> list[ResultColumn]:
        description, types = self._run(sql, 1).description, POSTGRES_TYPES
        if self.dialect == "postgres" and any(column[1] not in types for column in description):
            types = {int(str(oid)): f"text {oid}" for [oid] in self.rows(_TEXT_TYPES, _MOST_NAMES)} | types
        return [result_column(column, self.dialect, types) for column in description]

    def views(self) -> set[str]:
        found = self.rows(_VIEWS[self.dialect], _MOST_NAMES) if self.dialect in _VIEWS else ()
        return {f"{schema}.{name}".casefold() for schema, name in found}

    def rows(self, sql: str, most: int, timezone: str = "UTC") -> Sequence[Sequence[object]]:
        """Runs a query. As for a metric, UTC leaves the server's own time zone in force."""
        return self._run(sql, most, timezone).rows

    @withholding_cells()
    def series(self, sql: str, layout: SeriesLayout, most: int = 200_000) -> list[Series]:
        """Runs a query in a metric's place, and reads its result as the metric's is read."""
        names, rows, _ = self._run(sql, most, layout.timezone)
        try:
            return series_from_columns(result_columns(sql, names, rows), layout) if rows else []
        except HeadwaterError:
            raise NotMeasuredError("the query's result cannot be read as the metric's series") from None

    @withholding_cells()
    def _run(self, sql: str, most: int, timezone: str = "UTC") -> Result:
        if self.seconds_spent >= self.stops_at:
            raise WarehouseError(OVER_BUDGET)
        engine, zone, start = self._engine(), session_zone(timezone), time.monotonic()
        try:
            result = fetch(engine, sql, self._timeout_seconds, most + 1, zone, self._max_bytes)
        except QueryFailedError as error:
            raise (NotMeasuredError if error.is_lasting else WarehouseError)(error.clause) from None
        finally:
            with self._counting:
                self.seconds_spent += time.monotonic() - start
        if len(result.rows) > most:
            raise NotMeasuredError(f"the query returns more than {most:,} rows")
        return result

    def _engine(self) -> Engine:
        try:
            engine = self._get_engine()
            require_file(engine.url)
        except HeadwaterError as error:
            cause = str(error).partition(". ")[0].removesuffix(".")
            raise WarehouseError(cause[0].lower() + cause[1:]) from None
        return engine
