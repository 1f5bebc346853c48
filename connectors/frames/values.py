"""From raw columns to a learner's inputs. Each distinct cell is read once."""

import math
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import numpy as np

from analysis.errors import HeadwaterError
from analysis.frames import Categories, Frame, Numbers, Unusable, number_label
from connectors.tabular import Column, parse_numbers, parse_times
from connectors.tabular.columns import is_gap, mostly
from connectors.tabular.dates import is_time
from connectors.tabular.numbers import is_number

# With no more distinct numbers than this, a word among them is one more category.
_MOST_CODES = 20
_INFINITE = frozenset({"inf", "+inf", "-inf", "infinity", "-infinity"})


def to_frame(columns: Sequence[Column]) -> Frame:
    return Frame({column.name: read_values(column, columns) for column in columns})


def read_values(column: Column, beside: Sequence[Column]) -> Numbers | Categories | Unusable:
    try:
        counts = Counter(column.cells)
    except TypeError:
        return Unusable("holds lists or records. Give each of their values a column of its own.")
    filled = {cell: count for cell, count in counts.items() if not _is_missing(cell)}
    numbers: list[object] = [cell for cell in filled if is_number(cell)]
    # "None" is a gap among numbers and dates, and an answer among words.
    words = [cell for cell in filled if not is_number(cell) and not is_gap(cell)]
    are_strays = len(numbers) > _MOST_CODES and 10 * sum(map(filled.__getitem__, words)) <= len(column.cells)
    if numbers and (not words or are_strays):
        try:
            parsed = parse_numbers(_holding(column, numbers), beside=beside)
        except HeadwaterError:
            return Unusable(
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


def _holding(column: Column, cells: Sequence[object]) -> Column:
    return replace(column, cells=cells, positions=range(len(cells)))


def _numbers(column: Column, known: Mapping[object, float | None], had_words: bool = False) -> Numbers:
    return Numbers(np.array(list(map(known.get, column.cells)), dtype=np.float64), had_words=had_words)


def _categories(column: Column, counts: Mapping[object, int]) -> Categories:
    """Spellings that differ in case, width, spacing or a full stop are merged under the commonest."""
    spelled = {cell: _label(cell) for cell in counts}
    labels: dict[str, str] = {}
    for cell in sorted(counts, key=lambda cell: (-counts[cell], spelled[cell])):
        labels.setdefault(_key(spelled[cell]), spelled[cell])
    order = {key: code for code, key in enumerate(sorted(labels))}
    codes = {cell: order[_key(label)] for cell, label in spelled.items()}
    return Categories(
        np.array([codes.get(cell, -1) for cell in column.cells], dtype=np.int64),
        tuple(labels[key] for key in order),
    )


def _key(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def _label(cell: object) -> str:
    if isinstance(cell, float):
        return number_label(cell)
    text = " ".join(unicodedata.normalize("NFC", str(cell)).split())
    return text.lower() if text.lower() in ("true", "false") else text
