"""A reach cut down to what a card shows: the first few of each kind of asset, with totals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep, Ref
from analysis.catalog.catalog import Catalog
from analysis.catalog.links import IntArray
from analysis.catalog.serving import serving
from analysis.catalog.twins import MLFLOW_INPUT_PREFIX, is_mlflow_input
from analysis.graph import Graph
from analysis.graph.reach import Reach, Reached, Via
from analysis.wording import listed

MAX_LISTED = 20


class Audience(StrEnum):
    """The groups of assets on a card, in order. The value is the noun that counts them."""

    SERVING = "serving model"
    MAYBE_SERVING = "possibly serving model"
    REGISTERED = "registered model"
    DASHBOARD = "dashboard"
    TABLE = "table"
    CHART = "chart"
    FEATURE = "feature"
    JOB = "job"


BEFORE_METRICS = (Audience.SERVING, Audience.MAYBE_SERVING)  # In an answer, the metrics follow these.
_BY_TYPE: dict[str, Audience] = {
    AssetType.DASHBOARD: Audience.DASHBOARD,
    AssetType.DATASET: Audience.TABLE,
    AssetType.CHART: Audience.CHART,
    AssetType.FEATURE: Audience.FEATURE,
    AssetType.PRIMARY_KEY: Audience.FEATURE,
    AssetType.JOB: Audience.JOB,
}
_BY_SERVING = {True: Audience.SERVING, None: Audience.MAYBE_SERVING, False: Audience.REGISTERED}


@dataclass(frozen=True, slots=True)
class Hit:
    asset: Ref
    via: Via
    hops: int
    columns: tuple[str, ...]
    path: tuple[str, ...]
    serving_rule: str = ""
    how: str = ""
    certain: bool = True
    reads: tuple[str, ...] = ()
    inputs_known: bool = False

    @property
    def remark(self) -> str:
        """Say in a few words how sure it is that this asset is affected."""
        if self.reads:
            sureness = f"reads {listed(self.reads, 2)}"
        elif self.certain:
            sureness = ""
        else:
            sureness = "reads the table, not known to use this" if self.inputs_known else "possibly"
        return ", ".join(filter(None, [sureness, self.how and f"through {self.how}"]))


@dataclass(frozen=True, slots=True)
class ImpactGroup:
    audience: Audience
    total: int
    hits: tuple[Hit, ...]


@dataclass(frozen=True, slots=True)
class Impact:
    groups: tuple[ImpactGroup, ...] = ()
    blind_spots: tuple[str, ...] = ()
    blind_total: int = 0

    def hits(self, *audiences: Audience) -> list[Hit]:
        return [hit for group in self.groups if group.audience in audiences for hit in group.hits]


def audience(item: Reached) -> Audience | None:
    """Return the asset's group on a card. Runs, MLflow inputs, model groups and deployments have none."""
    kind = urns.entity_type(item.urn)
    if kind == AssetType.MODEL or (kind == AssetType.DASHBOARD and item.serving_rule):  # An ML exposure.
        return _BY_SERVING[item.serving]
    return None if is_mlflow_input(item.urn) else _BY_TYPE.get(kind)


def summarise(
    catalog: Catalog, *reaches: Reach, kept: int = MAX_LISTED, unread: Sequence[str] = ()
) -> Impact:
    """Merge reaches into one impact, keeping an asset's first hit. `unread` adds blind spots."""
    totals: Counter[Audience] = Counter()
    members: dict[Audience, list[Reached]] = {group: [] for group in Audience}
    counted: set[str] = set()
    for reach in reaches:
        nodes, numbers = reach.graph.nodes, reach.numbers
        if counted:
            numbers = numbers[[nodes[number] not in counted for number in numbers.tolist()]]
        if reach is not reaches[-1]:
            counted.update(nodes[number] for number in numbers.tolist())
        codes = audiences(reach.graph)[numbers]
        for code, group in enumerate(Audience):
            found = numbers[codes == code]
            unread_inputs, uncertain = ~reach.reads[found], ~reach.certain[found]
            doubt = unread_inputs * np.uint8(4) + uncertain * np.uint8(2) + reach.inputs_known[found]
            totals[group] += len(found)
            members[group] += map(reach.item, found[np.argsort(doubt, kind="stable")[:kept]].tolist())
    groups = []
    for group, items in members.items():
        if totals[group]:
            hits = (to_hit(catalog, item) for item in sorted(items, key=_order)[:kept])
            groups.append(ImpactGroup(group, totals[group], tuple(hits)))
    unseen = {spot: reach for reach in reaches for spot in reach.unseen}
    worded = (spot.worded(reach.graph.catalog).summary for spot, reach in islice(unseen.items(), kept))
    return Impact(tuple(groups), (*unread, *worded)[:kept], len(unread) + len(unseen))


def _order(item: Reached) -> tuple[object, ...]:
    return not item.reads, not item.certain, item.inputs_known, item.hops, item.urn


def audiences(graph: Graph) -> IntArray:
    """Return what `audience` says of each node, as its place in Audience, or -1."""
    codes, order = np.full(len(graph.nodes), -1, dtype=np.int8), list(Audience)
    for kind, group in _BY_TYPE.items():
        codes[graph.catalog.starting(f"urn:li:{kind}:")] = order.index(group)
    codes[graph.catalog.starting(MLFLOW_INPUT_PREFIX)] = -1
    for serves, group in _BY_SERVING.items():
        codes[[number for number, state in graph.serving.items() if state is serves]] = order.index(group)
    return codes


def as_of(impact: Impact, catalog: Catalog) -> Impact:
    """Regroup the hits by whether each model is serving now."""
    totals = {group.audience: group.total - len(group.hits) for group in impact.groups}
    hits: dict[Audience, list[Hit]] = {group: [] for group in Audience}
    for group in impact.groups:
        for hit in group.hits:
            if group.audience not in _BY_SERVING.values():
                hits[group.audience].append(hit)
            elif catalog.members(hit.asset.urn):
                state, rule = serving(catalog, hit.asset.urn)
                hits[_BY_SERVING[state]].append(replace(hit, serving_rule=rule))
    groups = (ImpactGroup(kind, totals.get(kind, 0) + len(each), tuple(each)) for kind, each in hits.items())
    return replace(impact, groups=tuple(group for group in groups if group.total))


def to_hit(catalog: Catalog, item: Reached) -> Hit:
    path = path_names(catalog, item.path)
    return Hit(
        *(catalog.ref(item.urn), item.via, item.hops, item.columns, path, item.serving_rule),
        *(item.how, item.certain, tuple(stop.column for stop in item.reads), item.inputs_known),
    )


def path_names(catalog: Catalog, steps: Sequence[PathStep]) -> tuple[str, ...]:
    path = []
    for urn, column in steps:
        name = catalog.name(urn)
        if is_mlflow_input(urn):
            path.append(f"{name} (MLflow input)")
        elif urns.entity_type(urn) == AssetType.RUN:
            path.append(f"run {name}")
        else:
            path.append(f"{name}.{column}" if column else name)
    return tuple(path)
