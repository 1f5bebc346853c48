"""The late loads, short loads and failing tests upstream of something that moved."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from analysis.catalog.assets import PathStep, Ref
from analysis.graph import Graph
from analysis.health import DAY, CheckKind, Fault, moment, seconds, words
from analysis.incidents.suspects import Upstream
from analysis.wording import count

_MOST = 5


@dataclass(frozen=True, slots=True)
class KnownFault:
    fault: Fault
    follows: str = ""  # The key of the fault that caused it, if one did.


@dataclass(frozen=True, slots=True)
class FaultSuspect:
    key: str
    asset: Ref
    kind: CheckKind
    summary: str  # Such as "raw_payments was 55% short that day".
    began: datetime
    ended: datetime | None
    hops: int

    @property
    def place(self) -> str:
        return f"{count(self.hops, 'hop')} upstream" if self.hops else "same table"


def upstream_faults(
    graph: Graph, ends: Sequence[PathStep], known: Sequence[KnownFault], start: datetime, end: datetime
) -> tuple[FaultSuspect, ...]:
    """Lists the first causes among the faults that can have touched the data from `start` to `end`."""
    first, last = seconds(start), seconds(end)
    timely = [one for one in known if one.fault.urn in graph and _touches(one.fault, first, last)]
    if not timely:
        return ()
    upstream = Upstream(graph, ends)
    hops = {
        one.fault.key: found for one in timely if (found := upstream.hops_from(one.fault.urn)) is not None
    }
    causes = [one.fault for one in timely if one.fault.key in hops and one.follows not in hops]
    # Rows that are missing move a number more surely than a test does.
    causes.sort(key=lambda fault: (fault.kind is CheckKind.TESTS, abs(fault.began - last), fault.urn))
    return tuple(
        FaultSuspect(
            *(fault.key, graph.catalog.ref(fault.urn), fault.kind),
            _summary(fault, graph.catalog.name(fault.urn), first, last),
            *(moment(fault.began), moment(fault.ended) if fault.ended else None, hops[fault.key]),
        )
        for fault in causes[:_MOST]
    )


def _touches(fault: Fault, start: int, end: int) -> bool:
    """A load holds the data since the load before it, so a fault reaches back to when all was last well."""
    if not fault.is_news and fault.kind is CheckKind.TESTS:
        return False
    if fault.last_good >= end:
        return False
    return fault.ended is None or (fault.began if fault.rows and not _lasted(fault) else fault.ended) >= start


def _lasted(fault: Fault) -> bool:
    return fault.ended is not None and fault.ended - fault.began > 1.5 * fault.step


def _summary(fault: Fault, name: str, start: int, end: int) -> str:
    is_that_day = end - start <= 1.1 * DAY and start - DAY / 2 <= fault.began <= end + DAY / 2
    if is_that_day and (fault.ended or fault.kind is not CheckKind.FRESHNESS):
        return f"{words.title(fault, name)} that day"
    day = moment(fault.began)
    since = "since" if fault.kind is CheckKind.FRESHNESS and not fault.ended else "on"
    return f"{words.title(fault, name)} {since} {day.day} {day:%b}".replace(
        " is late since", " has been late since"
    )
