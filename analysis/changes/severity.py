"""How severe a change is: by what it does, and by the models, metrics and people that rely on it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import may_serve, serving
from analysis.catalog.usage import USAGE_DAYS, Usage
from analysis.changes import Change, Kind
from analysis.changes.readers import Breakage
from analysis.findings import Severity
from analysis.graph import Graph
from analysis.graph.impact import Audience, Impact
from analysis.graph.metric_reach import MetricHit, MetricIndex, surest
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Names
from analysis.graph.reach import Reach, reach
from analysis.wording import count

__all__ = ["WIDELY_USED_FROM", "DeclaredMetric", "Rating", "Reliance", "rate", "rate_removal"]

# A table that this many people query is somebody's report, though no dashboard is recorded.
WIDELY_USED_FROM = 5

_ON_SCREEN = (AssetType.DASHBOARD, AssetType.CHART)


@dataclass(frozen=True)
class Reliance:
    """Who relies on each node, beyond what lineage records."""

    names: Names | None = None
    metrics: Sequence[DeclaredMetric] = ()
    usage: Mapping[str, Usage] = field(default_factory=dict)
    _indexes: dict[Graph, MetricIndex] = field(default_factory=dict, init=False, compare=False, repr=False)

    @classmethod
    def of(cls, names: Names, metrics: Iterable[DeclaredMetric], usage: Mapping[str, Usage]) -> "Reliance":
        return cls(names, tuple(metrics), usage)

    def __contains__(self, table: str) -> bool:
        """Says whether a metric reads the table, or many people query it."""
        usage = self.usage.get(table)
        is_read = self.names is not None and table in self.metrics_in(self.names.graph).tables
        return is_read or bool(usage and (usage.users or 0) >= WIDELY_USED_FROM)

    def metrics_in(self, graph: Graph) -> MetricIndex:
        """Returns the metrics as they stand in that state of the catalog."""
        if graph not in self._indexes:
            names = self.names if self.names and self.names.graph is graph else Names(graph)
            self._indexes[graph] = MetricIndex(names, self.metrics)
        return self._indexes[graph]


class Rating(NamedTuple):
    severity: Severity
    reason: str = ""  # What decided it, where the list of what it reaches does not show that.
    metrics: tuple[str, ...] = ()  # The metrics that it can move, the surest first.
    possible_metrics: tuple[str, ...] = ()  # Those of them that it only possibly reaches.

    def joined(self, ratings: Iterable["Rating"]) -> "Rating":
        """Returns this rating with the metrics of all those."""
        listed = [(name, name in rating.possible_metrics) for rating in ratings for name in rating.metrics]
        certain = dict.fromkeys(name for name, is_possible in listed if not is_possible)
        possible = tuple(dict.fromkeys(name for name, _ in listed if name not in certain))
        return self._replace(metrics=(*certain, *possible), possible_metrics=possible)


def rate(
    change: Change, impact: Impact, catalog: Catalog, reliance: Reliance, reached: Reach | None
) -> Rating:
    """Rates a change that takes nothing away. It is high only if it alters values that somebody relies on."""
    least = _least(change, impact, catalog, reliance)
    if reached is None or change.kind.adds or urns.entity_type(change.urn) in _ON_SCREEN:
        return least
    metrics = reliance.metrics_in(reached.graph).reached(reached)
    is_seen = any(hit.is_likely for hit in metrics) or _shows_on_a_dashboard(reached, impact, reliance)
    severity = (
        Severity.HIGH if change.kind.alters_values and is_seen else Severity.MEDIUM if metrics else None
    )
    return _raised(least, severity, metrics)


def rate_removal(
    change: Change, impact: Impact, graph: Graph, last_seen: Catalog, reliance: Reliance, broken: Breakage
) -> Rating:
    """Rates the loss of a table or of columns by what still reads them in `graph`."""
    index, is_deleted = reliance.metrics_in(graph), change.kind is Kind.ASSET_REMOVED
    lost = {table: {} for table in index.remains_of(change.urn)} if is_deleted else broken.lost
    reading = index.losing(lost, last_seen)
    below = () if index.is_empty else (hit for each in _still_fed(graph, lost) for hit in index.reached(each))
    metrics = surest([*reading, *below])
    is_failing = broken.failing or any(hit.is_likely for hit in reading)
    severity = Severity.HIGH if is_failing else Severity.MEDIUM if broken.readers or metrics else None
    return _raised(_least(change, impact, last_seen, reliance), severity, metrics)


def _still_fed(graph: Graph, lost: Mapping[str, Collection[str]]) -> Iterator[Reach]:
    """Yields what is still made from what is gone. Once each reader is repaired, that is nothing."""
    for table, columns in lost.items():
        if table in graph:
            yield reach(graph, table, sorted(columns))
        elif not columns:
            readers = filter(graph.__contains__, graph.catalog.dangling.get(table, ()))
            yield from (reach(graph, reader) for reader in readers)


def _raised(least: Rating, severity: Severity | None, metrics: Sequence[MetricHit]) -> Rating:
    rating = Rating(severity) if severity and severity.rank < least.severity.rank else least
    possible = tuple(hit.name for hit in metrics if hit.doubt)
    return rating._replace(metrics=tuple(hit.name for hit in metrics), possible_metrics=possible)


def _least(change: Change, impact: Impact, catalog: Catalog, reliance: Reliance) -> Rating:
    """Rates a change by what it reaches, whatever it does there."""
    if not change.kind.moves_data or urns.entity_type(change.urn) == AssetType.CHART:
        return Rating(Severity.LOW)
    models = impact.hits(Audience.SERVING, Audience.MAYBE_SERVING)
    is_removal = change.kind is Kind.ASSET_REMOVED  # Old versions that possibly serve get cleared away.
    serves = serving(catalog, change.urn).serving if is_removal else may_serve(catalog, change.urn)
    if change.kind is Kind.SERVING_CHANGED or serves or models:
        spared = not serves and all(hit.inputs_known and not hit.reads for hit in models)
        return Rating(Severity.MEDIUM if change.kind.adds or spared else Severity.HIGH)
    if change.kind.adds:
        return Rating(Severity.LOW)
    screens = _screens(impact)
    if screens and not _all_unused(impact, reliance):
        return Rating(Severity.MEDIUM)
    for table in (change.urn, *(hit.asset.urn for hit in impact.hits(Audience.TABLE))):
        usage = reliance.usage.get(catalog.node(table))
        if usage and (usage.users or 0) >= WIDELY_USED_FROM:
            people = f"{usage.users:,} people queried {catalog.name(table)}"
            return Rating(Severity.MEDIUM, f"At least {people} in the last {USAGE_DAYS} days.")
    unused = f"Nobody viewed the {count(len(screens), screens[0])} that it reaches" if screens else ""
    return Rating(Severity.LOW, unused and f"{unused} in the last {USAGE_DAYS} days.")


def _screens(impact: Impact) -> list[Audience]:
    """Returns an item for each dashboard that is reached, or if there is none, for each chart."""
    totals = {group.audience: group.total for group in impact.groups}
    kind = Audience.DASHBOARD if Audience.DASHBOARD in totals else Audience.CHART
    return [kind] * totals.get(kind, 0)


def _all_unused(impact: Impact, reliance: Reliance) -> bool:
    screens = _screens(impact)
    hits = impact.hits(screens[0])
    in_use = (reliance.usage.get(hit.asset.urn) for hit in impact.hits(Audience.CHART))
    known_unused = len(hits) == len(screens) and all(_is_unused(hit.asset.urn, reliance) for hit in hits)
    return known_unused and not any(usage and usage.uses for usage in in_use)


def _is_unused(urn: str, reliance: Reliance) -> bool:
    return (usage := reliance.usage.get(urn)) is not None and not usage.uses


def _shows_on_a_dashboard(reached: Reach, impact: Impact, reliance: Reliance) -> bool:
    """Says whether changed values are known to be in a table that a dashboard or chart in use reads."""
    if not _screens(impact) or _all_unused(impact, reliance):
        return False
    catalog = reached.graph.catalog
    for hit in impact.hits(Audience.DASHBOARD, Audience.CHART):
        if not _is_unused(hit.asset.urn, reliance):
            above = catalog.ancestors(hit.asset.urn, lambda node: urns.entity_type(node) in _ON_SCREEN)
            if hit.certain or any(_is_certain(reached, node) for node in above):
                return True
    return False


def _is_certain(reached: Reach, urn: str) -> bool:
    graph = reached.graph
    is_source = graph.number(urn) == graph.number(reached.source)
    return is_source or (graph.number(urn) in reached.numbers and bool(reached.certain[graph.number(urn)]))
