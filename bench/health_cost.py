"""`python -m bench.health_cost [TABLES]`: a day of the health watch's rounds, beside a sweep with no change.

Every table is watched. One in twenty loads hourly and the rest once a night. Each load has an operation and
a profile, and each nightly one two test results.
"""

import random
import subprocess
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import datetime
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import parse_qs, urlsplit

import msgspec
import requests

from analysis.health import DAY, HOUR, MINUTE, moment
from bench.health_year import START
from bench.scale.catalog import Generated, Replay, ScrollHandler, table
from bench.scale.probes import bot, seconds
from ledger.features import health

_PAST_DAYS, _ROUNDS = 17, DAY // (10 * MINUTE)


class _AllWatched(Generated):
    def others(self, kind: str) -> Iterator[dict[str, Any]]:
        for first in range(0, self.size, 100) if kind == "dashboard" else ():
            info = {
                "title": f"Board {first}",
                "description": "",
                "datasets": list(map(table, range(first, first + 100))),
            }
            yield {"urn": f"urn:li:dashboard:(looker,board_{first})", "dashboardInfo": {"value": info}}


def _values(number: int, dice: random.Random) -> Iterator[tuple[str, int, str, dict[str, Any]]]:
    urn, step = table(number), DAY if number % 20 else HOUR
    rows, first = 10**6, START - _PAST_DAYS * DAY + dice.randrange(min(step, 7 * HOUR))
    for slot in range(first, START + DAY, step):
        at, rows = 1000 * (slot + dice.randrange(3 * MINUTE)), rows + round(dice.gauss(5000, 200))
        yield "operation", at, urn, {"operationType": "INSERT", "lastUpdatedTimestamp": at}
        yield "datasetProfile", at + 1, urn, {"rowCount": rows, "columnCount": 20}
        for test in range(2 * (step == DAY)):
            result = {
                "asserteeUrn": urn,
                "runId": str(slot),
                "status": "COMPLETE",
                "result": {"type": "SUCCESS"},
            }
            yield "assertionRunEvent", at + 2, f"urn:li:assertion:{number:028}{test:04}", result


class _WithTimeSeries(ScrollHandler):
    series: dict[str, list[tuple[int, bytes]]]

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if "/timeseries/" not in url.path:
            return super().do_GET()
        self.server.requests += 1
        query = {name: int(values[0]) for name, values in parse_qs(url.query).items() if values[0].isdigit()}
        values = self.series.get(url.path.rpartition("/")[2], [])
        end = bisect_right(values, query["endTimeMillis"], key=lambda value: value[0])
        start = max(
            bisect_left(values, query["startTimeMillis"], key=lambda value: value[0]), end - query["count"]
        )
        self.answer(200, b'{"results":[%s]}' % b",".join(text for _, text in reversed(values[start:end])))
        return None


def serve(tables: int) -> None:
    dice, series = random.Random(1), dict[str, list[tuple[int, bytes]]]()
    for aspect, at, urn, event in (value for number in range(tables) for value in _values(number, dice)):
        stamp, metadata = {"timestampMillis": at}, {"lastObserved": at, "runId": "ingestion"}
        value = {"urn": urn, **stamp, "event": event | stamp, "systemMetadata": metadata}
        series.setdefault(aspect, []).append((at, msgspec.json.encode(value)))
    _WithTimeSeries.series = {aspect: sorted(values) for aspect, values in series.items()}
    replay = Replay(_AllWatched(tables), _WithTimeSeries)
    print(f"http://127.0.0.1:{replay.server_port}", flush=True)
    replay.serve_forever()


def measure(url: str, folder: str, tables: int) -> None:
    now = START

    def clock() -> datetime:
        return moment(now)

    def asked() -> int:
        return int(requests.get(f"{url}/requests", timeout=60).text)

    with bot(url, folder, clock) as headwater:
        headwater.lineage.run()
        first, sweeps, rounds, calls = seconds(headwater.watch_health), [], [], []
        for number in range(_ROUNDS):
            now += 10 * MINUTE
            if number % 12 == 0:
                sweeps.append(seconds(headwater.lineage.run))
            before = asked()
            rounds.append(seconds(headwater.watch_health))
            calls.append(asked() - before)
        coverage = headwater.database.query(health.coverage)
    assert coverage and coverage.tables == coverage.checks[0].seen == coverage.checks[1].seen == tables, (
        coverage
    )
    sweep = median(sweeps)
    print(f"{tables:,} watched tables. A sweep with no change takes {sweep:.2f} s.")
    print(f"A round / that sweep, on average over a day (at most 0.5): {mean(rounds) / sweep:.2f}")
    print(f"  the median round: {median(rounds) / sweep:.2f}; the slowest: {max(rounds) / sweep:.2f}")
    print(f"  the first, which learns {_PAST_DAYS} days: {first / sweep:.0f}")
    print(f"Requests a round: {median(calls):.0f} mostly, {mean(calls):.0f} on average, {max(calls)} at most")


def main(tables: int = 10_000) -> None:
    command = [sys.executable, "-c", f"from bench.health_cost import serve; serve({tables})"]
    with (
        TemporaryDirectory() as folder,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            assert server.stdout
            measure(server.stdout.readline().strip(), folder, tables)
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
