"""Tells a catalog that has lost its contents from one in which people have deleted things.

An asset is missing if DataHub no longer has it, or has it without its schema, lineage or SQL. Losses are
counted in the whole catalog, in each type of entity, and on each platform, since sources fail one at a time.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import DESCRIPTIVE, Asset, AssetType
from analysis.catalog.packed import PackedColumns
from analysis.catalog.twins import same_table

# DataHub's own clean-up deletes runs and queries in bulk, so of these types only a total loss is suspect.
_SUPPORTING = DESCRIPTIVE | {AssetType.RUN}

_FEW, _MANY = 5, 20
_SHARE_OF_FEW, _SHARE_OF_MANY = 0.5, 0.2
_NEARLY_ALL, _CLEANED_UP = 0.75, 0.1

_SUBSTANCE = ("columns", "edges", "column_edges", "sql")
# A restore brings an entity back an aspect at a time, so during an outage these count as well.
_LABELS = ("name", "queries", "owners", "tags", "terms", "aliases", "status", "domains", "properties")

_NOUNS = {
    AssetType.JOB: "job",
    AssetType.RUN: "run",
    AssetType.FEATURE: "feature",
    AssetType.PRIMARY_KEY: "primary key",
    AssetType.FEATURE_TABLE: "feature table",
    AssetType.MODEL: "model",
    AssetType.MODEL_GROUP: "model group",
    AssetType.DEPLOYMENT: "deployment",
    AssetType.FIELD: "labelled column",
    AssetType.USER: "user",
    AssetType.GROUP: "group",
    AssetType.TERM: "glossary term",
}


class EntityGroup(NamedTuple):
    """The entities of one type, perhaps on one platform. The default is every asset that carries data."""

    type: str = ""
    platform: str = ""

    @property
    def plural(self) -> str:
        noun = _NOUNS.get(AssetType(self.type), self.type) if self.type else "asset"
        return f"{self.platform} {'queries' if noun == AssetType.QUERY else noun + 's'}".strip()


_EVERYTHING = EntityGroup()


class Shortfall(NamedTuple):
    group: EntityGroup
    missing: int
    total: int

    def __str__(self) -> str:
        return f"{self.missing:,} of {self.total:,} {self.group.plural}"


@dataclass(frozen=True)
class Losses:
    """The assets that the mirror holds and one reading of DataHub lacks."""

    vanished: frozenset[str]
    stripped: frozenset[str]  # Still there, but without a whole aspect that they had.
    soft_deleted: frozenset[str]

    @property
    def unexplained(self) -> frozenset[str]:
        """Return the missing assets that nobody has marked as deleted."""
        return self.vanished | self.stripped

    def __bool__(self) -> bool:
        return bool(self.vanished or self.stripped or self.soft_deleted)


@dataclass(frozen=True)
class Shrinkage:
    """Losses too large to believe."""

    shortfalls: tuple[Shortfall, ...]  # The widest group first.
    is_empty: bool
    is_explicit: bool  # Only soft deletions make it too large.

    @property
    def groups(self) -> frozenset[EntityGroup]:
        return frozenset(short.group for short in self.shortfalls)

    @property
    def is_most(self) -> bool:
        return self.is_empty or self._share_of_catalog > _SHARE_OF_FEW

    @property
    def is_nearly_all(self) -> bool:
        return self._share_of_catalog >= _NEARLY_ALL

    @property
    def _share_of_catalog(self) -> float:
        group, missing, total = self.shortfalls[0]
        return missing / total if group == _EVERYTHING else 0


def find_losses(
    known: Mapping[str, Asset], changed: Mapping[str, Asset], gone: Iterable[str], with_labels: bool = False
) -> Losses:
    """Find the assets that vanished, lost an aspect or were soft-deleted. Labels count if asked for."""
    pairs = [(known[urn], now) for urn, now in changed.items() if urn in known]
    stripped = (
        now.urn
        for was, now in pairs
        if is_stripped(was, now, _SUBSTANCE) or (with_labels and _has_lost_labels(was, now))
    )
    return Losses(
        frozenset(urn for urn in gone if not known[urn].removed),
        frozenset(urn for urn in stripped if not changed[urn].removed),
        frozenset(now.urn for was, now in pairs if now.removed and not was.removed and carries_data(now.urn)),
    )


def find_shrinkage(
    known: Mapping[str, Asset],
    changed: Mapping[str, Asset],
    losses: Losses,
    earlier: Mapping[EntityGroup, int],
    added: Mapping[EntityGroup, int],
) -> Shrinkage | None:
    """Report losses too large to believe, or None for ordinary deletions and replaced entities.

    `earlier` is how much each group shrank by in recent sweeps. `added` is how many entities the mirror has
    gained in each while it has kept the missing ones.
    """
    if not losses:
        return None
    # What returns from a deletion counts too, if it returns stripped.
    sizes = tally(urn for urn, was in known.items() if not was.removed or urn in losses.stripped)
    sizes -= Counter(added)
    replacements = count_additions(known, changed, losses) + Counter(added)
    unexplained, deleted = tally(losses.unexplained), tally(losses.soft_deleted)
    shortfalls, is_explicit = [], True
    for group in unexplained + deleted:
        before = max(earlier.get(group, 0), 0) if unexplained[group] else 0
        missing, total, replaced = unexplained[group] + before, sizes[group] + before, replacements[group]
        lost = missing + deleted[group]
        if _is_too_many(group, missing, replaced, total):
            is_explicit = False
        elif group.type in _SUPPORTING or lost - replaced < max(_FEW, _NEARLY_ALL * total):
            continue
        shortfalls.append(Shortfall(group, lost, max(total, lost)))
    if not shortfalls:
        return None
    shortfalls.sort(key=lambda short: (bool(short.group.type), bool(short.group.platform), -short.missing))
    is_empty = 0 < sizes[_EVERYTHING] <= (unexplained + deleted)[_EVERYTHING] and not any(
        carries_data(urn) and not asset.removed and not _is_bare(asset) for urn, asset in changed.items()
    )
    return Shrinkage(tuple(shortfalls), is_empty, is_explicit)


def count_additions(
    known: Mapping[str, Asset], changed: Mapping[str, Asset], losses: Losses
) -> Counter[EntityGroup]:
    """Count the new or restored entities in each group. One with nothing but a key does not count."""
    return tally(
        urn
        for urn, now in changed.items()
        if (urn not in known or known[urn].removed)
        and not (now.removed or urn in losses.stripped or (carries_data(urn) and _is_bare(now)))
    )


def net_losses(
    known: Mapping[str, Asset], changed: Mapping[str, Asset], losses: Losses
) -> Counter[EntityGroup]:
    """Count each group's unexplained losses, less its gains. The count is negative if it grew."""
    net = tally(losses.unexplained)
    for urn, now in changed.items():
        was = known.get(urn)
        if not now.removed and (was is None or was.removed or is_refilled(was, now)):
            net.subtract(_groups(urn))
    return net


