"""The queries that look into a metric's slices. Only totals come back, and none of a group under ten rows."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from sqlglot import exp, parse_one

from analysis.measuring import NotMeasuredError
from analysis.measuring.slice_forecast import Numbers, PeriodTotal, Weights
from analysis.measuring.slice_rewriting import Dimension, Field, MetricSql
from analysis.measuring.slice_search import Group, Where
from analysis.measuring.warehouse import MetricQuery, ValueKind, Warehouse
from analysis.wording import plain_words

FEWEST_ROWS = 10
_MOST_GROUPS = 20_000
_DIMENSIONS_IN_TRIPLES = 6
_NULL = "-"  # Every other value is given with = before it, which leaves SQL's NULL to mean "any".


class Profile(NamedTuple):
    values: int
    most_in_a_period: int
    longest: int
    rows: int


class Periods:
    """Numbers the metric's periods in SQL, and lets the metric's own reader say which each number is."""

    def __init__(self, sql: MetricSql, metric: MetricQuery) -> None:
        names = [plain_words(column.name) for column in sql.outputs]
        named = (metric.time_column, metric.segment_column)
        time, segment = (
            names.index(words) if (words := plain_words(n or "")) in names and n else None for n in named
        )
        others = [place for place in range(len(names)) if place != segment]
        order = {ValueKind.TIME: 0, ValueKind.TEXT: 1}
        time = min(others, key=lambda place: order.get(sql.outputs[place].kind, 2)) if time is None else time
        places = {"hw_time": time} | ({} if segment is None else {"hw_segment": segment})
        self.keys = {name: sql.output(place) for name, place in places.items()}
        self.number = f"DENSE_RANK() OVER (ORDER BY {', '.join(self.keys)})"
        numeric = (ValueKind.EXACT, ValueKind.FLOAT)
        values = [place for place in others if place != time and sql.outputs[place].kind in numeric]
        if not values:
            raise NotMeasuredError("its query gives no column of numbers")

        # Each value is replaced by a code for its period and its column.
        items = {place: name for name, place in places.items()}
        items |= {place: f"{self.number} * {len(names)} + {place}" for place in values}
        query = exp.select(
            *(exp.alias_(items[at], sql.outputs[at].name, quoted=True) for at in sorted(items))
        )
        query = query.from_(sql.with_fields(self.keys, {}).subquery("hw_rows"))
        self.positions: dict[str, int] = {}
        numbers = {}
        for series in metric.read(sql.text(query)):
            for at, code in series.readings:
                numbers[series.name, at], self.positions[series.name] = divmod(round(code), len(names))
        self.numbers: Numbers = numbers


class SliceQueries:
    """Asks about one of the metric's columns, in the periods with the given numbers."""

    def __init__(
        self,
        warehouse: Warehouse,
        sql: MetricSql,
        periods: Periods,
        position: int,
        chosen: Sequence[int],
        zone: str,
    ) -> None:
        self._warehouse, self._sql, self._periods, self._chosen, self._zone = (
            warehouse,
            sql,
            periods,
            chosen,
            zone,
        )
        self.place, measure = sql.measure(position)
        self.is_ratio = measure.denominator is not None
        self.measured = {
            column.name.casefold()
            for part in filter(None, measure)
            for column in part.find_all(exp.Column)
            if not column.find_ancestor(exp.Predicate)
        }
        self._values = {
            "hw_count": sql.row_count(self.place),
            "hw_above": Field(self.place, measure.numerator),
        }
        if measure.denominator:
            self._values["hw_below"] = Field(self.place, measure.denominator)

    def profiles(self, dimensions: Sequence[Dimension]) -> list[Profile]:
        """Counts each column's values, without naming any."""
        items = [f"COUNT(DISTINCT d{n}), MAX(LENGTH(d{n})) - 1" for n in range(len(dimensions))]
        query = f"SELECT hw_period, SUM(hw_count), {', '.join(items)} FROM leaves"
        rows = self._run(
            f"{query} GROUP BY GROUPING SETS ((hw_period), ())", dimensions, len(self._chosen) + 1
        )
        whole = next([round(_number(cell)) for cell in row] for row in rows if row[0] is None)
        periods = [row for row in rows if row[0] is not None]
        return [
            Profile(
                whole[at],
                round(max((_number(row[at]) for row in periods), default=0)),
                whole[at + 1],
                whole[1],
            )
            for at in range(2, len(whole), 2)
        ]

    def totals(self, dimensions: Sequence[Dimension]) -> dict[int, PeriodTotal]:
        """Adds the slices up again, period by period."""
        below = "SUM(hw_below)" if self.is_ratio else "1"
        query = f"SELECT hw_period, SUM(hw_above), {below}, SUM(hw_count) FROM leaves GROUP BY hw_period"
        rows = self._run(query, dimensions, len(self._chosen))
        return {round(_number(row[0])): PeriodTotal(*map(_number, row[1:])) for row in rows}

    def groups(
        self, dimensions: Sequence[Dimension], weights: Sequence[Weights], without: Sequence[Where]
    ) -> list[Group]:
        """Totals the whole and each slice of up to three columns, less the rows of those in `without`."""
        names = [f"d{n}" for n in range(len(dimensions))]
        sets = [each for size in range(3) for each in combinations(names, size)]
        sets += combinations(names[:_DIMENSIONS_IN_TRIPLES], 3)
        weighted = [f"{_weighted(each)} AS w{n}" for n, each in enumerate(weights)]
        conditions = (" AND ".join(f"d{n} = {_literal(value)}" for n, value in where) for where in without)
        kept = " AND ".join(f"NOT ({condition})" for condition in conditions) or "TRUE"
        sums = ", ".join(f"SUM(w{n})" for n in range(len(weights)))
        query = f"""
            SELECT {", ".join(names)}, SUM(hw_count) AS hw_size, {sums}
            FROM (SELECT {", ".join([*names, *weighted])}, hw_count FROM leaves WHERE {kept}) AS hw_weighted
            GROUP BY GROUPING SETS ({", ".join(f"({', '.join(each)})" for each in sets)})
            HAVING SUM(hw_count) >= {FEWEST_ROWS} ORDER BY hw_size DESC LIMIT {_MOST_GROUPS}
        """
        groups = []
        for row in self._run(query, dimensions, _MOST_GROUPS):
            where = tuple((n, str(value)) for n, value in enumerate(row[: len(names)]) if value is not None)
            rows, actual, *forecasts = map(_number, row[len(names) :])
            groups.append(Group(where, rows, actual, tuple(forecasts)))
        return groups

    def _run(self, template: str, dimensions: Sequence[Dimension], most: int) -> Sequence[Sequence[object]]:
        """Runs a query over `leaves`, which has a row for each period and each combination of values."""
        keys = {f"hw_key{n}": dimension.field for n, dimension in enumerate(dimensions)}
        items = [f"{_as_text(f'hw_key{n}', each.kind)} AS d{n}" for n, each in enumerate(dimensions)]
        items += [f"{self._periods.number} AS hw_period", *self._values]
        split = self._sql.with_fields(self._periods.keys | keys, self._values)
        numbered = exp.select(*items).from_(split.subquery("hw_rows", copy=False), copy=False)
        leaves = exp.select("*").from_(numbered.subquery("hw_numbered", copy=False), copy=False)
        leaves.where(f"hw_period IN ({', '.join(map(str, self._chosen))})", copy=False)
        query = parse_one(template, into=exp.Select)
        next(query.find_all(exp.Table)).replace(leaves.subquery("hw_leaves", copy=False))
        return self._warehouse.rows(self._sql.text(query), most, self._zone)


