"""Who owns what an asset reaches. Owners are DataHub's, as on a card, and a metric's are its asset's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Ref
from analysis.catalog.catalog import Catalog
from analysis.graph.impact import BEFORE_METRICS, Audience, audiences
from analysis.graph.reach import Reach
from analysis.wording import count, listed

METRIC = "metric"
# These are on no card, and are listed only for the sake of their owners.
_IF_OWNED: dict[str, str] = {AssetType.MODEL_GROUP: "model group", AssetType.DEPLOYMENT: "deployment"}
_ORDER = [
    *BEFORE_METRICS,
    METRIC,
    *(kind for kind in Audience if kind not in BEFORE_METRICS),
    *_IF_OWNED.values(),
]


@dataclass(frozen=True, slots=True)
class Owner:
    urn: str
    name: str
    is_removed: bool = False

    @property
    def label(self) -> str:
        return self.name + " (deleted in DataHub)" * self.is_removed


@dataclass(frozen=True, slots=True)
class Affected:
    asset: Ref  # A metric's has no URN.
    kind: str  # The noun that counts it, such as "serving model".
    certain: bool
    owners: tuple[Owner, ...]


@dataclass(frozen=True)
class Ownership:
    owners: tuple[Owner, ...]
    by_owner: dict[Owner, list[Affected]]  # Whoever owns a serving model comes first.
    unowned: list[Affected]
    hidden_metrics: int = 0  # Those that are reached, and that the reader may not see.
    blind_spots: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """The rest of a sentence that begins with the subject, such as "is owned by Finance."."""
        return f"is owned by {_named(self.owners)}." if self.owners else "has no owner recorded in DataHub."

    @property
    def advice(self) -> str:
        """Says whom else to warn of a change to it."""
        others = [owner for owner in self.by_owner if owner not in self.owners and not owner.is_removed]
        said = [f"Before changing it, {'also ' * bool(self.owners)}warn {_named(others)}."] if others else []
        if self.unowned:
            live = listed([item.asset.name for item in self.unowned if item.kind in BEFORE_METRICS])
            among = f", including {live}" * bool(live)
            said.append(f"It reaches {count(len(self.unowned), 'asset')} with no owner{among}.")
        if not (self.by_owner or self.unowned or self.hidden_metrics):
            said.append("The catalog records nothing downstream of it.")
        elif not (said or self.hidden_metrics):
            said.append("What it is recorded to reach has no other owner.")
        if self.hidden_metrics:
            said.append(f"It reaches {count(self.hidden_metrics, METRIC)} whose alerts are private.")
        if self.blind_spots:
            said.append("Others may need a warning too, since the lineage has gaps.")
        return " ".join(said)


def owners_of(catalog: Catalog, assets: Iterable[str]) -> tuple[Owner, ...]:
    found = dict.fromkeys(owner for urn in assets for owner in catalog.owners(urn))
    return tuple(Owner(urn, catalog.name(urn), catalog.is_removed(urn)) for urn in found)


def affected_by(reach: Reach) -> Iterator[Affected]:
    """Yields what is reached, the nearest first, without working out any path."""
    graph, catalog, kinds = reach.graph, reach.graph.catalog, list(Audience)
    for number, code in zip(reach.numbers.tolist(), audiences(graph)[reach.numbers].tolist(), strict=True):
        owners = owners_of(catalog, [node := graph.nodes[number]])
        if kind := kinds[code] if code >= 0 else _IF_OWNED.get(urns.entity_type(node)) if owners else None:
            yield Affected(catalog.ref(node), kind, bool(reach.certain[number]), owners)


def grouped(affected: Sequence[Affected]) -> tuple[dict[Owner, list[Affected]], list[Affected]]:
    """Returns what each owner has, and what has no owner left. What matters most comes first."""
    by_owner: dict[Owner, list[Affected]] = {}
    ordered = sorted(affected, key=lambda item: (_ORDER.index(item.kind), not item.certain))
    for item in ordered:
        for owner in item.owners:
            by_owner.setdefault(owner, []).append(item)
    return by_owner, [item for item in ordered if all(owner.is_removed for owner in item.owners)]


def _named(owners: Sequence[Owner]) -> str:
    return listed([owner.label for owner in owners], 5)
