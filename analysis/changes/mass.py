"""The deletion of many assets at once, and their return."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from analysis.assets import Asset
from analysis.catalog import Catalog
from analysis.losses import carries_data, is_refilled

_MASS = 10
_TOMBSTONE = -1  # In place of a digest, which is never negative.


def is_mass(assets: Collection[str]) -> bool:
    return sum(map(carries_data, assets)) >= _MASS


def tombstone(asset: Asset) -> Asset:
    """Keeps an asset that DataHub no longer has as if soft-deleted, to compare it with should it return."""
    return replace(asset, removed=True, digest=_TOMBSTONE)


def is_tombstone(asset: Asset) -> bool:
    return asset.digest == _TOMBSTONE


def returned_together(known: Mapping[str, Asset], changed: Mapping[str, Asset], after_loss: bool) -> set[str]:
    """The assets that are back from a mass deletion. `after_loss` adds those whose schema or lineage is."""
    back = {
        urn
        for urn, now in changed.items()
        if (was := known.get(urn))
        and not now.removed
        and (was.removed or (after_loss and is_refilled(was, now)))
    }
    return back if is_mass(back) else {urn for urn in back if is_tombstone(known[urn])}


def as_last_seen(catalog: Catalog, returned: Collection[str]) -> Catalog:
    """The catalog as if these had never been deleted."""
    assets = (replace(a, removed=False) if a.urn in returned else a for a in catalog.assets.values())
    return Catalog(assets, catalog.serving_rules, catalog.sql_readings)
