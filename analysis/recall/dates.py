"""What the catalog says of when a dataset's data was captured, and of when a model was trained."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.recall import Period, RecallOptions, RecallStatus
from analysis.recall.periods import Span, calendar_span, describe, from_millis, moment, read_span, zone_named
from analysis.wording import shortened

_KEEP_VERSIONS = ("mlflow", "sagemaker", "vertexai", "databricks")
_RUN_ENDS = ("end_time", "endTime", "finished_at")
_PARTITION_PROPERTIES = ("partition", "partition_id", "partition_spec", "partition_date", "dt", "ds")
# The date in such a name is one end of the data, or the day of a copy.
_CUMULATIVE = re.compile(r"(?<![a-z])(?:snapshots?|since|until|as_?of|backup|dump|full|cumulative)(?![a-z])")
_KEYED = re.compile(r"(?<![a-z0-9_])([a-z_]+)=['\"]?([0-9][0-9t:_-]*)")
_DATE_KEY = re.compile(r"(?:\w+_)?(?:dt|ds|date|day|month|hour)")
_STAMP = r"(?:19|20)\d\d(?:[-_/]?\d\d){1,2}|(?:19|20)\d\d(?:[-_/]?\d\d){2}[-_/t]?\d\d"
_SUFFIX = re.compile(rf"(?:^|[$_/.-])({_STAMP})(?:(?:_to_|[_-])({_STAMP}))?/?(?:\.[a-z]+)?$")


class DataDates(NamedTuple):
    fate: RecallStatus
    words: str  # Such as "2026-03-02 to 2026-03-04".
    gap: timedelta = timedelta()  # How far outside the window it lies.
    is_inside: bool = False  # All of it lies in the window.


class TrainingTime(NamedTuple):
    latest: datetime | None  # It read nothing after this. None if a run may have gone on for any time.
    words: str  # Such as "was trained by 2026-03-02".


def dated(catalog: Catalog, urn: str, period: Period, options: RecallOptions) -> DataDates | None:
    """Return where the asset's data lies against the window. None if it claims no dates at all."""
    zone, properties = zone_named(options.timezone), _properties(catalog, urn)
    names = (options.start_property, options.end_property)
    texts = [properties.get(name, "").strip() for name in names]
    if not any(texts):
        span = _partition(catalog, urn, zone) if urns.entity_type(urn) == AssetType.DATASET else None
        found = span and _against(span, period, describe(Period(*span), options.timezone))
        if found and span and period.end and span[0] > period.end and _may_be_a_copy(catalog, urn):
            return DataDates(
                RecallStatus.UNKNOWN, f"its name has {found.words}, which may be the day of a copy"
            )
        return found
    start, end = (read_span(text, zone) for text in texts)
    if start and end:
        if end[1] < start[0]:
            return DataDates(RecallStatus.UNKNOWN, f"its dates are reversed: {texts[0]} to {texts[1]}")
        return _against((start[0], end[1]), period, describe(Period(start[0], end[1]), options.timezone))
    faults = " and ".join(
        f"{name} '{shortened(text, 40)}' is unreadable" if text else f"{name} is missing"
        for name, text, span in zip(names, texts, (start, end), strict=True)
        if span is None
    )
    if start:
        found = _against(start, period, f"from {moment(start[0], options.timezone)}, {faults}")
        return DataDates(
            RecallStatus.UNKNOWN if start[1] < period.start else found.fate, found.words, found.gap
        )
    if end:
        found = _against(end, period, f"until {moment(end[1], options.timezone, closing=True)}, {faults}")
        is_later = period.end and end[0] > period.end
        return DataDates(RecallStatus.UNKNOWN if is_later else found.fate, found.words, found.gap)
    return DataDates(RecallStatus.UNKNOWN, faults)


def trained(catalog: Catalog, model: str, timezone: str) -> TrainingTime | None:
    """Date a model's training by the end of its runs, or else by its creation."""
    zone = zone_named(timezone)
    runs = catalog.upstreams(model, AssetType.RUN)
    starts = [_created(catalog, run) for run in runs]
    ends = [_finished(catalog, run, zone) for run in runs]
    created = None if runs and all(ends) else _created(catalog, model)
    # A run that began after the model was made is training it again, so the model's creation does not end it.
    unended = [start for start, end in zip(starts, ends, strict=True) if start and not end]
    if unended and not (created and max(unended) <= created):
        return TrainingTime(None, f"began training {moment(max(unended), timezone)} (no end is recorded)")
    # Outside a registry of versions, a job or a run with no times may have trained it again in place.
    untimed = catalog.upstreams(model, AssetType.JOB) or not all(map(any, zip(starts, ends, strict=True)))
    if untimed and urns.platform(model) not in _KEEP_VERSIONS:
        return None
    if created or (runs and all(ends)):
        latest = max(when for when in (*starts, *ends, created) if when)
        return TrainingTime(latest, f"was trained by {moment(latest, timezone)}")
    return None


