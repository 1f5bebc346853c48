"""How severe a change is: by what it does, and by the models, metrics and people that rely on it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import may_serve, serving
from analysis.catalog.usage import USAGE_DAYS, Usage
from analysis.changes import Change, Kind
from analysis.changes.readers import Breakage
from analysis.findings import Severity
from analysis.graph.impact import Audience, Impact
from analysis.graph.names import Names
from analysis.graph.reach import Reach
from analysis.wording import count

# A table that this many people query is somebody's report, though no dashboard is recorded.
WIDELY_USED_FROM = 5

_ON_SCREEN = (AssetType.DASHBOARD, AssetType.CHART)


@dataclass(frozen=True, slots=True)
class DeclaredMetric:
    name: str
    asset: str  # The name or URN of a table, or of one of its columns.
    words: frozenset[str] = frozenset()  # In lower case. It reads the columns that are among them.
    tables: tuple[str, ...] = ()  # What its query names after FROM or JOIN.

    @classmethod
    def of_query(cls, name: str, asset: str, sql: str) -> "DeclaredMetric":
        tables = re.findall(r"\b(?:from|join)\s+([\w.$-]+)", re.sub(r'["`]', "", sql), re.IGNORECASE)
        return cls(name, asset, frozenset(re.findall(r"\w+", sql.casefold())), tuple(dict.fromkeys(tables)))

    def inputs(self, names: Names, asset: str) -> tuple[PathStep, ...]:
        """Lists the columns that its query may read, in its own table and in those that it joins."""
        found = (names.find(table).matches for table in self.tables)
        joined = (each[0].urn for each in found if len(each) == 1 and not each[0].column)
        catalog = names.graph.catalog
        return tuple(
            PathStep(table, column.name)
            for table in dict.fromkeys(map(catalog.node, (asset, *joined)))
            for column in catalog.columns(table)
            if column.name.casefold() in self.words
        )

    def reads(self, columns: Iterable[str], catalog: Catalog, table: str) -> bool:
        """Says whether it may read one of the columns, as it does if none of its columns is known."""
        changed = {name.casefold() for name in columns}
        known = self.words & {*changed, *(column.name.casefold() for column in catalog.columns(table))}
        return not (changed and known) or not known.isdisjoint(changed)


@dataclass(frozen=True)
class Reliance:
    """Who relies on each node, beyond what lineage records."""

    metrics: Mapping[str, list[DeclaredMetric]] = field(default_factory=dict)
    usage: Mapping[str, Usage] = field(default_factory=dict)

    @classmethod
    def of(cls, names: Names, metrics: Iterable[DeclaredMetric], usage: Mapping[str, Usage]) -> "Reliance":
        by_node: dict[str, list[DeclaredMetric]] = {}
        for metric in metrics:
            if len(matches := names.find(metric.asset).matches) == 1:
                words = metric.words.union(map(str.casefold, matches[0].columns))
                node = names.graph.catalog.node(matches[0].urn)
                by_node.setdefault(node, []).append(replace(metric, words=words))
        return cls(by_node, usage)

    def __contains__(self, table: str) -> bool:
        """Says whether a metric is declared on the table, or many people query it."""
        usage = self.usage.get(table)
        return table in self.metrics or bool(usage and (usage.users or 0) >= WIDELY_USED_FROM)

    def metrics_on(self, catalog: Catalog, table: str) -> list[DeclaredMetric]:
        declared: dict[str, list[str]] = {}
        with suppress(msgspec.DecodeError):  # A team's own property may have that name.
            declared = msgspec.json.decode(catalog.property(table, "dbt_metrics"), type=dict[str, list[str]])
        in_dbt = (
            DeclaredMetric(name, table, frozenset(map(str.casefold, columns)))
            for name, columns in declared.items()
        )
        return [*self.metrics.get(catalog.node(table), ()), *in_dbt]


class Rating(NamedTuple):
    severity: Severity
    reason: str = ""  # What decided it, where the list of what it reaches does not show that.
    metrics: tuple[str, ...] = ()  # The declared metrics that it can move.

    def joined(self, ratings: Iterable["Rating"]) -> "Rating":
        """Returns this rating with the metrics of all those."""
        return self._replace(metrics=tuple(dict.fromkeys(name for r in ratings for name in r.metrics)))


def rate(
    change: Change, impact: Impact, catalog: Catalog, reliance: Reliance, reached: Reach | None
) -> Rating:
    """Rates a change that takes nothing away. It is high only if it alters values that somebody relies on."""
    least = _least(change, impact, catalog, reliance)
    if reached is None or change.kind.adds or urns.entity_type(change.urn) in _ON_SCREEN:
        return least
    metrics = dict(_metrics_reached(reached, impact, reliance))
    is_seen = any(metrics.values()) or _shows_on_a_dashboard(reached, impact, reliance)
    severity = (
        Severity.HIGH if change.kind.alters_values and is_seen else Severity.MEDIUM if metrics else None
    )
    if severity and severity.rank < least.severity.rank:
        return Rating(severity, "", tuple(metrics))
    return least._replace(metrics=tuple(metrics))


def rate_removal(
    change: Change, impact: Impact, catalog: Catalog, reliance: Reliance, broken: Breakage
) -> Rating:
    """Rates the loss of a table or of columns by what still reads them."""
    lost = {change.urn: {}} if change.kind is Kind.ASSET_REMOVED else broken.lost
    metrics = tuple(
        metric.name
        for table, columns in lost.items()
        for metric in reliance.metrics_on(catalog, table)
        if not columns or not metric.words.isdisjoint(columns)
    )
    least = _least(change, impact, catalog, reliance)
    severity = Severity.HIGH if broken.failing or metrics else Severity.MEDIUM if broken.readers else None
    if severity and severity.rank < least.severity.rank:
        return Rating(severity, "", metrics)
    return least._replace(metrics=metrics)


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


def _metrics_reached(reached: Reach, impact: Impact, reliance: Reliance) -> Iterator[tuple[str, bool]]:
    """Yields each metric that may move, and whether the changed values are known to arrive in its table."""
    graph, catalog = reached.graph, reached.graph.catalog
    source = catalog.node(reached.source)
    tables = {source, *reliance.metrics, *(hit.asset.urn for hit in impact.hits(Audience.TABLE))}
    for table in sorted(table for table in tables if table in graph):
        metrics = reliance.metrics_on(catalog, table)
        if metrics and (table == source or graph.number(table) in reached.numbers):
            is_certain = _is_certain(reached, table)
            columns = reached.columns if table == source else reached.item(graph.number(table)).columns
            for metric in metrics:
                if not is_certain or metric.reads(columns, catalog, table):
                    yield metric.name, is_certain
