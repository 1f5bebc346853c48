"""A small catalog whose tables are observed as a test says, and judged as the bot would."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Edge
from analysis.catalog.catalog import Catalog
from analysis.health import (
    MINUTE,
    AssertionResult,
    Fault,
    Feed,
    HealthOptions,
    Load,
    RowCount,
    Signal,
    seconds,
    words,
)
from analysis.health.checks import Checker
from analysis.health.monitor import Monitor, replay
from analysis.health.watched import Watched
from analysis.metrics import DetectorOptions

OPERATIONS, PROFILES = Feed("snowflake", Signal.OPERATIONS), Feed("snowflake", Signal.PROFILES)
TESTS = Feed("dbt", Signal.TESTS)


def time(text, zone="UTC"):
    return seconds(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC))


def urn(name):
    return urns.dataset_urn("snowflake", f"shop.main.{name}")


def loads(name, times, reported=lambda at: at):
    return [(urn(name), Load(OPERATIONS, at, reported(at))) for at in times]


def counts(name, pairs):
    return [(urn(name), RowCount(PROFILES, at, at, round(rows))) for at, rows in pairs]


def results(name, test, pairs):
    return [(urn(name), AssertionResult(TESTS, at, at, f"urn:li:assertion:{test}", ok)) for at, ok in pairs]


def monitor(observed, edges=(), **calendar):
    assets = [Asset(table) for table in {table for table, _ in observed} | {urn("t")}]
    assets.append(Asset("urn:li:query:edges", edges=tuple(Edge(urn(a), urn(b)) for a, b in edges)))
    watched = Watched(Catalog(assets))
    return Monitor(watched, watched.catalog.nodes, HealthOptions(calendar=DetectorOptions(**calendar)))


def states(observed, now, name="t", **options):
    """The table's checks by kind, from all that had been reported by then."""
    following = monitor(observed, **options)
    judgement = following.advance([each for each in observed if each[1].reported <= now], now)
    checker = Checker(following.watched.catalog, following.outlooks, judgement, following.options.checks, now)
    return {check.kind: check for check in checker.of([urn(name)])[0].checks}


def cards(observed, start, end, every=30 * MINUTE, **options):
    """Each card and notice between the two times, with its time."""
    following = monitor(observed, **options)
    told = replay(following, sorted(observed, key=lambda each: each[1].reported), range(start, end, every))
    name = following.watched.catalog.name
    return [(at, words.title(one, name(one.urn)) if isinstance(one, Fault) else "notice") for at, one in told]


def titles(*arguments, **options):
    return [title for _, title in cards(*arguments, **options)]