def shown(value: str) -> str:
    """Returns a dimension's value as a person would write it."""
    return "NULL" if value == _NULL else " ".join(value[1:].split()) or "''"


def _as_text(column: str, kind: ValueKind) -> str:
    if kind is ValueKind.BOOLEAN:  # Redshift cannot cast one to text.
        return f"CASE WHEN {column} THEN '=true' WHEN NOT {column} THEN '=false' ELSE '{_NULL}' END"
    return f"COALESCE('=' || CAST({column} AS TEXT), '{_NULL}')"


def _weighted(weights: Weights) -> str:
    parts: Mapping[str, Mapping[int, float]] = {
        "hw_above": weights.numerator,
        "hw_below": weights.denominator,
    }
    cases = {
        column: " ".join(
            f"WHEN {period} THEN {weight:.12e}" for period, weight in by_period.items() if weight
        )
        for column, by_period in parts.items()
    }
    return (
        " + ".join(
            f"{column} * CASE hw_period {whens} ELSE 0 END" for column, whens in cases.items() if whens
        )
        or "0"
    )


def _literal(value: str) -> str:
    return exp.Literal.string(value).sql()


def _number(cell: object) -> float:
    number = float(str(cell or 0))
    if not math.isfinite(number):
        raise NotMeasuredError("some of its values are not finite")
    return number
