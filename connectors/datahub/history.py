"""The past that DataHub itself remembers: changes between retained aspect versions, and its incidents."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.twins import is_mlflow_input
from analysis.changes import Change, Kind
from analysis.graph import Graph, Link
from analysis.graph.index import FROM_CHANGE
from analysis.graph.reach import ROUTES, Via
from analysis.incidents.facts import Backlog, OldChange, OldIncident
from analysis.progress import tracked
from analysis.recall.periods import from_millis
from analysis.wording import count, shortened
from connectors.datahub.client import DataHub
from connectors.datahub.replay import RETAINED, read_versions, replay
from connectors.datahub.transport import DataHubError, NoSuchRouteError, UnauthorizedError, UnavailableError

MOST_CHANGES = 5000
MOST_INCIDENTS = 5000

_HEADWATER_INCIDENT = "urn:li:incident:headwater-"
_LONGEST_TITLE = 200


@dataclass(frozen=True, slots=True)
class _PastIncident:
    at: datetime
    assets: tuple[str, ...]
    title: str


def read_history(datahub: DataHub, graph: Graph, now: datetime, suspect_days: float = 14) -> Backlog:
    """Read past changes and incidents. A refused part becomes a remark; an outage or bad token raises."""
    remarks: list[str] = []
    changes: list[OldChange] = []
    raised: list[_PastIncident] = []
    is_cut = False
    with _refusal_as_remark("older versions of tables", remarks):
        changes, is_cut = _read_changes(datahub, graph, remarks)
        changes = [old for old in changes if old.at <= now]
    with _refusal_as_remark("incidents", remarks):
        raised = _read_incidents(datahub, graph, now, remarks)
    window = timedelta(days=suspect_days)
    incidents = []
    for item in tracked(raised, "Looking for the causes of past incidents"):
        # Where older changes were left unread, one of them could be the second suspect.
        spans_cut = is_cut and changes and item.at - window <= changes[0].at
        incidents.append(_with_cause(graph, item, [] if spans_cut else changes, window))
    if incidents:
        guesses = sum(incident.cause_is_guess for incident in incidents)
        remarks.append(
            f"DataHub records no causes. Guessed for {count(guesses, 'incident')}, as the only deploy that "
            f"reached the asset in the {suspect_days:g} days before; "
            f"none for {count(len(incidents) - guesses, 'incident')}."
        )
    return Backlog("DataHub", tuple(changes), tuple(incidents), tuple(remarks))


@contextmanager
def _refusal_as_remark(what: str, remarks: list[str]) -> Iterator[None]:
    try:
        yield
    except (UnavailableError, UnauthorizedError):
        raise
    except DataHubError as error:
        # The client takes a 404 for a wrong address, which the sweep has ruled out.
        why = "This server does not offer them." if isinstance(error, NoSuchRouteError) else error
        remarks.append(f"No {what} could be read. {why}")


def _read_changes(datahub: DataHub, graph: Graph, remarks: list[str]) -> tuple[list[OldChange], bool]:
    tables = [
        urn
        for urn, asset in graph.catalog.assets.items()
        if urns.entity_type(urn) == AssetType.DATASET and not (asset.removed or is_mlflow_input(urn))
    ]
    changes, is_cut = replay(graph.catalog, read_versions(datahub, tables), MOST_CHANGES)
    remarks.append(
        f"DataHub retains only {RETAINED} versions of a table's schema, SQL and lineage, "
        "so older changes are missing."
    )
    if is_cut:
        remarks.append(f"Only the newest {count(len(changes), 'change')} were read.")
    return changes, is_cut


def _read_incidents(datahub: DataHub, graph: Graph, now: datetime, remarks: list[str]) -> list[_PastIncident]:
    """Read the incidents that others raised in DataHub, oldest first."""
    raised = []
    left_out: Counter[str] = Counter()
    for urn, aspects in tracked(
        datahub.scroll("incident", ("incidentInfo", "status")), "Reading past incidents"
    ):
        info = aspects.get("incidentInfo")
        if not info or urn.startswith(_HEADWATER_INCIDENT) or (aspects.get("status") or {}).get("removed"):
            continue
        times = map(from_millis, (info.get("startedAt"), (info.get("created") or {}).get("time")))
        at = next((time for time in times if time and time <= now), None)
        tables = ((urns.split_field(entity) or (entity,))[0] for entity in info.get("entities") or ())
        assets = tuple(dict.fromkeys(map(graph.catalog.node, tables)))
        if (info.get("status") or {}).get("stage") == "NO_ACTION_REQUIRED":
            left_out["closed as needing no action"] += 1
        elif at is None or not assets:
            left_out["with no asset or no date in the past"] += 1
        else:
            kind = str(info.get("customType") or info.get("type") or "untitled").replace("_", " ")
            title = info.get("title") or info.get("description") or f"{kind.capitalize()} incident"
            raised.append(_PastIncident(at, assets, shortened(" ".join(title.split()), _LONGEST_TITLE)))
    if len(raised) > MOST_INCIDENTS:
        left_out[f"older than the newest {MOST_INCIDENTS:,}"] = len(raised) - MOST_INCIDENTS
    remarks += [f"Left out: {count(number, 'incident')} {why}." for why, number in left_out.items()]
    return sorted(raised, key=lambda item: item.at)[-MOST_INCIDENTS:]


def _with_cause(
    graph: Graph, raised: _PastIncident, changes: Sequence[OldChange], window: timedelta
) -> OldIncident:
    recent = range(
        bisect_left(changes, raised.at - window, key=lambda old: old.at),
        bisect_right(changes, raised.at, key=lambda old: old.at),
    )
    suspects = []
    for asset in raised.assets:
        if recent and asset in graph:
            reaches = _reaching(graph, asset)
            suspects += [(index, asset) for index in recent if reaches(changes[index].change)]
    if len({changes[index].deploy for index, _ in suspects}) != 1:
        return OldIncident(raised.at, raised.assets[0], raised.title)
    index, asset = min(suspects, key=lambda suspect: list(Kind).index(changes[suspect[0]].change.kind))
    return OldIncident(raised.at, asset, raised.title, index, cause_is_guess=True)


def _reaching(graph: Graph, asset: str) -> Callable[[Change], bool]:
    """Return a test for whether a change reaches the asset, from one walk upstream."""
    by_column, by_table = (
        graph.walk([graph.some(asset)], links, upstream=True).hops
        for links in (ROUTES[Via.INDIRECT] | FROM_CHANGE, ROUTES[Via.TABLE] | Link.WHOLE)
    )

    def reaches(change: Change) -> bool:
        columns = [graph.points(change.urn, column) for column in change.affected]
        if columns and all(columns):
            columns += [[graph.all(change.urn)]] * change.moves_rows
            return any(by_column[point] >= 0 for points in columns for point in points)
        # Today's lineage cannot say who read a column that is gone.
        return bool(by_table[graph.all(change.urn)] >= 0)

    return reaches
