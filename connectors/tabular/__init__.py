"""CSV and TSV files as people save them, read as tables, as typed columns or as metric series."""

from connectors.tabular.columns import Column, find_column
from connectors.tabular.numbers import parse_numbers
from connectors.tabular.series import SeriesLayout, read_series, series_from_columns
from connectors.tabular.table import Table, read_table
from connectors.tabular.times import parse_times

__all__ = [
    "Column",
    "SeriesLayout",
    "Table",
    "find_column",
    "parse_numbers",
    "parse_times",
    "read_series",
    "read_table",
    "series_from_columns",
]
