"""Reads a file or a query as a frame of a learner's inputs. Each distinct cell is parsed once."""

import math
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from analysis.errors import HeadwaterError
from analysis.frames import CategoricalColumn, Frame, NumericColumn, UnusableColumn, number_label
from connectors.privacy import withholding_cells
from connectors.tables.columns import TableColumn, garbage_collection_paused, is_gap, mostly, select_names
from connectors.tables.dates import is_time
from connectors.tables.numbers import is_number, number_test, parse_numbers
from connectors.tables.parquet import is_parquet, read_parquet
from connectors.tables.table import read_table
from connectors.tables.times import parse_times

if TYPE_CHECKING:
    from sqlalchemy import Engine

# With no more distinct numbers than this, a word among them is one more category.
_MAX_CODES = 20
_INFINITE = frozenset({"inf", "+inf", "-inf", "infinity", "-infinity"})


@withholding_cells()
def read_frame(path: Path, only: Collection[str] | None = None) -> Frame:
    """Reads a CSV or Parquet file. Columns that `only` leaves out keep their names and take no memory."""
    names, columns = read_columns(path, only)
    read = to_frame(columns).columns
    return Frame({name: read.get(name, UnusableColumn("was not read.")) for name in names})


@withholding_cells()
def query_frame(engine: "Engine", sql: str, *, timeout_seconds: float, max_rows: int) -> Frame:
    """Runs one read-only query and returns its result. No error quotes a cell."""
    from connectors.warehouse import query_columns

    advice = "Select a random sample of them."
    columns = query_columns(engine, sql, timeout_seconds=timeout_seconds, max_rows=max_rows, to_shrink=advice)
    return to_frame(columns)


@withholding_cells()
def read_columns(
    path: Path, only: Collection[str] | None = None
) -> tuple[tuple[str, ...], list[TableColumn]]:
    """Reads a CSV or Parquet file. Returns every column's name, and the columns that `only` names, or all."""
    if is_parquet(path):
        return read_parquet(path, only)
    with garbage_collection_paused():
        table = read_table(path)
        wanted = select_names(table.header, only)
        return table.header, [column for column in table.columns() if column.name in wanted]


def to_frame(columns: Sequence[TableColumn]) -> Frame:
    return Frame({column.name: read_values(column, columns) for column in columns})


def read_values(
    column: TableColumn, beside: Sequence[TableColumn]
) -> NumericColumn | CategoricalColumn | UnusableColumn:
    """Reads a column as numbers, times or categories. The columns `beside` it settle its decimal mark."""
    try:
        counts = Counter(column.cells)
    except TypeError:
        return UnusableColumn("holds lists or records. Give each of their values a column of its own.")
    filled = {cell: count for cell, count in counts.items() if not _is_missing(cell)}
    # Among a few values 2.7K and 4K are labels, and among many 12B and 14K are ids.
    is_amount = number_test(list(filled), math.inf) if len(filled) > _MAX_CODES else is_number
    numbers: list[object] = [cell for cell in filled if is_amount(cell)]
    # "None" is a gap among numbers and dates, and an answer among words.
    words = [cell for cell in filled if not is_amount(cell) and not is_gap(cell)]
    are_strays = len(numbers) > _MAX_CODES and 10 * sum(map(filled.__getitem__, words)) <= len(column.cells)
    if numbers and (not words or are_strays):
        try:
            parsed = parse_numbers(_holding(column, numbers), beside=beside)
        except HeadwaterError:
            return UnusableColumn(
                "mixes units or decimal marks, or leaves open whether 1,234 is a thousand. "
                "Save it as plain numbers, such as 1234.5."
            )
        return _numbers(column, dict(zip(numbers, parsed, strict=True)), had_words=bool(words))
    if words and not numbers:
        if all(isinstance(cell, timedelta) for cell in words):
            return _numbers(column, {c: c.total_seconds() for c in words if isinstance(c, timedelta)})
        if mostly(words, is_time):
            # Dates that cannot be put in order still tell rows apart, as categories.
            with suppress(HeadwaterError):
                seconds = [at.timestamp() if at else None for at in parse_times(_holding(column, words))]
                return replace(_numbers(column, dict(zip(words, seconds, strict=True))), are_times=True)
    return _categories(column, filled)


def _is_missing(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.lower() in _INFINITE or (is_gap(cell) and cell.lower() != "none")
    return is_gap(cell) or (isinstance(cell, float) and math.isinf(cell))


def _holding(column: TableColumn, cells: Sequence[object]) -> TableColumn:
    return replace(column, cells=cells, positions=range(len(cells)))


def _numbers(
    column: TableColumn, known: Mapping[object, float | None], had_words: bool = False
) -> NumericColumn:
    return NumericColumn(np.array(list(map(known.get, column.cells)), dtype=np.float64), had_words=had_words)


def _categories(column: TableColumn, counts: Mapping[object, int]) -> CategoricalColumn:
    """Codes the cells, merging spellings that differ only in case, width, spacing or a full stop."""
    spelled = {cell: _label(cell) for cell in counts}
    labels: dict[str, str] = {}
    for cell in sorted(counts, key=lambda cell: (-counts[cell], spelled[cell])):
        labels.setdefault(_key(spelled[cell]), spelled[cell])
    order = {key: code for code, key in enumerate(sorted(labels))}
    codes = {cell: order[_key(label)] for cell, label in spelled.items()}
    coded = np.array([codes.get(cell, -1) for cell in column.cells], dtype=np.int64)
    return CategoricalColumn(coded, tuple(labels[key] for key in order))


def _key(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def _label(cell: object) -> str:
    if isinstance(cell, float):
        return number_label(cell)
    text = " ".join(unicodedata.normalize("NFC", str(cell)).split())
    return text.lower() if text.lower() in ("true", "false") else text
