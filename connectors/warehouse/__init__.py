"""Runs one read-only query, bounded in time and rows, and returns its result as columns or metric series."""

import re
from collections.abc import Sequence
from datetime import UTC
from operator import itemgetter

from sqlalchemy import Engine

from analysis.errors import HeadwaterError
from analysis.metrics import Series
from connectors.privacy import withholding_cells
from connectors.tables.columns import TableColumn, distinct_names
from connectors.tables.series import DEFAULT_LAYOUT, SeriesLayout, series_from_columns
from connectors.tables.zones import find_zone
from connectors.warehouse.fetching import fetch
from connectors.warehouse.files import require_file
from connectors.warehouse.statements import require_one_query


def query_series(
    engine: Engine,
    sql: str,
    layout: SeriesLayout = DEFAULT_LAYOUT,
    *,
    timeout_seconds: float = 60,
    max_rows: int = 200_000,
) -> list[Series]:
    """Run the query and read its result as metric series, by the same column rules as a file.

    The query runs in the layout's time zone. UTC, being the default, leaves the server's own in force.
    """
    timezone = session_zone(layout.timezone)
    advice = "Group by time or select a shorter period."
    columns = query_columns(
        engine, sql, timeout_seconds=timeout_seconds, max_rows=max_rows, to_shrink=advice, timezone=timezone
    )
    return series_from_columns(columns, layout)


def session_zone(timezone: str) -> str | None:
    """Return the zone to set for a query, once it is known to be one. None keeps the server's own."""
    return None if find_zone(timezone) is UTC else timezone


@withholding_cells()
def query_columns(
    engine: Engine,
    sql: str,
    *,
    timeout_seconds: float,
    max_rows: int,
    to_shrink: str,
    timezone: str | None = None,
) -> list[TableColumn]:
    """Run the query. The timeout covers connecting and fetching, and no error quotes a cell."""
    require_one_query(sql, engine.dialect.name)
    require_file(engine.url)
    names, rows, _ = fetch(engine, sql, timeout_seconds, max_rows + 1, timezone)
    if len(rows) > max_rows:
        raise HeadwaterError(f"The query returns more than {max_rows:,} rows. {to_shrink}")
    if not rows:
        raise HeadwaterError("The query returns no rows. Check its filters and that the table is loaded.")
    return result_columns(sql, names, rows)


def result_columns(sql: str, names: list[str], rows: Sequence[Sequence[object]]) -> list[TableColumn]:
    """Turn a query's rows into columns, under names that an error may quote."""
    # A pivot names its columns after cells.
    pivots = re.search(r"\bpivot", sql, re.IGNORECASE) is not None
    return [
        TableColumn(
            "The query's result",
            name,
            _trimmed(list(map(itemgetter(number - 1), rows))),
            range(1, len(rows) + 1),
            "row",
            number=number if pivots and name.casefold() not in sql.casefold() else None,
        )
        for number, name in enumerate(distinct_names(names), 1)
    ]


def _trimmed(cells: list[object]) -> list[object]:
    if not any(issubclass(kind, str) for kind in set(map(type, cells))):
        return cells
    return [cell.strip() if isinstance(cell, str) else cell for cell in cells]
