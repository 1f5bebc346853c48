"""A named column of cells, from a file or a query, that can say where each cell came from."""

import gc
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from analysis.errors import HeadwaterError
from analysis.frames import name_key

_GAPS = frozenset(
    {"", "-", "--", "–", "—", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "\\n"}
    | {"null", "(null)", "[null]", "none", "nil"}
)
_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class TableColumn:
    """One column of a table. Its cells are text from a file, or whatever a database driver returns."""

    source: str
    name: str
    cells: Sequence[object]
    positions: Sequence[int]
    position_word: Literal["line", "row"] = "line"
    # Comma-separated files and databases write 1.234 for a decimal unless something shows otherwise.
    point_is_decimal: bool = True
    # Set if the name may itself be a cell, as in a file without a header. Messages then give this number.
    number: int | None = None
    # Results worked out from the cells, since every other column of a wide table asks for them.
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def types(self) -> set[type]:
        """Returns the types of the cells, which tell whether the column can be converted as a whole."""
        return set(map(type, self.cells))

    @property
    def label(self) -> str:
        """Names the column for a message: its name in quotes, or its number."""
        name = self.name if len(self.name) <= 60 else f"{self.name[:60]}…"
        return str(self.number) if self.number else repr(name)

    def error(self, index: int, problem: str) -> HeadwaterError:
        """Builds an error that locates the cell without quoting it; `problem` continues the sentence."""
        cell = "an empty cell" if self.cells[index] in (None, "") else "the cell"
        return HeadwaterError(f"{self.location(index)}: {cell} {problem}")

    def location(self, index: int) -> str:
        return f"{self.source}, {self.place(index)}, column {self.label}"

    def place(self, index: int) -> str:
        return f"{self.position_word} {self.positions[index]}"

    def take(self, indexes: Sequence[int]) -> "TableColumn":
        if indexes == range(len(self.cells)):
            return self
        cells = [self.cells[index] for index in indexes]
        return replace(self, cells=cells, positions=[self.positions[index] for index in indexes])


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Pauses the search for cycles. Rows hold none, and searching them takes longer than reading them."""
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def is_gap(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in _GAPS
    if isinstance(cell, Decimal):
        return cell.is_nan()
    return cell is None or (isinstance(cell, float) and cell != cell)


def mostly(cells: Sequence[object], holds: Callable[[object], bool]) -> bool:
    """Whether at least half of the filled cells pass, judged on a sample spread over the column."""
    filled = sample(cells)
    return bool(filled) and 2 * sum(map(holds, filled)) >= len(filled)


def sample(cells: Sequence[object]) -> list[object]:
    """Returns some of the filled cells, spread over the column."""
    spread = cells[:: len(cells) // _SAMPLE_SIZE + 1]
    filled = [cell for cell in spread if not is_gap(cell)]
    if 2 * len(filled) < len(spread):
        filled = [cell for cell in cells if not is_gap(cell)]
    return filled[:: len(filled) // (_SAMPLE_SIZE + 1) + 1]


def setting(name: str) -> str:
    """Spells an option for a message, as both a setting and a flag."""
    return f"`{name}` (--{name.replace('_', '-')})"


def list_names(columns: Sequence[TableColumn]) -> str:
    """Lists the columns for a message, as a setting can name them."""
    names = ", ".join(f"'column {each.number}'" if each.number else each.label for each in columns[:20])
    return f"{names} and {len(columns) - 20} more" if len(columns) > 20 else names


def with_header_confirmed(columns: Sequence[TableColumn]) -> list[TableColumn]:
    """Lets messages name the columns, once their first line is known to be a header."""
    return [replace(column, number=None) for column in columns]


def find_column(columns: Sequence[TableColumn], name: str, option: str) -> TableColumn:
    """Finds the column that `name` means. `option` is the setting that gave the name, for the message."""
    found = [column for column in columns if column.name == name]
    found = found or [column for column in columns if name_key(column.name) == name_key(name)]
    found = found or [column for column in columns if name_key(name) == f"column_{column.number}"]
    if len(found) != 1:
        count = "more than one column" if found else "no column"
        raise HeadwaterError(
            f"{columns[0].source} has {count} named {name!r}. "
            f"Set {setting(option)} to one of: {list_names(columns)}."
        )
    return found[0]


def distinct_names(names: Sequence[str]) -> tuple[str, ...]:
    """Makes column names distinct: a blank one becomes "column 3", a second "total" "total (2)"."""
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        stem = candidate = " ".join(name.split()) or f"column {number}"
        copy = 1
        while candidate in distinct:
            copy += 1
            candidate = f"{stem} ({copy})"
        distinct[candidate] = None
    return tuple(distinct)


def select_names(names: Sequence[str], only: Collection[str] | None) -> list[str]:
    """Returns the names that `only` asks for, in any spelling, or all of them."""
    keys = {name_key(name) for name in (names if only is None else only)}
    return [name for name in names if name_key(name) in keys]
