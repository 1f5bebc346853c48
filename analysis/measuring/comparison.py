"""Compares two versions of a table in one query, with no key, and brings back only totals.

The old and new rows are put together and grouped by all the columns that they share. A group that has more
rows on one side is what differs. Sums, null counts and hash sums come from the same pass.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

from sqlglot import exp, parse_one

from analysis.measuring import FEWEST_VALUES, TOLERANCE, ColumnEffect, NotMeasuredError, TableEffect, is_close
from analysis.measuring.verbatim import parse_verbatim
from analysis.measuring.warehouse import ResultColumn, ValueKind

_NUMBERS = (ValueKind.EXACT, ValueKind.FLOAT)
_HASHES = {
    "duckdb": "CAST(HASH({}) % 1000000007 AS BIGINT)",
    "postgres": "HASHTEXT(CAST({} AS TEXT))",
    "snowflake": "HASH({}) % 1000000007",
    "bigquery": "MOD(FARM_FINGERPRINT(TO_JSON_STRING({})), 1000000007)",
    "databricks": "XXHASH64({}) % 1000000007",
    "redshift": "FNV_HASH({}) % 1000000007",
    "trino": "FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8(CAST({} AS VARCHAR)))) % 1000000007",
}
# What a cast to text fails on, by dialect, with a pattern for the driver's name of the type.
_AS_TEXT = {
    "bigquery": ((".", "TO_JSON_STRING(x)"),),
    "redshift": (("^type 4000$", "JSON_SERIALIZE(x)"), ("^type 6551$", "TO_HEX(x)")),  # SUPER and VARBYTE.
    "snowflake": ((".", "TO_JSON(CAST(x AS VARIANT))"),),
    "trino": (("^(array|map|row|json)", "JSON_FORMAT(CAST(x AS JSON))"), ("^varbinary", "TO_HEX(x)")),
}
# Rounds to a relative precision. Its steps fall on no decimal number, as those of `round(x, 2)` would.
_ROUNDED = f"SIGN({{0}}) * ROUND(LN(1 + ABS({{0}})) * {round(1 / TOLERANCE)}) + 0"


@dataclass(frozen=True)
class _Pair:
    """A column that both versions have."""

    old: ResultColumn
    new: ResultColumn

    @property
    def is_number(self) -> bool:
        return self.old.kind in _NUMBERS and self.new.kind in _NUMBERS

    @property
    def is_float(self) -> bool:
        return self.is_number and ValueKind.FLOAT in (self.old.kind, self.new.kind)

    @property
    def scales(self) -> set[int]:
        """The digits after the point, of those of the two that are decimals."""
        found = (re.search(r"\(\d+, *(\d+)\)$", column.type) for column in (self.old, self.new))
        return {int(each[1]) for each in found if each}


class Comparison:
    """`only` narrows it to some columns, and `left_out` are not compared. Both are in lower case."""

    def __init__(
        self,
        old: Sequence[ResultColumn],
        new: Sequence[ResultColumn],
        dialect: str,
        only: Collection[str] = (),
        left_out: Collection[str] = (),
    ) -> None:
        if any(len({column.name.casefold() for column in side}) < len(side) for side in (old, new)):
            raise NotMeasuredError("two of its columns have the same name, or differ only in case")
        self._dialect, self._left_out = dialect, left_out
        self._old, self._new = (
            {c.name.casefold(): c for c in side if not only or c.name.casefold() in only}
            for side in (old, new)
        )
        self._shared = [
            _Pair(self._old[key], column) for key, column in self._new.items() if key in self._old
        ]
        self._pairs = [pair for pair in self._shared if pair.new.name.casefold() not in left_out]

    def query(self, old: exp.Query, new: exp.Query) -> exp.Query:
        """Takes a `SELECT *` of each version."""
        pairs = list(enumerate(self._pairs))
        keys = [_ROUNDED.format(f"c{n}") if pair.is_float else f"c{n}" for n, pair in pairs]
        grouped = [f"{key} AS k{n}" for n, key in enumerate(keys)]
        for side, flag in (("old", 1), ("new", 0)):
            grouped.append(f"COUNT(CASE WHEN is_old = {flag} THEN 1 END) AS {side}_rows")
            floats = (n for n, pair in pairs if pair.is_float)
            grouped += [f"SUM(CASE WHEN is_old = {flag} THEN c{n} END) AS {side}_{n}" for n in floats]
        totals = [
            "SUM(old_rows)",
            "SUM(new_rows)",
            "SUM(GREATEST(old_rows - new_rows, 0))",
            "SUM(GREATEST(new_rows - old_rows, 0))",
            *(total for n, pair in pairs for total in self._totals(n, pair)),
        ]
        group_by = f"GROUP BY {', '.join(str(n + 1) for n, _ in pairs)}" if pairs else ""
        sql = (
            f"SELECT {', '.join(totals)} FROM (SELECT {', '.join(grouped)} FROM sides {group_by}) AS grouped"
        )
        query = cast(exp.Select, parse_one(sql, self._dialect))
        sides = exp.union(self._side(old, is_old=True), self._side(new, is_old=False), distinct=False)
        next(query.find_all(exp.Table)).replace(sides.subquery("sides", copy=False))
        return query

    def effect(self, row: Sequence[Any], is_sensitive: Callable[[str], bool]) -> TableEffect:
        """Reads the query's one row."""
        totals = (float(value or 0) for value in row)
        before, after, only_before, only_after = (round(next(totals)) for _ in range(4))
        columns = []
        for pair in self._pairs:
            nulls_before, nulls_after, differs = (round(next(totals)) for _ in range(3))
            differs = differs or nulls_before != nulls_after  # Most engines hash NULL to NULL.
            sums, has_moved = None, False
            if pair.is_number:
                was, now, scale = (next(totals) for _ in range(3))
                is_finite = math.isfinite(was + now + scale)
                has_moved = is_finite and not is_close(was, now, scale)
                counts = (before - nulls_before, after - nulls_after)
                if is_finite and not (
                    is_sensitive(pair.new.name) or any(0 < n < FEWEST_VALUES for n in counts)
                ):
                    sums = _tidied(was), _tidied(now if has_moved else was)
            columns.append(
                ColumnEffect(
                    pair.new.name, nulls_before, nulls_after, bool(differs) or has_moved, sums, has_moved
                )
            )
        return TableEffect(
            *(before, after, only_before, only_after, tuple(columns)),
            added=tuple(column.name for key, column in self._new.items() if key not in self._old),
            dropped=tuple(column.name for key, column in self._old.items() if key not in self._new),
            retyped=tuple(pair.new.name for pair in self._shared if pair.old.type != pair.new.type),
            left_out=tuple(pair.new.name for pair in self._shared if pair not in self._pairs),
            is_reordered=[key for key in self._old if key in self._new]
            != [k for k in self._new if k in self._old],
        )

    def _totals(self, n: int, pair: _Pair) -> Iterator[str]:
        yield from (f"SUM(CASE WHEN k{n} IS NULL THEN {side}_rows ELSE 0 END)" for side in ("old", "new"))
        hashed = _HASHES[self._dialect].format(f"k{n}")
        yield f"SIGN(SUM(CASE WHEN old_rows <> new_rows THEN (new_rows - old_rows) * ({hashed}) ELSE 0 END))"
        if pair.is_number:
            exact = f"CAST(k{n} AS {exp.DataType.build('double').sql(self._dialect)})"
            old, new = (
                f"{side}_{n}" if pair.is_float else f"{exact} * {side}_rows" for side in ("old", "new")
            )
            yield from (f"SUM({old})", f"SUM({new})", f"SUM(ABS({old}))")

    def _side(self, rows: exp.Query, is_old: bool) -> exp.Query:
        items = [exp.alias_(exp.Literal.number(int(is_old)), "is_old")]
        for n, pair in enumerate(self._pairs):
            items.append(exp.alias_(self._comparable(pair, pair.old if is_old else pair.new), f"c{n}"))
        side = rows.copy()
        side.set("expressions", items)
        return side

    def _comparable(self, pair: _Pair, column: ResultColumn) -> exp.Expr:
        """Returns the column in a type that can be grouped, and that the other version's has too."""
        value = exp.column(column.name, quoted=True)
        if pair.is_float:
            return exp.cast(value, "double")
        if pair.is_number:
            # Where decimals end at 38 digits, a union of two wide ones rounds to the coarser.
            is_rounded = len(pair.scales) > 1 and self._dialect != "postgres"
            return exp.cast(value, f"decimal(38, {max(pair.scales)})") if is_rounded else value
        is_alike = pair.old.type == pair.new.type and column.kind is not ValueKind.OTHER
        return value if is_alike else as_text(column, self._dialect)


def as_text(column: ResultColumn, dialect: str) -> exp.Expr:
    """Returns a column of any type as text."""
    value = exp.column(column.name, quoted=True)
    if column.kind is ValueKind.BOOLEAN:  # Redshift has no such cast.
        return exp.case().when(value, "'true'").when(exp.not_(value), "'false'")
    for pattern, template in _AS_TEXT.get(dialect, ()) if column.kind is ValueKind.OTHER else ():
        if re.search(pattern, column.type, re.IGNORECASE):
            [call] = parse_verbatim(template, dialect)
            next(call.find_all(exp.Column)).replace(value)
            return call
    return exp.cast(value, "text")


def _tidied(total: float) -> float:
    """Drops the last digits of a sum with a fraction, which are the noise of adding floats."""
    return total if total.is_integer() else float(f"{total:.13g}")
