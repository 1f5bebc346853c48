"""How often a planted slice is found exactly, and how often an even move is blamed on one.

Each case is a table of generated orders in a real DuckDB, with five weeks of history. A case counts only if
an alert is plausible: revenue moved by at least 8%, and by four times its usual error over as many days.
"""

import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import duckdb
import numpy as np
from numpy.typing import NDArray

from analysis.catalog import urns
from analysis.catalog.assets import Asset
from analysis.catalog.catalog import Catalog
from analysis.graph import Graph
from analysis.measuring import Cell, MetricMove, Slicing
from analysis.measuring.sensitive import Sensitive
from analysis.measuring.slices import find_slices
from analysis.measuring.tables import Tables
from analysis.policy.scope import Policy
from headwater.configuration import load
from headwater.measuring import metric_queries, open_warehouse

FIRST_SEED = 10_000  # The search was tuned on seeds under 1,000.
CASES = {"one column": 25, "two columns": 25, "three columns": 10, "several causes": 20, "even": 100}
VALUES = {
    "country": ("US", "DE", "GB", "FR", "BR", "IN", "JP", "CA", "ES", "NL", "SE", "PL"),
    "platform": ("web", "ios", "android"),
    "channel": ("organic", "paid", "referral", "partner", "social"),
    "payment": ("card", "paypal", "invoice", "wallet"),
}
COLUMNS, SHAPE = list(VALUES), tuple(map(len, VALUES.values()))
START, HISTORY = datetime(2026, 3, 2, tzinfo=UTC), 35
LEAST_MOVE, LEAST_ERRORS, LEAST_SHARE = 0.08, 4, 0.15

Floats = NDArray[np.float64]
Where = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Case:
    causes: frozenset[Where]
    orders: Mapping[str, NDArray[np.generic]]
    revenue: Floats  # By day, and then by each column.

    @property
    def forecast(self) -> Floats:
        """For each day of the move, the mean of the last four like weekdays."""
        days = range(HISTORY, len(self.revenue))
        return np.array([self.revenue[day % 7 : HISTORY : 7][-4:].mean(axis=0) for day in days])

    @property
    def would_alert(self) -> bool:
        daily = self.revenue.reshape(len(self.revenue), -1).sum(axis=1)
        weeks = daily[:HISTORY].reshape(-1, 7)
        error = np.sqrt((weeks / weeks.mean(axis=0)).var(axis=0, ddof=1).mean() * 1.25 / len(daily[HISTORY:]))
        return bool(
            abs(daily[HISTORY:].sum() / self.forecast.sum() - 1) >= max(LEAST_MOVE, LEAST_ERRORS * error)
        )

    def move(self, series: str) -> MetricMove:
        daily = [(START + timedelta(days=day), float(each.sum())) for day, each in enumerate(self.revenue)]
        during = zip(daily[HISTORY:], self.forecast, strict=True)
        return MetricMove(
            tuple(Cell(series, at, value, float(expected.sum())) for (at, value), expected in during),
            tuple(Cell(series, at, value, value) for at, value in daily[HISTORY - 28 : HISTORY]),
        )


def factors(random: np.random.Generator, spread: float, *leading: int) -> Floats:
    """Gives each value of each column a random factor, and multiplies them for every combination."""
    logs = np.zeros((*leading, *SHAPE))
    for axis, size in enumerate(SHAPE):
        logs += random.normal(0, spread, (*leading, *(size if at == axis else 1 for at in range(len(SHAPE)))))
    return np.exp(logs)


def plant(random: np.random.Generator, kind: str, usual: Floats) -> tuple[Floats, frozenset[Where]]:
    """Returns what the move multiplies each combination by. Each cause holds a fair share of it."""
    is_rise = random.random() < 0.2
    if kind == "even":
        return np.full(SHAPE, random.uniform(1.1, 1.8) if is_rise else random.uniform(0.4, 0.92)), frozenset()
    sizes = {"one column": [1], "two columns": [2], "three columns": [3]}.get(kind)
    while True:
        effect, causes, regions = np.ones(SHAPE), list[Where](), []
        for size in sizes or random.integers(1, 3, random.integers(2, 4)):
            leaf = np.unravel_index(random.choice(usual.size, p=usual.ravel() / usual.sum()), SHAPE)
            axes = random.choice(len(SHAPE), size, replace=False)
            inside = tuple(leaf[axis] if axis in axes else slice(None) for axis in range(len(SHAPE)))
            depth = random.uniform(0.4, 0.9) * random.uniform(0.7, 1.3, SHAPE)
            changed = 1 + 2 * depth if is_rise else np.maximum(1 - depth, 0) * (random.random() > 0.25)
            effect[inside] *= changed[inside]
            causes.append(frozenset((COLUMNS[axis], VALUES[COLUMNS[axis]][leaf[axis]]) for axis in axes))
            regions.append(inside)
        # A cause must hold its share on rows of its own, and a value that is nearly all rows is no slice.
        covers = np.zeros(SHAPE)
        for inside in regions:
            covers[inside] += 1
        moved = usual * np.abs(effect - 1)
        is_fair = all(
            (moved * (covers == 1))[inside].sum() >= LEAST_SHARE * moved.sum() for inside in regions
        )
        if is_fair and usual[covers > 0].sum() < 0.7 * usual.sum():
            return effect, frozenset(causes)


