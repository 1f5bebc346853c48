"""From a CSV or Parquet file to raw columns: ids, times and text stay as they were saved."""

import gc
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from analysis.errors import HeadwaterError
from analysis.frames import name_key
from connectors.bounded import MIB
from connectors.privacy import withholding_cells
from connectors.tabular import Column, read_table
from connectors.tabular.columns import distinct_names

MAX_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 1024 * MIB  # Parquet saves a repeated text once, so its size says little.

_BATCH_ROWS = 8192
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@withholding_cells()
def read_columns(path: Path, only: Collection[str] | None = None) -> tuple[tuple[str, ...], list[Column]]:
    """Every column's name, and the columns that `only` names, or all. The content tells the format."""
    if _is_parquet(path):
        return _read_parquet(path, only)
    with _without_collection():
        table = read_table(path)
        wanted = _wanted(table.header, only)
        return table.header, [column for column in table.columns() if column.name in wanted]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Rows hold no cycles, and searching a million of them for some takes longer than reading them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _wanted(names: Sequence[str], only: Collection[str] | None) -> list[str]:
    keys = {name_key(name) for name in (names if only is None else only)}
    return [name for name in names if name_key(name) in keys]


def _is_parquet(path: Path) -> bool:
    try:
        # A pipe can be read only once, and the text reader words every failure to open a file.
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"
    except OSError:
        return False


def _read_parquet(path: Path, only: Collection[str] | None) -> tuple[tuple[str, ...], list[Column]]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            saved, rows = file.schema_arrow.names, file.metadata.num_rows
            names = distinct_names(saved)
            wanted = _wanted(names, only)
            if not rows:
                raise HeadwaterError(f"{path} has no rows. Check the export that writes it.")
            if rows * len(wanted) > MAX_CELLS:
                raise HeadwaterError(
                    f"{path} has {rows:,} rows in {len(wanted):,} columns, over the limit of "
                    f"{MAX_CELLS:,} cells. Export a random sample of the rows."
                )
            columns, size = [], 0
            for name in wanted:
                cells: list[object] = []
                for array in _arrays(file, saved, names.index(name)):
                    if (size := size + array.nbytes) > MAX_UNPACKED_BYTES:
                        raise HeadwaterError(
                            f"{path} is over the limit of {MAX_UNPACKED_BYTES // MIB:,} MiB, uncompressed. "
                            "Export a random sample of the rows, or leave out long texts."
                        )
                    cells += _cells(array)
                columns.append(Column(str(path), name, cells, range(1, rows + 1), "row"))
            return names, columns
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise HeadwaterError(
            f"{path} is a cut-off or damaged Parquet file. Export or copy it again."
        ) from None


def _arrays(file: Any, saved: Sequence[str], at: int) -> Iterator[Any]:
    import pyarrow

    for batch in file.iter_batches(_BATCH_ROWS, columns=[saved[at]]):
        # Columns that were saved under one name come back together.
        array = batch.column(saved[:at].count(saved[at]))
        yield array.dictionary_decode() if pyarrow.types.is_dictionary(array.type) else array


def _cells(array: Any) -> list[object]:
    import pyarrow

    if pyarrow.types.is_timestamp(array.type) and array.type.unit == "ns":
        # Python's times end at microseconds.
        array = array.cast(pyarrow.timestamp("us", array.type.tz), safe=False)
    if pyarrow.types.is_timestamp(array.type) and array.type.tz:
        # Arrow looks the zone up for each cell, which takes ten times as long.
        spans = array.cast(pyarrow.int64()).cast(pyarrow.duration(array.type.unit)).to_numpy().tolist()
        return [None if span is None else _EPOCH + span for span in spans]
    return [cell.strip() if isinstance(cell, str) else cell for cell in array.to_pylist()]