def _against(span: Span, period: Period, words: str) -> DataDates:
    if span[1] < period.start:
        return DataDates(RecallStatus.SPARED, words, period.start - span[1])
    if period.end and span[0] > period.end:
        return DataDates(RecallStatus.SPARED, words, span[0] - period.end)
    is_inside = period.start <= span[0] and (period.end is None or span[1] <= period.end)
    return DataDates(RecallStatus.AFFECTED, words, is_inside=is_inside)


def _properties(catalog: Catalog, urn: str) -> dict[str, str]:
    """Return the properties of all twins, including soft-deleted ones, which keep their dates."""
    twins = (catalog.assets.get(twin) for twin in reversed(catalog.twins(urn)))
    return {key: text for asset in twins if asset for key, text in asset.properties if text}


def _created(catalog: Catalog, urn: str) -> datetime | None:
    return from_millis(catalog.assets[urn].created) if urn in catalog.assets else None


def _finished(catalog: Catalog, run: str, zone: tzinfo) -> datetime | None:
    properties = _properties(catalog, run)
    spans = (read_span(properties.get(name, ""), zone) for name in _RUN_ENDS)
    return max((span[1] for span in spans if span), default=None)


def _partition(catalog: Catalog, urn: str, zone: tzinfo) -> Span | None:
    properties = _properties(catalog, urn)
    texts = [properties[name] for name in _PARTITION_PROPERTIES if name in properties]
    names = [*map(urns.qualified_name, catalog.twins(urn)), catalog.name(urn)]
    texts += [] if any(_CUMULATIVE.search(name.casefold()) for name in names) else names
    spans = (_keyed(text, zone) or _suffixed(text, zone) for text in map(str.casefold, texts))
    return next(filter(None, spans), None)


def _may_be_a_copy(catalog: Catalog, urn: str) -> bool:
    """Tell whether only one plain date in its name dates it. A key, a `$` or a range marks a partition."""
    if not _properties(catalog, urn).keys().isdisjoint(_PARTITION_PROPERTIES):
        return False
    names = [name.casefold() for name in (*map(urns.qualified_name, catalog.twins(urn)), catalog.name(urn))]
    suffixes = filter(None, map(_SUFFIX.search, names))
    return not any(_keyed(name, UTC) for name in names) and not any(
        each[2] or each[0][0] == "$" for each in suffixes
    )


def _keyed(text: str, zone: tzinfo) -> Span | None:
    """Parse a partition key such as `dt=2026-03-01/hour=14` or `year=2026/month=3/day=1`."""
    values = {key: value.rstrip("t:_-") for key, value in _KEYED.findall(text)}
    stamps = (value for key, value in values.items() if _DATE_KEY.fullmatch(key) and re.match(_STAMP, value))
    parts = _numbers(max(stamps, key=len, default=""))
    for key in ("year", "month", "day", "hour")[len(parts) :]:
        if not re.fullmatch(r"\d{1,4}", values.get(key, "")):
            break
        parts.append(int(values[key]))
    return calendar_span(parts, zone) if parts else None


def _suffixed(text: str, zone: tzinfo) -> Span | None:
    """Parse a date suffix such as `events$20260301`, `events_202603` or `events_20260301_20260331`."""
    found = _SUFFIX.search(text)
    if not found:
        return None
    first, last = _numbers(found[1]), _numbers(found[2] or found[1])
    start, end = calendar_span(first, zone), calendar_span(last, zone)
    return (start[0], end[1]) if start and end and len(first) == len(last) and start <= end else None


def _numbers(stamp: str) -> list[int]:
    """Split a stamp into year, month, day and hour, as far as it goes."""
    digits = re.sub(r"\D", "", stamp)
    pieces = (digits[:4], digits[4:6], digits[6:8], digits[8:10])
    return [int(piece) for piece in pieces if len(piece) > 1]
