"""Parses raw cells as ids and as feature values. Each distinct cell is read once."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from analysis.errors import HeadwaterError
from analysis.frames import CategoricalColumn, NumericColumn, UnusableColumn
from analysis.leakage.rebuild.inputs import Int64Array, Values
from connectors.tables.columns import TableColumn, is_gap
from connectors.tables.frames import read_values
from connectors.tables.numbers import is_number

_WHOLE = re.compile(r"(-?\d+)\.0+")
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d+")
# Fewer than for values, because NA can be a country and Nil a name.
_NO_ID = frozenset({"", "nan", "null", "\\n", "#n/a", "<na>"})
_TRUTHS: dict[object, float] = {"true": 1.0, "false": 0.0}
# With fewer words than this for each number, the words are faults and not categories.
_STRAY_SHARE = 0.05


def distinct(column: TableColumn) -> tuple[TableColumn, Int64Array]:
    """Returns each different cell where it first stands, and each row's index into those."""
    first: dict[object, int] = {}
    rows = range(len(column.cells))
    try:
        firsts = np.fromiter(map(first.setdefault, column.cells, rows), np.int64, len(rows))
    except TypeError:
        raise HeadwaterError(
            f"{column.source}, column {column.name!r} holds lists or records. "
            "Give each of their values a column of its own."
        ) from None
    return column.take(list(first.values())), (np.cumsum(firsts == np.arange(len(rows))) - 1)[firsts]


def spelling(cell: object) -> str:
    """Spells 7, 7.0 and "7.0" alike. Leading zeros stay, since they can tell two ids apart."""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    text = "" if cell is None else f"{cell:f}" if isinstance(cell, Decimal) else str(cell)
    return whole[1] if text.endswith("0") and (whole := _WHOLE.fullmatch(text)) else text


def read_ids(column: TableColumn) -> tuple[list[str], Int64Array]:
    """Returns the ids, and each row's index into them. Two spellings of one id give it twice."""
    kinds, codes = distinct(column)
    ids = list(map(spelling, kinds.cells))
    for index, (cell, text) in enumerate(zip(kinds.cells, ids, strict=True)):
        if text.lower() in _NO_ID:
            raise HeadwaterError(f"{kinds.location(index)} is empty. Fill it in, or remove the row.")
        if abs(cell) >= 2**53 if isinstance(cell, float) else _ROUNDED.fullmatch(text):
            raise HeadwaterError(f"{kinds.location(index)}: the id has lost digits. Export the ids as text.")
    return ids, codes


def read_feature(column: TableColumn, beside: Sequence[TableColumn], categorical: bool) -> Values:
    """Reads a column as numbers, times or categories. No error quotes a cell."""
    if categorical:
        return read_categories(column)
    kinds, codes = distinct(column)
    if (plain := _plain_numbers(kinds)) is not None:
        return NumericColumn(plain.values[codes])
    values = read_values(kinds, beside)
    if isinstance(values, UnusableColumn):
        raise HeadwaterError(f"{column.source}, column {column.name!r} {values.problem}")
    if isinstance(values, NumericColumn) and not values.had_words:
        return replace(values, values=values.values[codes])
    is_word = np.array([not is_number(cell) and not is_gap(cell) for cell in kinds.cells])
    numbers = np.array(list(map(is_number, kinds.cells)))[codes].sum()
    if 0 < is_word[codes].sum() < _STRAY_SHARE * numbers:
        raise HeadwaterError(
            f"{kinds.location(int(is_word.argmax()))} is not a number, unlike most of the column. "
            "Correct it, leave it empty, or list the feature in `categorical`."
        )
    return read_categories(column)


def read_categories(column: TableColumn) -> CategoricalColumn:
    kinds, codes = distinct(column)
    spelled = [None if is_gap(cell) else " ".join(spelling(cell).casefold().split()) for cell in kinds.cells]
    labels = sorted({label for label in spelled if label is not None})
    order: dict[str | None, int] = {label: code for code, label in enumerate(labels)}
    coded = np.array([order.get(label, -1) for label in spelled], np.int64)
    return CategoricalColumn(coded[codes], tuple(labels))


def _plain_numbers(column: TableColumn) -> NumericColumn | None:
    """Reads a column of plain numbers and booleans, the commonest kind, or returns None for any other."""
    numbers = []
    for cell in column.cells:
        if isinstance(cell, str) and ("_" in cell or ("." in cell and not column.point_is_decimal)):
            return None
        try:
            numbers.append(float(cell))  # type: ignore[arg-type]
        except (TypeError, ValueError):
            number = math.nan if is_gap(cell) else _TRUTHS.get(str(cell).lower())
            if number is None:
                return None
            numbers.append(number)
    values = np.array(numbers)
    return NumericColumn(np.where(np.isinf(values), np.nan, values))