def simulate(random: np.random.Generator, kind: str) -> Case:
    days = HISTORY + int(random.choice([1, 1, 2, 3, 7]))
    volume = factors(random, 0.7) * random.lognormal(0, 0.4, SHAPE)
    volume *= np.exp(random.uniform(np.log(500), np.log(5000))) / volume.sum()
    prices = 40 * factors(random, 0.2)
    weekdays = factors(random, 0.08, 7) * random.uniform(0.7, 1.3, (7, 1, 1, 1, 1))
    trends = factors(random, 0.001) ** np.arange(days).reshape(-1, 1, 1, 1, 1)
    rates = (
        volume * weekdays[np.arange(days) % 7] * trends * factors(random, random.uniform(0.005, 0.04), days)
    )
    effect, causes = plant(random, kind, volume * prices)
    rates[HISTORY:] *= effect
    cells = np.repeat(np.arange(rates.size), random.poisson(rates).ravel())
    day, *values = np.unravel_index(cells, rates.shape)
    amounts = np.round(prices[tuple(values)] * random.lognormal(0, 0.6, len(cells)), 2)
    orders = {"day": day, "amount": amounts, **dict(zip(COLUMNS, values, strict=True))}
    revenue = np.bincount(cells, amounts, rates.size).astype(float)
    return Case(causes, orders, revenue.reshape(rates.shape))


def run_case(seed: int, kind: str) -> tuple[frozenset[Where], Slicing, set[Where]]:
    """Returns the planted slices, and what Headwater and Adtributor make of them."""
    random = np.random.default_rng(seed)
    while not (case := simulate(random, kind)).would_alert:
        continue
    with tempfile.TemporaryDirectory() as folder:
        return case.causes, headwater(case, Path(folder)), adtributor(case)


def headwater(case: Case, folder: Path) -> Slicing:
    named = ", ".join(f"{list(values)}[{column} + 1] AS {column}" for column, values in VALUES.items())
    with duckdb.connect(folder / "shop.duckdb", config={"autoinstall_known_extensions": False}) as connection:
        connection.register("generated", case.orders)
        connection.execute(
            f"CREATE TABLE orders AS SELECT DATE '{START:%F}' + day::INT AS ordered_on, {named}, amount "
            "FROM generated"
        )
    (folder / "headwater.toml").write_text(
        '[warehouse]\nurl = "duckdb:///shop.duckdb"\n[[metrics]]\nname = "Revenue"\nasset = "orders"\n'
        'sql = "select ordered_on, sum(amount) as revenue from orders group by 1"\n'
    )
    configuration = load(folder / "headwater.toml")
    warehouse = open_warehouse(configuration)
    assert warehouse
    [metric] = metric_queries(configuration, warehouse)
    catalog = Catalog([Asset(urns.dataset_urn("duckdb", "shop.main.orders"))])
    sensitive = Sensitive(Graph(catalog), Policy())
    return find_slices(warehouse, Tables(catalog, warehouse), sensitive, metric, case.move(metric.name))


def adtributor(case: Case) -> set[Where]:
    """Takes each column's most surprising values until they explain two thirds, and then the best column."""
    best, best_surprise = set[Where](), 0.0
    for axis, column in enumerate(COLUMNS):
        others = tuple(at for at in range(len(SHAPE) + 1) if at != axis + 1)
        actual, expected = case.revenue[HISTORY:].sum(axis=others), case.forecast.sum(axis=others)
        shares = (actual - expected) / (actual - expected).sum()
        now, before = actual / actual.sum() + 1e-12, expected / expected.sum() + 1e-12
        surprises = now * np.log(2 * now / (now + before)) + before * np.log(2 * before / (now + before))
        chosen = []
        for value in (value for value in np.argsort(-surprises) if shares[value] > 0.1):
            chosen.append(value)
            if shares[chosen].sum() > 2 / 3:
                if (surprise := surprises[chosen].sum()) > best_surprise:
                    best, best_surprise = (
                        {frozenset({(column, VALUES[column][at])}) for at in chosen},
                        surprise,
                    )
                break
    return best


def f1(results: Sequence[tuple[frozenset[Where], set[Where]]]) -> float:
    hits = sum(len(causes & found) for causes, found in results)
    return 2 * hits / sum(len(causes) + len(found) for causes, found in results)


def main(first_seed: int = FIRST_SEED) -> None:
    print("Generated orders in DuckDB, 500 to 5,000 a day; no figure here comes from a real team.")
    results: dict[str, dict[str, list[tuple[frozenset[Where], set[Where]]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    called_even, start = Counter[bool](), time.perf_counter()
    planned = [kind for kind, number in CASES.items() for _ in range(number)]
    with ProcessPoolExecutor() as pool:
        answers = list(pool.map(run_case, count(first_seed), planned))
    for kind, (causes, slicing, rival) in zip(planned, answers, strict=True):
        called_even[bool(causes)] += not (slicing.slices or slicing.reason)
        results["Headwater"][kind].append((causes, {frozenset(each.where) for each in slicing.slices}))
        results["Adtributor"][kind].append((causes, rival))
    for method, by_kind in results.items():
        overall = f1([result for of_kind in by_kind.values() for result in of_kind])
        even = by_kind.pop("even")
        planted = f1([result for of_kind in by_kind.values() for result in of_kind])
        kinds = ", ".join(f"{kind} {f1(of_kind):.2f}" for kind, of_kind in by_kind.items())
        print(
            f"{method}: exact-match F1 {planted:.2f} on planted slices ({kinds}), {overall:.2f} on all cases"
        )
        print(f"  even moves blamed on a slice: {sum(bool(found) for _, found in even)} of {len(even)}")
    print(
        f"Headwater says 'spread evenly' of {called_even[False]} of {CASES['even']} even moves, and of "
        f"{called_even[True]} of {sum(CASES.values()) - CASES['even']} uneven ones"
    )
    print(
        f"Targets: F1 of at least 0.85, and at most 2% blamed. It took {time.perf_counter() - start:.0f} s."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
