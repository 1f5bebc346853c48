"""Reads the columns of a Parquet file. Ids, times and text stay as they were saved."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from analysis.errors import HeadwaterError
from connectors.files.bounded import MIB
from connectors.tables.columns import TableColumn, distinct_names, select_names
from connectors.tables.times import EPOCH

MAX_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 1024 * MIB  # Parquet saves a repeated text once, so its size says little.

_BATCH_ROWS = 8192


def is_parquet(path: Path) -> bool:
    # A pipe can be read only once, and the text reader words every failure to open a file.
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) == b"PAR1"
    return False


def read_parquet(path: Path, only: Collection[str] | None) -> tuple[tuple[str, ...], list[TableColumn]]:
    """Returns every column's name, and the columns that `only` names, or all."""
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            saved, rows = file.schema_arrow.names, file.metadata.num_rows
            names = distinct_names(saved)
            wanted = select_names(names, only)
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
                columns.append(TableColumn(str(path), name, cells, range(1, rows + 1), "row"))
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
        return [None if span is None else EPOCH + span for span in spans]
    return [cell.strip() if isinstance(cell, str) else cell for cell in array.to_pylist()]
