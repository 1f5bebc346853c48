"""A reach cut down to what a card shows: the first few of each kind of asset, with totals."""

from dataclasses import dataclass
from enum import StrEnum

from analysis import urns
from analysis.assets import AssetType, Ref
from analysis.catalog import Catalog
from analysis.reach import Reach, Reached, Via
from analysis.twins import is_stand_in

KEPT = 20


class Audience(StrEnum):
    """In the order of a card. The value is the noun that it counts them with."""

    SERVING = "serving model"
    MAYBE_SERVING = "possibly serving model"
    REGISTERED = "registered model"
    DASHBOARD = "dashboard"
    TABLE = "table"
    CHART = "chart"
    FEATURE = "feature"
    JOB = "job"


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


@dataclass(frozen=True, slots=True)
class Group:
    audience: Audience
    total: int
    hits: tuple[Hit, ...]


@dataclass(frozen=True, slots=True)
class Impact:
    groups: tuple[Group, ...] = ()
    blind_spots: tuple[str, ...] = ()
    blind_total: int = 0

    def includes(self, *audiences: Audience) -> bool:
        return any(group.audience in audiences for group in self.groups)


def audience(item: Reached) -> Audience | None:
    """None for what only connects others: runs, stand-ins, model groups and deployments."""
    kind = urns.entity_type(item.urn)
    if kind == AssetType.MODEL:
        return _BY_SERVING[item.serving]
    return None if is_stand_in(item.urn) else _BY_TYPE.get(kind)


def summarise(catalog: Catalog, reach: Reach, kept: int = KEPT) -> Impact:
    members: dict[Audience | None, list[Reached]] = {}
    for item in sorted(reach.reached, key=lambda item: list(Via).index(item.via)):
        members.setdefault(audience(item), []).append(item)
    groups = tuple(
        Group(group, len(members[group]), tuple(_hit(catalog, item) for item in members[group][:kept]))
        for group in Audience
        if group in members
    )
    return Impact(groups, tuple(spot.summary for spot in reach.blind_spots[:kept]), len(reach.blind_spots))


def _hit(catalog: Catalog, item: Reached) -> Hit:
    path = []
    for urn, column in item.path:
        name = catalog.name(urn)
        if is_stand_in(urn):
            path.append(f"{name} (MLflow input)")
        elif urns.entity_type(urn) == AssetType.RUN:
            path.append(f"run {name}")
        else:
            path.append(f"{name}.{column}" if column else name)
    return Hit(catalog.ref(item.urn), item.via, item.hops, item.columns, tuple(path), item.serving_rule)
