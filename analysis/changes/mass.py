"""Remembers deleted assets, so that one that returns is compared with how it was last seen."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.losses import carries_data, is_refilled, is_stripped, linked_urns

_MASS = 10
_DEFINITION = ("columns", "sql")
_REMEMBERED = timedelta(days=30)


def is_mass(assets: Collection[str]) -> bool:
    return sum(map(carries_data, assets)) >= _MASS


def tombstone(asset: Asset, now: datetime) -> Asset:
    """Keeps an asset that DataHub no longer has as if soft-deleted.

    A digest is never negative, so a negative one marks the tombstone, and is the time of the deletion.
    """
    return replace(asset, removed=True, digest=-int(now.timestamp()))


def is_tombstone(asset: Asset) -> bool:
    return asset.digest < 0


def is_expired(asset: Asset, now: datetime) -> bool:
    return is_tombstone(asset) and now.timestamp() + asset.digest > _REMEMBERED.total_seconds()


def worth_remembering(known: Mapping[str, Asset], gone: Collection[str]) -> set[str]:
    """Picks the deleted entities to keep: those with data, and the runs, queries and deployments they name.

    A deployment that vanishes without its model leaves no tombstone, which would say that the model has
    stopped serving when that is unknown.
    """
    assets = {urn for urn in gone if carries_data(urn) and urns.entity_type(urn) != AssetType.DEPLOYMENT}
    return assets | {other for urn in assets for other in linked_urns(known[urn]) if other in gone}


def forgettable(assets: Mapping[str, Asset], now: datetime) -> set[str]:
    """Finds the expired tombstones that no live asset names, so that nothing changes when they go."""
    expired = {urn for urn, asset in assets.items() if is_expired(asset, now)}
    live = (asset for asset in assets.values() if not asset.removed)
    return expired and expired.difference(chain.from_iterable(map(linked_urns, live)))


def returning(known: Mapping[str, Asset], changed: Mapping[str, Asset], after_loss: bool) -> set[str]:
    """Finds the assets that are back from a deletion or, `after_loss`, whose schema or lineage is."""
    pairs = [(known[urn], now) for urn, now in changed.items() if urn in known and not now.removed]
    undeleted = {now.urn for was, now in pairs if was.removed}
    back = undeleted | {now.urn for was, now in pairs if after_loss and is_refilled(was, now)}
    return back if is_mass(back) else undeleted


def is_mass_return(known: Mapping[str, Asset], returned: Collection[str], deleted_at: datetime) -> bool:
    """Whether many are back, or the first of those that were deleted at that time."""
    buried = (known[urn].digest for urn in returned if carries_data(urn))
    return is_mass(returned) or -int(deleted_at.timestamp()) in buried


def before_refill(lost: Asset, was: Asset, now: Asset) -> Asset:
    """Returns what to compare `now` with: as it `was`, with any `lost` schema or SQL that is back."""
    columns = was.columns or (lost.columns if now.columns else ())
    return replace(was, columns=columns, sql=was.sql or (lost.sql if now.sql else ()))


def lost_definitions(
    earlier: Mapping[str, Asset],
    known: Mapping[str, Asset],
    after: Mapping[str, Asset],
    changed: Iterable[str],
    now: datetime,
) -> dict[str, Asset]:
    """Makes tombstones with the last schema and SQL of the assets that are in the catalog without them.

    To lose either whole is no change, so a column dropped meanwhile shows only against these.
    """
    lost = dict(earlier)
    for urn in changed:
        if (was := known.get(urn)) and is_stripped(was, after[urn], _DEFINITION):
            older = lost.get(urn, was)
            last = Asset(urn, columns=was.columns or older.columns, sql=was.sql or older.sql)
            lost[urn] = tombstone(last, now)
    return {
        urn: was for urn, was in lost.items() if urn in after and is_stripped(was, after[urn], _DEFINITION)
    }


def as_last_seen(catalog: Catalog, returned: Collection[str]) -> Catalog:
    """Returns the catalog as if these had never been deleted."""
    assets = (replace(a, removed=False) if a.urn in returned else a for a in catalog.assets.values())
    return catalog.with_assets(assets)
