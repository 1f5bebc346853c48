"""Compares two versions of a seed. What comes out is names of columns and counts of rows, never a cell."""

import csv
import io
from collections import Counter
from typing import NamedTuple

from analysis.findings.plans import fingerprint

_LFS_POINTER = "version https://git-lfs"


class Seed(NamedTuple):
    columns: dict[str, list[str]]  # The cells of each, by its name.

    @property
    def digest(self) -> str:
        """It is the same whatever the order of rows and columns, and the case of the header."""
        names = sorted(self.columns, key=str.casefold)
        return fingerprint([[name.casefold() for name in names], sorted(self.rows(names))])

    def rows(self, names: list[str]) -> list[tuple[str, ...]]:
        return list(zip(*(self.columns[name] for name in names), strict=True))


class RowCounts(NamedTuple):
    added: int = 0
    removed: int = 0
    changed: int = 0
    columns: tuple[str, ...] = ()  # Those in which the changed rows differ.


class SeedDifference(NamedTuple):
    removed: list[str]
    added: list[str]
    renamed: dict[str, str]
    rows: RowCounts


def read_seed(text: str | None) -> Seed | None:
    """Returns None unless the text is a table with a name for each column."""
    if not text or text.startswith(_LFS_POINTER):
        return None
    first_line = text.lstrip().partition("\n")[0]
    delimiter = max(",;\t|", key=first_line.count)
    try:
        header, *rows = filter(None, csv.reader(io.StringIO(text, newline=None), delimiter=delimiter))
    except (csv.Error, ValueError):
        return None
    names = [name.strip() for name in header]
    if len({name.casefold() for name in names}) < len(names) or any(any(row[len(names) :]) for row in rows):
        return None
    return Seed({name: [row[n] if n < len(row) else "" for row in rows] for n, name in enumerate(names)})


def compare_seeds(old: Seed, new: Seed) -> SeedDifference | None:
    """Returns None if they share no column, since the first row of one may then be cells."""
    spelt = {name.casefold(): name for name in new.columns}
    kept = {name: spelt[name.casefold()] for name in old.columns if name.casefold() in spelt}
    if not any(name[:1].isalpha() or name.startswith("_") for name in kept):
        return None
    removed = [name for name in old.columns if name not in kept]
    added = [name for name in new.columns if name not in kept.values()]
    renamed: dict[str, str] = {}
    for name in list(removed) if added else ():
        cells = Counter(old.rows([*kept, name]))
        if same := next(
            (other for other in added if Counter(new.rows([*kept.values(), other])) == cells), ""
        ):
            renamed[name] = same
            removed.remove(name)
            added.remove(same)
    kept |= renamed
    names = list(kept.values())
    return SeedDifference(removed, added, renamed, _row_counts(old.rows(list(kept)), new.rows(names), names))


def _row_counts(old: list[tuple[str, ...]], new: list[tuple[str, ...]], names: list[str]) -> RowCounts:
    """Counts a row as changed if the first column is a key of both versions, and the row keeps its key."""
    was, now = ({row[0]: row for row in rows} for rows in (old, new))
    if (len(was), len(now)) != (len(old), len(new)):
        return RowCounts((Counter(new) - Counter(old)).total(), (Counter(old) - Counter(new)).total())
    pairs = [(row, now[first]) for first, row in was.items() if now.get(first, row) != row]
    columns = tuple(name for n, name in enumerate(names) if any(a[n] != b[n] for a, b in pairs))
    return RowCounts(len(now.keys() - was.keys()), len(was.keys() - now.keys()), len(pairs), columns)
