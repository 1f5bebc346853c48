"""`python -m bench.health [TABLES DAYS SEED]`: late and short loads found, beside two simple rules."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from analysis.catalog.catalog import Catalog
from analysis.health import DAY, MINUTE, Fault, HealthOptions, Load, RowCount
from analysis.health.monitor import Monitor, replay
from analysis.health.watched import Watched
from analysis.metrics import DetectorOptions
from bench.health_year import SHARES, START, ZONE, Planted, Year, simulate

SEED = 2201  # Seeds under 100 were used in tuning.
_WINDOW = 30


class Card(NamedTuple):
    at: int
    table: str


def headwater(year: Year, tally: Counter[str]) -> Iterator[Card]:
    watched = Watched(Catalog(year.assets))
    monitor = Monitor(watched, watched.tables, HealthOptions(calendar=DetectorOptions(timezone=ZONE)))
    notices = set()
    for at, told in replay(monitor, year.observed, range(START, year.end, 10 * MINUTE)):
        if isinstance(told, Fault):
            yield Card(at, told.urn)
        else:
            notices.add(at)
    tally["outages"] += len(year.outages)
    tally["notices"] += len(notices)
    told_of = [[at for at in notices if begins < at < ends + DAY] for begins, ends in year.outages]
    tally["outages told"] += sum(map(bool, told_of))
    tally["false"] += len(notices) - sum(map(bool, told_of))


def day_rule(year: Year, _: Counter[str]) -> Iterator[Card]:
    """A table is late when DataHub has heard of no load for 24 hours."""
    for table, times in _series(year, Load, lambda load: load.reported).items():
        yield from (Card(int(at) + DAY, table) for at in times[:-1][np.diff(times) > DAY])


def three_sigma(year: Year, _: Counter[str]) -> Iterator[Card]:
    """A gap, or a change of the count, is over three standard deviations from the mean of the last 30."""
    for table, times in _series(year, Load, lambda load: load.reported).items():
        gaps = np.diff(times)
        for place, mean, deviation in _rolling(gaps):
            if gaps[place] > mean + 3 * deviation:
                yield Card(int(times[place] + mean + 3 * deviation), table)
    taken = _series(year, RowCount, lambda count: count.reported)
    for table, counts in _series(year, RowCount, lambda count: count.rows).items():
        moves = np.diff(counts)
        for place, mean, deviation in _rolling(moves):
            if abs(moves[place] - mean) > 3 * deviation:
                yield Card(int(taken[table][place + 1]), table)


def _series(year: Year, kind: type, value: Callable[..., int]) -> dict[str, np.ndarray]:
    found = defaultdict(list)
    for table, one in year.observed:
        if isinstance(one, kind):
            found[table].append(value(one))
    return {table: np.array(values, dtype=float) for table, values in found.items()}


def _rolling(values: np.ndarray) -> Iterator[tuple[int, float, float]]:
    for place in range(4, min(_WINDOW, len(values))):
        yield place, values[:place].mean(), values[:place].std()
    if len(values) > _WINDOW:
        windows = np.lib.stride_tricks.sliding_window_view(values[:-1], _WINDOW)
        yield from zip(range(_WINDOW, len(values)), windows.mean(1), windows.std(1), strict=True)


def score(cards: Iterable[Card], planted: Sequence[Planted], tally: Counter[str]) -> list[Card]:
    """Gives each planted fault its first card. Every other card is false, and is returned."""
    touching = defaultdict(list)
    for fault in planted:
        for table in (fault.table, *fault.followers):
            touching[table].append(fault)
    first: dict[Planted, Card] = {}
    false = []
    for card in sorted(card for card in cards if card.at > START):
        cause = next((one for one in touching[card.table] if one.at <= card.at <= one.over_by), None)
        if cause is None or first.setdefault(cause, card) is not card:
            false.append(card)
            tally["repeats"] += cause is not None
    tally["false"] += len(false)
    for fault in planted:
        found = first.get(fault)
        for name in (fault.kind, f"{fault.kind}, {fault.schedule}"):
            tally[name] += 1
            tally[f"{name} caught"] += bool(found and found.at < fault.next_due)
        tally["cascades"] += fault.is_cascade
        tally["cascades caught"] += bool(fault.is_cascade and found and found.table == fault.table)
    return false


RULES = {"Headwater": headwater, "24 hours": day_rule, "3 sigma": three_sigma}


def run_platform(tables: int, days: int, seed: int, ingests_hourly: bool) -> dict[str, Counter[str]]:
    year = simulate("snowflake" if ingests_hourly else "postgres", tables, days, seed, ingests_hourly)
    tallies = {name: Counter[str]() for name in RULES}
    for name, rule in RULES.items():
        score(rule(year, tallies[name]), year.planted, tallies[name])
    return tallies


def main(tables: int = 2000, days: int = 365, seed: int = SEED) -> None:
    with ProcessPoolExecutor(2) as pool:
        halves = list(pool.map(run_platform, [tables // 2] * 2, [days] * 2, [seed, seed + 1], [False, True]))
    tallies = {name: halves[0][name] + halves[1][name] for name in RULES}

    def row(label: str, cell: Callable[[Counter[str]], str]) -> None:
        print(f"{label:58}", *(f"{cell(tally):>22}" for tally in tallies.values()))

    def share(label: str, name: str) -> None:
        if total := tallies["Headwater"][name]:
            row(
                label,
                lambda tally: f"{tally[f'{name} caught'] / total:.1%} ({tally[f'{name} caught']} of {total})",
            )

    print(f"{f'{tables:,} tables, {days} days, seed {seed}':58}", *(f"{name:>22}" for name in RULES))
    row(
        "False cards a week (at most 1)",
        lambda tally: f"{tally['false'] * 7 / days:,.2f} ({tally['false']:,})",
    )
    row("  of them, a second card for one fault", lambda tally: f"{tally['repeats']:,}")
    for kind, target in (
        ("missed", " (at least 95%)"),
        ("half", " (at least 90%)"),
        ("double", ""),
        ("empty", ""),
    ):
        share(f"{kind.capitalize()} loads caught before the next is due{target}", kind)
        for schedule in SHARES if target else ():
            share(f"  {schedule}", f"{kind}, {schedule}")
    share("Cascades whose first card names the cause (at least 95%)", "cascades")
    ours = tallies["Headwater"]
    print(f"Outages: {ours['outages told']} of {ours['outages']} told, in {ours['notices']} notices")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
