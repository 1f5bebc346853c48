"""What a rebuild did, worked out in Python from the tables' rows, and where a measurement differs from it."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from math import fsum, isclose

from bench.measuring_projects import INPUTS, METRICS, SOURCES

_RECENT = 28


@dataclass(frozen=True)
class Snapshot:
    tables: dict  # By model, then by column: its values.
    metrics: dict  # By name, then by day.


def columns_of(connection, shop, compiled):
    """Returns the names of each source's and each model's columns."""
    return {
        name: [each[0] for each in connection.execute(f"select * from {relation} limit 0").description]
        for name, relation in _relations(shop, compiled).items()
    }


def snapshot(connection, shop, compiled, models):
    """Reads these models as dbt built them. An ephemeral one is the result of its compiled SQL."""
    relations, tables = _relations(shop, compiled), {}
    for name in {*models, "features"}:
        tables[name] = _table(connection, f"select * from {relations[name]}")
    return Snapshot(tables, {name: series(connection, shop.metric(name)) for name in METRICS})


def run_apart(connection, before, after, models):
    """Runs these models' old and new SQL over the tables as they are stored."""

    def result(shop, model):
        sql = shop.sql(model)
        for name in (name for name in shop.parents(model) if shop.places[name] == "ephemeral"):
            sql = sql.replace(f"shop.main.{shop.prefix}{name}", f"({after.sql(name)})")
        return _table(connection, sql)

    return [Snapshot({model: result(shop, model) for model in models}, {}) for shop in (before, after)]


def series(connection, sql):
    return {day: float(value) for day, value in connection.execute(sql).fetchall() if value is not None}


def moved(old, new):
    """Returns a metric's changes, whichever way they go, as a share of its values before."""
    pairs = [(old.get(day, 0), new.get(day, 0)) for day in {*old, *new}]
    return fsum(abs(a - b) for a, b in pairs if not isclose(a, b, rel_tol=1e-9)) / fsum(
        map(abs, old.values())
    )


def table_errors(found, old, new, only=()):
    """Yields each figure of a table's measurement that is not the rebuild's."""
    shared = [name for name in new if name in old and (not only or name in only)]
    compared = [name for name in shared if name not in found.get("left_out", ())]
    was, now = _rows(old, compared), _rows(new, compared)
    truth = {
        "rows_before": was.total(),
        "rows_after": now.total(),
        "rows_differing": max((was - now).total(), (now - was).total()),
    }
    if not only:
        truth["nulls"] = {name: [old[name].count(None), new[name].count(None)] for name in compared}
        truth["added"], truth["dropped"] = [n for n in new if n not in old], [n for n in old if n not in new]
    yield from (f"{key} is {found[key]}, not {true}" for key, true in truth.items() if found[key] != true)
    for name, sums in found["sums"].items():
        true = [fsum(float(value or 0) for value in side[name]) for side in (old, new)]
        if not _close(sums, true):
            yield f"the sums of {name} are {sums}, not {true}"


def input_errors(found, old, new):
    return table_errors(found, old.tables["features"], new.tables["features"], INPUTS)


def inputs_differ(old, new):
    return _rows(old.tables["features"], INPUTS) != _rows(new.tables["features"], INPUTS)


def metric_errors(found, old, new, stored, window):
    """The figures must be those of all days, of the latest 28, or of the days that each run loads.

    A day that an incremental run has left half old and half new may be left out.
    """
    days = sorted({*old, *new})
    if found["periods"] < len(days):
        days = [
            d for d in days if any(_close([stored.get(d, 0)], [side.get(d, 0)]) for side in (old, new))
        ] or days
    days = days[-found["periods"] if found["periods"] in (_RECENT, window) else 0 :]
    was, now = ({day: side[day] for day in days if day in side} for side in (old, new))
    is_mean = found["name"].startswith("Average")
    means = [fsum(side.values()) / max(len(side if is_mean else days), 1) for side in (was, now)]
    given, true = (
        [found[key] for key in ("before", "after", "size", "periods")],
        [*means, moved(was, now), len(days)],
    )
    if not _close(given, true):
        yield f"{found['name']}: before, after, size and periods are {given}, not {true}"


def _relations(shop, compiled):
    models = {
        name: f"({compiled[name]}) as pasted" if place == "ephemeral" else shop.prefix + name
        for name, place in shop.places.items()
    }
    return {name: f"{shop.schema}.{name}" for name in SOURCES} | models


def _table(connection, sql):
    result = connection.execute(sql)
    names, rows = [each[0] for each in result.description], result.fetchall()
    return {column: [row[n] for row in rows] for n, column in enumerate(names)}


def _rows(table, columns):
    return Counter(zip(*(map(_cell, table[name]) for name in columns), strict=True))


def _cell(value):
    """Makes a value comparable across types. The factor keeps decimals off the edges of the rounding."""
    if isinstance(value, str) and value.isdigit():
        value = int(value)
    if isinstance(value, int | float | Decimal):
        return f"{round(float(value) * 1.0123456789123, 6) + 0:.11g}"
    return value


def _close(given, true):
    return all(isclose(a, b, rel_tol=1e-8, abs_tol=1e-9) for a, b in zip(given, true, strict=True))