def needs_second_look(known: Mapping[str, Asset], losses: Losses) -> bool:
    """Tell whether to read again, because an outage may have begun or ended during the read."""
    if any(map(carries_data, losses.unexplained)):
        return True
    lost = tally(losses.unexplained)
    sizes = tally(urn for urn, asset in known.items() if not asset.removed) if lost else lost
    return any(number >= _SHARE_OF_FEW * sizes[group] for group, number in lost.items())


def is_only_clean_up(known: Mapping[str, Asset], missing: Collection[str]) -> bool:
    """Tell whether these are only the few runs, queries and the like that DataHub deletes every day."""
    if any(map(carries_data, missing)):
        return False
    sizes = tally(known if missing else ())
    return all(number <= max(1, _CLEANED_UP * sizes[group]) for group, number in tally(missing).items())


def within(groups: Collection[EntityGroup], assets: Iterable[str]) -> set[str]:
    return {urn for urn in assets if any(group in groups for group in _groups(urn))}


def total_in(groups: Collection[EntityGroup], numbers: Mapping[EntityGroup, int]) -> int:
    """Adds up a tally over these groups, leaving out each that lies inside another."""

    def is_inside_another(group: EntityGroup) -> bool:
        wider = {EntityGroup(group.type), *([] if group.type in _SUPPORTING else [_EVERYTHING])} - {group}
        return not wider.isdisjoint(groups)

    return sum(numbers.get(group, 0) for group in groups if not is_inside_another(group))


def linked_urns(asset: Asset) -> set[str]:
    """Return the URNs in the asset's lineage, siblings and queries."""
    return {*(end for edge in asset.edges for end in edge), *asset.siblings, *asset.queries}


def is_refilled(was: Asset, now: Asset) -> bool:
    return is_stripped(now, was, _SUBSTANCE)


def carries_data(urn: str) -> bool:
    return urns.entity_type(urn) not in _SUPPORTING


def tally(assets: Iterable[str]) -> Counter[EntityGroup]:
    return Counter(group for urn in assets for group in _groups(urn))


def _groups(urn: str) -> Collection[EntityGroup]:
    kind = urns.entity_type(urn)
    if kind in _SUPPORTING:
        return [EntityGroup(kind)]
    return {_EVERYTHING, EntityGroup(kind), EntityGroup(kind, urns.platform(urn))}


def _is_too_many(group: EntityGroup, missing: int, replaced: int, total: int) -> bool:
    net = missing - replaced
    if group.type in _SUPPORTING:
        return missing >= max(_MANY, total) and net > _SHARE_OF_FEW * total
    if group == _EVERYTHING and net >= total > 0:
        return True
    return (net >= _FEW and net > _SHARE_OF_FEW * total) or (net >= _MANY and net >= _SHARE_OF_MANY * total)


def _is_bare(asset: Asset) -> bool:
    """Tell whether the asset has nothing but its key. The name is ignored, as it can come from the key."""
    return not any(getattr(asset, name) for name in (*_SUBSTANCE, *_LABELS) if name != "name")


def is_stripped(was: Asset, now: Asset, aspects: Iterable[str]) -> bool:
    """Tell whether the asset has lost the whole of any of these fields."""
    return any(getattr(was, name) and not getattr(now, name) for name in aspects)


def _has_lost_labels(was: Asset, now: Asset) -> bool:
    had, has = (PackedColumns.of(asset.columns).any_labelled for asset in (was, now))
    # Only a differently named sibling counts, since same-named twins stay paired by their edge.
    has_lost_twin = not now.siblings and any(not same_table(was.urn, sibling) for sibling in was.siblings)
    return (had and not has) or is_stripped(was, now, _LABELS) or has_lost_twin
