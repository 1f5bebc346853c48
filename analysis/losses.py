"""Tells a catalog that has lost its contents from one in which people have deleted things.

An asset is missing if DataHub no longer has it, or has it without its schema, lineage or SQL. Losses are
counted in the whole catalog, in each type of entity, and on each platform, since sources fail one at a time.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from analysis import urns
from analysis.assets import DESCRIPTIVE, Asset, AssetType
from analysis.twins import same_table

# DataHub's own clean-up deletes runs and queries in bulk, so of these types only a total loss is suspect.
_SUPPORTING = DESCRIPTIVE | {AssetType.RUN}

_FEW, _MANY = 5, 20
_SHARE_OF_FEW, _SHARE_OF_MANY = 0.5, 0.2
_NEARLY_ALL = 0.75

_SUBSTANCE = ("columns", "edges", "column_edges", "sql")
# A restore brings an entity back an aspect at a time, so during an outage these count as well.
_LABELS = ("name", "queries", "owners", "tags", "terms", "aliases", "status", "domains")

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


class Group(NamedTuple):
    """The entities of one type, perhaps on one platform. Naming neither, every asset that carries data."""

    type: str = ""
    platform: str = ""

    @property
    def plural(self) -> str:
        noun = _NOUNS.get(AssetType(self.type), self.type) if self.type else "asset"
        return f"{self.platform} {'queries' if noun == AssetType.QUERY else noun + 's'}".strip()


_EVERYTHING = Group()


class Shortfall(NamedTuple):
    group: Group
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
        """Those that nobody has marked as deleted."""
        return self.vanished | self.stripped


@dataclass(frozen=True)
class Shrinkage:
    """Losses too large to believe."""

    shortfalls: tuple[Shortfall, ...]  # The widest group first.
    is_empty: bool
    is_explicit: bool  # Only soft deletions make it too large.

    @property
    def is_nearly_all(self) -> bool:
        group, missing, total = self.shortfalls[0]
        return group == _EVERYTHING and missing >= _NEARLY_ALL * total


def find_losses(
    known: Mapping[str, Asset], changed: Mapping[str, Asset], gone: Iterable[str], with_labels: bool = False
) -> Losses:
    """`with_labels` also counts an asset as stripped that has lost all its tags, its owners or the like."""
    pairs = [(known[urn], now) for urn, now in changed.items() if urn in known]
    stripped = (
        now.urn
        for was, now in pairs
        if _is_stripped(was, now, _SUBSTANCE)
        or (with_labels and (_is_stripped(was, now, _LABELS) or _has_lost_twin(was, now)))
    )
    return Losses(
        frozenset(urn for urn in gone if not known[urn].removed),
        frozenset(urn for urn in stripped if not changed[urn].removed),
        frozenset(now.urn for was, now in pairs if now.removed and not was.removed and carries_data(now.urn)),
    )


def implausible(
    known: Mapping[str, Asset], changed: Mapping[str, Asset], losses: Losses, earlier: Mapping[Group, int]
) -> Shrinkage | None:
    """None for ordinary deletions. `earlier` is how much each group has shrunk by in recent sweeps."""
    if not (losses.unexplained or losses.soft_deleted):
        return None
    # What returns from a deletion counts too, since it may return stripped.
    present = (urn for urn, was in known.items() if not (was.removed and changed.get(urn, was).removed))
    sizes, unexplained, deleted = tally(present), tally(losses.unexplained), tally(losses.soft_deleted)
    shortfalls, is_explicit = [], True
    for group in unexplained + deleted:
        before = max(earlier.get(group, 0), 0) if unexplained[group] else 0
        missing, total = unexplained[group] + before, sizes[group] + before
        if _is_too_many(group, missing, total):
            is_explicit = False
        elif group.type in _SUPPORTING or missing + deleted[group] < max(_FEW, _NEARLY_ALL * total):
            continue
        shortfalls.append(Shortfall(group, missing + deleted[group], total))
    if not shortfalls:
        return None
    shortfalls.sort(key=lambda short: (bool(short.group.type), bool(short.group.platform), -short.missing))
    is_empty = 0 < sizes[_EVERYTHING] <= (unexplained + deleted)[_EVERYTHING] and not any(
        carries_data(urn) and not asset.removed and not _is_bare(asset) for urn, asset in changed.items()
    )
    return Shrinkage(tuple(shortfalls), is_empty, is_explicit)


def net_losses(known: Mapping[str, Asset], changed: Mapping[str, Asset], losses: Losses) -> Counter[Group]:
    """How much each group shrinks by without explanation. Negative where more comes than goes."""
    net = tally(losses.unexplained)
    for urn, now in changed.items():
        was = known.get(urn)
        if not now.removed and (was is None or was.removed or is_refilled(was, now)):
            net.subtract(_groups(urn))
    return net


def needs_second_look(known: Mapping[str, Asset], losses: Losses) -> bool:
    """Whether these could be the edge of an outage that began or ended while DataHub was being read."""
    if any(map(carries_data, losses.unexplained)):
        return True
    lost = tally(losses.unexplained)
    sizes = tally(urn for urn, asset in known.items() if not asset.removed) if lost else lost
    return any(number >= _SHARE_OF_FEW * sizes[group] for group, number in lost.items())


def is_refilled(was: Asset, now: Asset) -> bool:
    return _is_stripped(now, was, _SUBSTANCE)


def carries_data(urn: str) -> bool:
    return urns.entity_type(urn) not in _SUPPORTING


def tally(assets: Iterable[str]) -> Counter[Group]:
    return Counter(group for urn in assets for group in _groups(urn))


def _groups(urn: str) -> Collection[Group]:
    kind = urns.entity_type(urn)
    return {_EVERYTHING, Group(kind), Group(kind, urns.platform(urn))} if carries_data(urn) else [Group(kind)]


def _is_too_many(group: Group, missing: int, total: int) -> bool:
    if group.type in _SUPPORTING:
        return missing >= max(_MANY, total)
    if missing >= total:
        return missing >= (_FEW if group.platform else 2 if group.type else 1)
    return (missing >= _FEW and missing > _SHARE_OF_FEW * total) or (
        missing >= _MANY and missing >= _SHARE_OF_MANY * total
    )


def _is_bare(asset: Asset) -> bool:
    """It has no more than its key, from which a feature takes its name."""
    return not any(getattr(asset, name) for name in (*_SUBSTANCE, *_LABELS) if name != "name")


def _is_stripped(was: Asset, now: Asset, aspects: Iterable[str]) -> bool:
    return any(getattr(was, name) and not getattr(now, name) for name in aspects)


def _has_lost_twin(was: Asset, now: Asset) -> bool:
    """Twins of one name are also known by the edge between them, and DataHub may never pair them again."""
    return not now.siblings and any(not same_table(was.urn, sibling) for sibling in was.siblings)
