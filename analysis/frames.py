"""Named columns in memory, as a learner takes them. They hold people's rows: never store or post one."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from analysis.errors import HeadwaterError


@dataclass(frozen=True, eq=False)
class NumericColumn:
    values: NDArray[np.float64] = field(repr=False)  # NaN where missing.
    are_times: bool = False  # Seconds since 1970.
    had_words: bool = False  # Some cells were no number, and count as missing.


@dataclass(frozen=True, eq=False)
class CategoricalColumn:
    codes: NDArray[np.int64] = field(repr=False)  # Indexes into `labels`, or -1 where missing.
    labels: tuple[str, ...] = field(repr=False)  # Sorted, so that a code does not depend on the rows' order.


@dataclass(frozen=True)
class UnusableColumn:
    """A column that is an error only to whoever needs it."""

    problem: str  # Continues "The column 'x' ...", and quotes no cell.


@dataclass(frozen=True, eq=False)
class Frame:
    columns: Mapping[str, NumericColumn | CategoricalColumn | UnusableColumn]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def find(self, name: str) -> str | None:
        """Return the column's name as the data spells it, or None if there is no such column."""
        if name in self.columns:
            return name
        found = [column for column in self.columns if name_key(column) == name_key(name)]
        if len(found) > 1:
            raise HeadwaterError(f"More than one column is named like {name!r}. Give the exact name.")
        return found[0] if found else None

    def require(self, name: str) -> str:
        if found := self.find(name):
            return found
        advice = suggestion(name, self.names) or "Check the name."
        raise HeadwaterError(f"The data has no column named {name!r}. {advice}")

    def column(self, name: str) -> NumericColumn | CategoricalColumn:
        column = self.columns[self.require(name)]
        if isinstance(column, UnusableColumn):
            raise HeadwaterError(f"The column {name!r} {column.problem}")
        return column


def suggestion(name: str, names: Iterable[str]) -> str:
    """Suggest the nearest name. Listing all would expose a person's row if the file has no header."""
    keys = {name_key(column): column for column in names}
    close = get_close_matches(name_key(name), keys, 1, 0.75)
    return f"Did you mean {keys[close[0]]!r}?" if close else ""


def name_key(name: str) -> str:
    """Return a column name without the differences people do not see: case, accents' encoding, spacing."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def number_label(number: float) -> str:
    """Format a number so that 1, 1.0 and 1.00 get the same label."""
    return str(int(number)) if number.is_integer() and abs(number) < 1e15 else f"{number:.7g}"
