"""Reads tables as people save them: as typed columns, metric series, frames, scenarios or a backlog."""

from connectors.tables.columns import TableColumn, find_column
from connectors.tables.numbers import parse_numbers
from connectors.tables.series import SeriesLayout, read_series, series_from_columns
from connectors.tables.table import Table, read_table
from connectors.tables.times import parse_times

__all__ = [
    "SeriesLayout",
    "Table",
    "TableColumn",
    "find_column",
    "parse_numbers",
    "parse_times",
    "read_series",
    "read_table",
    "series_from_columns",
]
