"""Reads one time-series aspect of the whole catalog, newest first, a page at a time.

The pages go by time and not by DataHub's cursor. Older servers give no cursor, and a newer one's is the last
timestamp, so it skips every further value that has the same.
"""

import logging
from collections.abc import Iterator
from typing import Generic, TypeVar

import msgspec

from analysis.surrogates import replace_lone_surrogates
from connectors.datahub import policy
from connectors.datahub.client import DataHub, DataHubError
from connectors.datahub.transport import HttpRequest

log = logging.getLogger(__name__)

PAGE, LARGEST_PAGE = 1000, 10_000
Event = TypeVar("Event")


class SystemMetadata(msgspec.Struct, rename="camel", gc=False):
    last_observed: int | None = None


class Value(msgspec.Struct, Generic[Event], rename="camel", gc=False):
    """Only the fields of `Event` are decoded, so a profile's sample values are never read."""

    urn: str
    timestamp_millis: int
    event: Event | None = None  # DataHub also lists each item of an event's collections, with no event.
    system_metadata: SystemMetadata | None = None


class _Page(msgspec.Struct, Generic[Event]):
    results: list[Value[Event]] = []


def scroll(
    datahub: DataHub, entity_type: str, aspect: str, event: type[Event], first: int, last: int
) -> Iterator[list[Value[Event]]]:
    """Yields the values from the millisecond `first` to `last`, both included, each once."""
    decoder = msgspec.json.Decoder(_Page[event])  # type: ignore[valid-type]
    path, needs = f"/openapi/v2/timeseries/{entity_type}/{aspect}", f"{policy.TIMESERIES} on all types"

    def page(start: int, end: int, size: int) -> list[Value[Event]]:
        query = {"count": size, "startTimeMillis": start, "endTimeMillis": end, "systemMetadata": "true"}
        request = HttpRequest(
            path, query, needs=needs, decode=lambda b: decoder.decode(replace_lone_surrogates(b))
        )
        found: _Page[Event] = datahub.read(request)
        if any(not start <= value.timestamp_millis <= end for value in found.results):
            raise DataHubError(f"DataHub lists {aspect} values outside the period that it was asked for.")
        return found.results

    while last >= first:
        values = page(first, last, PAGE)
        if len(values) < PAGE:
            yield values
            return
        oldest = values[-1].timestamp_millis
        if oldest < values[0].timestamp_millis:
            yield [value for value in values if value.timestamp_millis > oldest]
            last = oldest
            continue
        # dbt gives every table of a project the same time.
        yield (values := page(oldest, oldest, LARGEST_PAGE))
        if len(values) == LARGEST_PAGE:
            log.warning("Only %d of the %s values that share one time can be read.", LARGEST_PAGE, aspect)
        last = oldest - 1
