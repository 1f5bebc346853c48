"""Checks what the watch on tables' health can see, and names the recipe setting that would add the rest."""

from collections.abc import Iterator
from datetime import UTC, datetime

from analysis.errors import HeadwaterError
from analysis.health import WEEK, CheckKind, seconds
from analysis.health.checks import Coverage, remedy
from analysis.wording import listed
from connectors.datahub import health as signals
from connectors.datahub.client import UnavailableError
from headwater.clients import build_datahub
from headwater.configuration import Configuration
from headwater.doctor.checks import Caveat, Check, attempt
from headwater.engines import open_database
from headwater.trials import has_schema
from ledger.features import health


def examine(configuration: Configuration) -> Iterator[Check]:
    if configuration.settings.health.checks:
        yield attempt("Table health", lambda: _coverage(configuration))


def _coverage(configuration: Configuration) -> str:
    try:
        missing = _missing_aspects(configuration)
    except UnavailableError:
        raise
    except HeadwaterError as error:
        raise Caveat(
            f"Loads, row counts and test results cannot be read, so no table is watched. {error}"
        ) from None
    if (found := _stored(configuration)) and found.tables:
        report = " ".join(f"{check.summary}." for check in found.checks)
        if any(check.unknown for check in found.checks):
            raise Caveat(report)
        return report
    if missing:
        advice = " ".join(f"For {kind}, {remedy(kind, ())}." for kind in missing)
        raise Caveat(f"DataHub has had nothing for {listed(missing)} in the last week. {advice}")
    return "DataHub holds loads, row counts and test results. The bot will count their tables."


def _missing_aspects(configuration: Configuration) -> list[CheckKind]:
    datahub, now = build_datahub(configuration), seconds(datetime.now(UTC))
    held = {aspect.name for aspect in signals.ASPECTS if signals.has_any(datahub, aspect, now - WEEK)}
    needs = {
        CheckKind.FRESHNESS: {"operation", "dataProcessInstanceRunEvent", "datasetProfile"},
        CheckKind.VOLUME: {"datasetProfile"},
        CheckKind.TESTS: {"assertionRunEvent"},
    }
    return [kind for kind in configuration.settings.health.checks if held.isdisjoint(needs[kind])]


def _stored(configuration: Configuration) -> Coverage | None:
    """Returns the bot's own count. The check named Database reports on a database that cannot be read."""
    try:
        if has_schema(configuration):
            with open_database(configuration) as database:
                return database.query(health.coverage)
    except HeadwaterError:
        pass
    return None
