"""Metrics that DataHub itself holds: a table's profiles, and the results of its assertions."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from analysis.catalog import urns
from analysis.errors import HeadwaterError
from analysis.metrics import Reading
from connectors.datahub.client import DataHub
from connectors.datahub.wire import Json

# Tests that report within this time of the first are one run.
_ONE_RUN = timedelta(minutes=10)


def row_counts(datahub: DataHub, twins: Sequence[str]) -> list[Reading]:
    profiles = _profiles(datahub, twins)
    counts = {_time(p): float(p["rowCount"]) for p in profiles if p.get("rowCount") is not None}
    return _found(counts, "no profile with a row count. Turn on profiling in its ingestion")


def null_rates(datahub: DataHub, twins: Sequence[str], column: str) -> list[Reading]:
    """Read the column's share of nulls, in percent, from each profile."""
    rates = {}
    for profile in _profiles(datahub, twins):
        for field in profile.get("fieldProfiles") or ():
            if urns.column_name(field["fieldPath"]).casefold() == column.casefold():
                if field.get("nullProportion") is not None:
                    rates[_time(profile)] = 100 * field["nullProportion"]
                elif field.get("nullCount") is not None and profile.get("rowCount"):
                    rates[_time(profile)] = 100 * field["nullCount"] / profile["rowCount"]
    lack = f"no profile that counts the nulls in {column}. Turn on column profiling in its ingestion"
    return _found(rates, lack)


def failing_assertions(datahub: DataHub, assertions: Sequence[str]) -> list[Reading]:
    counts = {run.at: run.value for run in assertion_runs(datahub, assertions)}
    return _found(counts, "no assertion results. Ingest its tests with their results")


def assertion_runs(datahub: DataHub, assertions: Sequence[str]) -> list[Reading]:
    """Count, after each run, the assertions whose latest result is a failure."""
    histories = {urn: datahub.timeseries(urn, "assertionRunEvent") for urn in assertions}
    results = sorted(
        (_time(event), urn, event["result"]["type"] == "FAILURE")
        for urn, events in histories.items()
        for event in events
        if (event.get("result") or {}).get("type") in ("SUCCESS", "FAILURE")
    )
    # Before the oldest result of a history that was cut off, the count would be too low.
    cut_off = (history for history in histories.values() if len(history) >= datahub.MOST_VALUES)
    start = max((min(map(_time, history)) for history in cut_off), default=None)
    failing: dict[str, bool] = {}
    counts: dict[datetime, float] = {}
    run = None
    for at, urn, failed in results:
        run = at if run is None or at - run > _ONE_RUN else run
        failing[urn] = failed
        if start is None or run >= start:
            counts[run] = float(sum(failing.values()))
    return [Reading(at, value) for at, value in counts.items()]


def _profiles(datahub: DataHub, twins: Sequence[str]) -> list[Json]:
    """Return the profiles of the twin that has most, using partitions' only if it has no others."""
    profiles = max((datahub.timeseries(twin, "datasetProfile") for twin in twins), key=len)
    return [p for p in profiles if (p.get("partitionSpec") or {}).get("type") != "PARTITION"] or profiles


def _time(value: Json) -> datetime:
    return datetime.fromtimestamp(value["timestampMillis"] / 1000, UTC)


def _found(values: dict[datetime, float], lack: str) -> list[Reading]:
    if not values:
        raise HeadwaterError(f"For this asset DataHub holds {lack}.")
    return [Reading(at, value) for at, value in sorted(values.items())]
