"""A table of people from a file or a query: as raw columns, or as a frame for a learner."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.frames import Frame, Unusable
from connectors.frames.files import read_columns
from connectors.frames.values import to_frame
from connectors.privacy import withholding_cells

if TYPE_CHECKING:
    from sqlalchemy import Engine

__all__ = ["query_frame", "read_columns", "read_frame", "to_frame"]


@withholding_cells()
def read_frame(path: Path, only: Collection[str] | None = None) -> Frame:
    """`only` names the columns that are needed. The others keep their names and take no memory."""
    names, columns = read_columns(path, only)
    read = to_frame(columns).columns
    return Frame({name: read.get(name, Unusable("was not read.")) for name in names})


@withholding_cells()
def query_frame(engine: "Engine", sql: str, *, timeout_seconds: float, max_rows: int) -> Frame:
    """The result of one read-only query. No error quotes a cell."""
    from connectors.warehouse import query_columns

    advice = "Select a random sample of them."
    return to_frame(
        query_columns(engine, sql, timeout_seconds=timeout_seconds, max_rows=max_rows, to_shrink=advice)
    )
