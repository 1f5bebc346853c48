"""`python -m bench.write_lock [SCALE]`: each job's longest write transaction, against a decision's.

The times are the writing thread's processor time, from taking the lock to the commit. All the while a person
sends commands, which must be acknowledged within 3 seconds. The jobs run in the process that answers them.
"""

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from traceback import extract_stack
from typing import Any

from sqlalchemy import Connection

from analysis.findings import Severity, State
from analysis.findings.finding import Decision, Finding
from analysis.metrics import Series
from analysis.metrics.metric import Metric
from bench import health_cost
from bench.model_catalog import SETTINGS, HeldCatalog, decisions, features, generated
from bench.scoring_speed import HOUR, HOURS, seasonal
from blocks import actions
from headwater.subprocesses import tune_for_large_catalogs
from jobs.watch import Batches, Raise, Round, Watch
from ledger import findings
from ledger.database import Database
from sandbox.slack import APPROVER, MEMBER
from tests.journeys.world import World

_QUIET = {"group_minutes": 15, "max_cards": 10, "digest_from": "low", "remind_minutes": 30}
Steps = Iterator[tuple[str, Callable[[], object]]]


class Transactions:
    """Times the main thread's write transactions, by the job that is running."""

    def __init__(self) -> None:
        self.job, self.seen, write = "", defaultdict[str, list[tuple[float, str]]](list), Database.write

        @contextmanager
        def timed(database: Database, **options: Any) -> Iterator[Connection]:
            with write(database, **options) as connection:
                began = time.thread_time()
                yield connection
            took = time.thread_time() - began
            caller = extract_stack(limit=3)[0].name
            if threading.current_thread() is threading.main_thread() and caller != "migrate":
                self.seen[self.job].append((took, caller))

        Database.write = timed


class _Burst(Watch):
    name, duty = "burst", None

    def __init__(self, like: Finding, count: int, severity: Severity) -> None:
        self._findings = [replace(like, key=f"{severity} {n}", severity=severity) for n in range(count)]

    def observe(self, current: Round) -> Batches:
        return ([Raise(replace(finding, found_at=current.now))] for finding in self._findings)


def _models(world: World, models: int) -> Steps:
    held, reconciler = HeldCatalog(world.bot, generated(models, 2)), world.bot.reconciler
    for label in ("first round", "half of the models change"):
        for watch in (watch for watch in reconciler.watches if watch.name in ("policy", "leakage")):
            yield f"{watch.name}, {models:,} models, {label}", partial(reconciler.observe, watch)
        world.wait(minutes=10)
        held.change(features(1, leaks=True), decisions(1, has_race=True))


def _metrics(world: World, count: int) -> Steps:
    past = seasonal(1, HOURS, HOUR)
    past = [reading._replace(at=reading.at + (world.now - 2 * HOUR - past[-1].at)) for reading in past]
    metrics = [Metric(f"m{n}", "payments", lambda n=n: [Series(f"m{n}", past)]) for n in range(count)]
    segments = [f"sales (shop {n})" for n in range(25 * count)]
    metrics.append(Metric("sales", "payments", lambda: [Series(name, past[-700:]) for name in segments]))
    observe = partial(world.bot.reconciler.observe, replace(world.bot.metrics, metrics=metrics))
    yield f"metrics, {count} of two years and one of {len(segments)} segments, first read", observe
    world.wait(hours=1)
    past.append(past[-1]._replace(at=past[-1].at + HOUR, value=1.0))
    yield "metrics, all fall at once", observe
    past[:] = [reading._replace(value=100 * reading.value) for reading in past]
    yield "metrics, every reading restated", observe
    yield "prune", replace(world.bot.prune, metrics=metrics, readings_days=365, pause_seconds=0).run


def _cards(world: World, count: int) -> Steps:
    bot = world.bot
    like = next(c for c in world.database.query(findings.in_state, State.OPEN) if c.facts.kind == "leakage")
    bot.digest.run()
    for severity in (Severity.CRITICAL, Severity.LOW):
        burst = _Burst(like.finding, count, severity)
        after_sweep = replace(bot.reconciler, watches=[]).after_sweep
        yield f"filing {count:,} {severity} findings", partial(after_sweep, [burst])
        yield f"dispatch and grouping of {count:,} {severity} findings", bot.dispatch.run
    yield "posting", bot.posts.run
    yield "dispatch of the posted cards", bot.dispatch.run
    world.wait(hours=1)
    yield "reminders", bot.dispatch.run
    world.slack.command(APPROVER, "snooze model_* 1h")
    bot.questions.answer_waiting()
    yield "a snooze begins", bot.dispatch.run
    world.wait(hours=2)
    yield "a snooze ends", bot.dispatch.run
    world.wait(days=1)
    yield "digest", bot.digest.run
    world.now += bot.digest.kept + timedelta(days=1)
    yield "digest, dropping old findings", bot.digest.run


def _decide(world: World) -> None:
    for case in world.database.query(findings.in_state, State.OPEN)[-50:]:
        world.bot.approvals.record(actions.encode(case), Decision(State.APPROVED, APPROVER, "a", world.now))


@contextmanager
def _commands(world: World) -> Iterator[list[float]]:
    delays, ending = list[float](), threading.Event()

    def send() -> None:
        while not ending.wait(0.2):
            began = time.perf_counter()
            is_taken = world.slack.command(MEMBER, "help").ok
            delays.append(time.perf_counter() - began if is_taken else float("inf"))

    (sender := threading.Thread(target=send)).start()
    try:
        yield delays
    finally:
        ending.set()
        sender.join()


def main(scale: float = 1) -> None:
    tune_for_large_catalogs()
    timed, sizes = Transactions(), [round(scale * size) for size in (2000, 2, 1000)]
    with TemporaryDirectory() as folder, World(Path(folder), quiet=_QUIET, **SETTINGS) as world:
        with _commands(world) as delays:
            for steps, size in zip((_models, _metrics, _cards), sizes, strict=True):
                for label, work in steps(world, size):
                    timed.job = label
                    work()
                    timed.job = ""
                    print(f"{label}: {1000 * max(timed.seen.get(label, [(0,)]))[0]:.1f} ms", file=sys.stderr)
        timed.job = "decision"
        _decide(world)
    timed.job = f"health, {(tables := 100 * max(round(3 * scale), 1)):,} tables, and their sweeps"
    health_cost.main(tables)
    timed.seen.pop("", None)
    decision = median(took for took, _ in timed.seen.pop("decision"))
    print(f"A decision's transaction takes {1000 * decision:.1f} ms. Each job's longest (at most 20 times):")
    for job, seen in timed.seen.items():
        longest, where = max(seen)
        print(f"  {job:62}{1000 * longest:8.1f} ms{longest / decision:8.1f}×  of {len(seen):,}, in {where}")
    late = sum(delay > 3 for delay in delays)
    print(f"Commands later than 3 s: {late} of {len(delays):,}. The slowest took {max(delays):.2f} s.")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
