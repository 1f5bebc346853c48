"""Says which slices hold a metric's move, as in "country = DE and platform = ios", or that none does."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from analysis.measuring import Cell, MetricMove, NotMeasuredError, Slice, Slicing, WarehouseError
from analysis.measuring.sensitive import Sensitive
from analysis.measuring.slice_forecast import TOO_LITTLE_HISTORY, Forecast, Numbers, PeriodTotal
from analysis.measuring.slice_queries import FEWEST_ROWS, Periods, Profile, SliceQueries, shown
from analysis.measuring.slice_rewriting import Dimension, MetricSql
from analysis.measuring.slice_search import search
from analysis.measuring.tables import Tables
from analysis.measuring.warehouse import MetricQuery, ValueKind, Warehouse
from analysis.wording import plain_words

_MOST_CELLS, _MOST_CANDIDATES, _MOST_DIMENSIONS = 240, 40, 12
_MOST_TEXTS, _MOST_NUMBERS, _LONGEST_TEXT = 250, 12, 60
_CONTROL_TOLERANCE = 0.05  # Of the move. It leaves room for rounding and for a few late rows.
_HISTORY_TOLERANCE = 0.25
_KINDS = (ValueKind.TEXT, ValueKind.BOOLEAN, ValueKind.EXACT)
_NO_DIMENSION = re.compile(
    r"^dbt |\b(id|ids|key|sk|uuid|guid|hash|token|at|date|time|timestamp|ts|dt|day|weekday|dow|hour|week"
    r"|month|quarter|year|comments?|notes?|description|message|text|body|user|customer|owner|author|by)$"
)
_MEASURE = re.compile(
    r"\b(amount|total|sum|count|num|number|n|qty|quantity|price|cost|revenue|value|cents|tax|fee|discount|items"
    r"|units|orders|score|duration|seconds|minutes|days|weight)\b"
)


def find_slices(
    warehouse: Warehouse, tables: Tables, sensitive: Sensitive, metric: MetricQuery, move: MetricMove
) -> Slicing:
    """Looks in the warehouse for up to three slices. Only a WarehouseError is raised; the rest are reasons.

    Where several of a metric's columns moved, it is the column of the first cell that is sliced.
    """
    try:
        return _slice(warehouse, tables, sensitive, metric, move)
    except WarehouseError:
        raise
    except NotMeasuredError as error:
        return Slicing(reason=str(error))


def _slice(
    warehouse: Warehouse, tables: Tables, sensitive: Sensitive, metric: MetricQuery, move: MetricMove
) -> Slicing:
    if not metric.sql:
        raise NotMeasuredError("the metric is not defined by SQL")
    if all(cell.actual == cell.expected for cell in move.cells):
        raise NotMeasuredError("the metric did not move")
    if not move.earlier:
        raise NotMeasuredError(TOO_LITTLE_HISTORY)
    sql = MetricSql(warehouse, tables, metric)
    periods = Periods(sql, metric)
    if any(cell.series not in periods.positions for cell in move.cells):
        raise NotMeasuredError("its query no longer gives the series that moved")
    position = periods.positions[move.cells[0].series]
    cells = sorted((c for c in move.cells if periods.positions[c.series] == position), key=lambda c: c.at)
    cells = cells[:_MOST_CELLS]
    began = {cell.series: cell.at for cell in reversed(cells)}
    timing = metric.timing
    forecast = Forecast(cells, periods.numbers, began, timing.source_timezone or timing.timezone)
    if not forecast.periods:
        raise NotMeasuredError(TOO_LITTLE_HISTORY)
    queries = SliceQueries(warehouse, sql, periods, position, forecast.periods, timing.timezone)

    dimensions = _dimensions(sql, queries, sensitive, metric)
    if len(began) > 1 and (segment := periods.keys.get("hw_segment")):
        name = metric.segment_column or ""
        if not any(sensitive.holds(*origin) for origin in sql.origins(name)):
            dimensions = [Dimension(name, segment, ValueKind.TEXT), *dimensions[: _MOST_DIMENSIONS - 1]]
    if not dimensions:
        raise NotMeasuredError(
            "none of its `dimensions` is a column that varies and may be shown"
            if metric.dimensions
            else "its query offers no column with a few values that may be shown"
        )
    totals = queries.totals(dimensions)
    _control(cells, [cell for cell in move.earlier if cell.series in began], periods.numbers, totals)
    weights, thinning = forecast.weights(totals, queries.is_ratio)
    found = search(partial(queries.groups, dimensions, weights), thinning)
    if queries.is_ratio and not found:  # Rows that leave one slice raise the weight of all the others alike.
        raise NotMeasuredError("no slice stands out, and an average can also move by its mix of rows")
    names = tuple(dimension.name for dimension in dimensions)
    slices = (Slice(tuple((names[n], shown(value)) for n, value in where), share) for where, share in found)
    return Slicing(tuple(slices), names)


def _dimensions(
    sql: MetricSql, queries: SliceQueries, sensitive: Sensitive, metric: MetricQuery
) -> list[Dimension]:
    """Returns the declared columns, or else those with few values. None of them is sensitive."""
    offered, declared = sql.dimensions(queries.place), metric.dimensions
    is_chosen = bool(declared) and not metric.screens_dimensions
    if declared:
        matches = (_named(name.casefold(), offered) for name in dict.fromkeys(declared))
        wanted = [each for each in matches if each and each.kind is not ValueKind.OTHER]
        wanted = [each for each in wanted if is_chosen or _may_be_dimension(each, queries.measured)]
    else:
        # A table that the query reads twice offers each column once.
        firsts = {each.origins: each for each in reversed(offered)}
        fit = (each for each in offered if _may_be_dimension(each, queries.measured))
        wanted = [each for each in fit if firsts[each.origins] is each]
        wanted.sort(key=lambda each: _KINDS.index(each.kind))
    allowed = [each for each in wanted if not any(sensitive.holds(*origin) for origin in each.origins)]
    allowed = allowed[:_MOST_CANDIDATES]
    chosen: dict[str, Dimension] = {}
    for each, profile in zip(allowed, queries.profiles(allowed) if allowed else (), strict=True):
        # A column with one value in each period, such as a batch's name, only tells the time.
        if profile.most_in_a_period > 1 and (is_chosen or _has_few_values(each, profile)):
            name = f"{each.table}.{each.name}" if each.name in chosen else each.name
            chosen.setdefault(name, replace(each, name=name))
    return list(chosen.values())[:_MOST_DIMENSIONS]


def _named(name: str, offered: Sequence[Dimension]) -> Dimension | None:
    return next((d for d in offered if name in (d.name.casefold(), f"{d.table}.{d.name}".casefold())), None)


def _may_be_dimension(column: Dimension, measured: set[str]) -> bool:
    words = plain_words(column.name)
    is_measure = column.kind is ValueKind.EXACT and (
        column.name.casefold() in measured or _MEASURE.search(words)
    )
    is_unfit = column.name.startswith("_") or _NO_DIMENSION.search(words) or is_measure
    return bool(column.table) and column.kind in _KINDS and not is_unfit


def _has_few_values(column: Dimension, profile: Profile) -> bool:
    most = _MOST_NUMBERS if column.kind is ValueKind.EXACT else _MOST_TEXTS
    return profile.values <= min(most, profile.rows / FEWEST_ROWS) and profile.longest <= _LONGEST_TEXT


def _control(
    cells: Sequence[Cell], earlier: Sequence[Cell], numbers: Numbers, totals: Mapping[int, PeriodTotal]
) -> None:
    """Raises NotMeasuredError unless the slices add up to the metric as it was stored."""

    def error(cell: Cell) -> float:
        total = totals.get(numbers.get((cell.series, cell.at), 0))
        return abs((total.value if total else 0) - cell.actual)

    move = abs(sum(cell.actual - cell.expected for cell in cells))
    if move < sum(abs(cell.actual - cell.expected) for cell in cells) / 2:
        raise NotMeasuredError("it moved up in some periods and down in others")
    if sum(map(error, cells)) > _CONTROL_TOLERANCE * move:
        raise NotMeasuredError(
            "its slices do not add up to the stored metric, as happens with a distinct count or changed data"
        )
    # If the history has moved too, it would forecast the move itself, which would then seem even.
    known = [cell for cell in earlier if numbers.get((cell.series, cell.at)) in totals]
    if sum(map(error, known)) / max(len(known), 1) > _HISTORY_TOLERANCE * move / len(cells):
        raise NotMeasuredError("the periods before the move have changed since they were stored")
