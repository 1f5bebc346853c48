"""`headwater health`."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from analysis.errors import HeadwaterError
from analysis.graph.names import Names
from analysis.health import CheckState, moment, seconds, words
from analysis.health.checks import Checker, TableChecks, silent
from analysis.health.judge import judge
from analysis.health.monitor import Monitor
from analysis.health.suspects import KnownFault
from analysis.health.watched import Watched
from analysis.wording import count, sentence
from connectors.datahub import health as signals
from headwater.cli.commands.catalogs import CatalogSource
from headwater.cli.commands.output import emit, say, working
from headwater.configuration import load
from headwater.health import health_options, watched_tables

_ROUNDS_BEHIND = 3  # With the bot further behind than this, DataHub is read afresh.


def run(asset: str | None, files: Sequence[Path], at: str | None, config: Path | None, as_json: bool) -> None:
    configuration = load(config)
    if not configuration.settings.health.checks:
        raise HeadwaterError("health.checks is empty in the settings, so nothing is checked.")
    asked_at = _time(at, configuration.settings.timezone) if at else None
    with CatalogSource(configuration, files) as source:
        view = source.view()
        watched = watched_tables(configuration, view.names)
        tables = _tables_of(view.names.one(asset).urn, watched) if asset else sorted(watched.tables)
        stored = None if files or asked_at else _as_stored(source, watched, tables, view.now)
        # A fault's cause lies upstream, and only the other tables can tell that an ingestion has stopped.
        around = watched.tables.union(watched.above(tables))
        checker = stored or _afresh(source, watched, around, asked_at or view.now)
    found, coverage = checker.of(tables), checker.coverage(tables)
    stopped = [sentence(silent(feed, since)) for feed, since in checker.judgement.silent.items()]
    if as_json:
        assets = [{**asdict(one.table), "checks": list(map(asdict, one.checks))} for one in found]
        checks = [asdict(check) for check in coverage.checks]
        emit({"at": moment(checker.now), "assets": assets, "coverage": checks, "stopped": stopped})
        return
    if not found:
        say(
            "No table in scope reaches a serving model, a dashboard or a metric. Name one to check it anyway."
        )
        return
    shown = found if asset else [one for one in found if _fails(one)]
    for one in shown:
        say(
            one.table.name,
            *(
                f"  {c.kind:10} {c.state:11} {c.summary}"
                for c in one.checks
                if asset or c.state is CheckState.FAILING
            ),
            "",
        )
    say(
        *(f"{said}. Either its ingestion or all of its loads have stopped.\n" for said in stopped),
        *_totals(found, checker),
    )
    say(*(f"  {check.summary}." for check in coverage.checks))


def faults_in_files(
    source: CatalogSource, names: Names, assets: Sequence[str], now: datetime
) -> list[KnownFault]:
    """Finds the faults upstream of the assets, as the files' time series show them."""
    watched = Watched(names.graph.catalog)
    return list(_afresh(source, watched, watched.above(assets), now).judgement.known.values())


def _tables_of(urn: str, watched: Watched) -> list[str]:
    """Returns the table or, for a dashboard or a model, the tables that it is made from."""
    node = watched.catalog.node(urn)
    if tables := [node] if watched.is_watchable(node) else watched.above([node]):
        return tables
    raise HeadwaterError(
        f"{watched.catalog.name(urn)} is no table, and the catalog records none upstream of it."
    )


def _as_stored(
    source: CatalogSource, watched: Watched, tables: Sequence[str], now: datetime
) -> Checker | None:
    """Answers as the bot's last round did, if that was recent and covered the tables."""
    from ledger.features import health

    settings = source.configuration.settings
    with source.database.read() as connection:
        progress, outlooks = health.progress(connection), health.outlooks(connection)
    allowed = timedelta(minutes=max(_ROUNDS_BEHIND * settings.schedule.lineage_minutes, 30))
    if abs(now - moment(progress.read_at)) > allowed or not outlooks.keys() >= set(tables):
        return None
    judgement = judge(outlooks, progress.by_feed, watched, progress.read_at)
    return Checker(watched.catalog, outlooks, judgement, settings.health.checks, progress.read_at)


def _afresh(source: CatalogSource, watched: Watched, tables: Collection[str], at: datetime) -> Checker:
    options, now = health_options(source.configuration), seconds(at)
    with working("Reading loads, row counts and test results"):
        if source.files:
            observed = signals.in_files(source.files, watched, now)
        else:
            from headwater.clients import build_datahub

            observed = signals.read_past(build_datahub(source.configuration), watched, now)
        monitor = Monitor(watched, frozenset(tables), options)
        judgement = monitor.advance(observed, now)
    return Checker(watched.catalog, monitor.outlooks, judgement, options.checks, now)


def _time(text: str, timezone: str) -> datetime:
    try:
        at = datetime.fromisoformat(text.strip())
        at = at.replace(tzinfo=at.tzinfo or ZoneInfo(timezone)).astimezone(UTC)
    except (ValueError, OverflowError):
        at = None
    if at is None or not 1971 <= at.year < 9000:
        raise HeadwaterError("--at must be a date and time, such as 2026-03-02T09:00 or 2026-03-02T09:00Z.")
    return at


def _fails(table: TableChecks) -> bool:
    return any(check.state is CheckState.FAILING for check in table.checks)


def _totals(found: Sequence[TableChecks], checker: Checker) -> list[str]:
    failing = sum(map(_fails, found))
    return [f"{count(len(found), 'table')} at {words.when(checker.now)}, {failing:,} failing. Checked:"]
