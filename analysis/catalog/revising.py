"""Makes the next catalog from the last and a few changed assets, at a cost that follows the change."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from analysis.catalog import layout, urns
from analysis.catalog.assets import DESCRIPTIVE, Asset, AssetType
from analysis.catalog.catalog import Catalog, SqlReadings, Standing
from analysis.catalog.layout import NodeLayout
from analysis.catalog.twins import find_twins, twin_pairs

_MOST_CHANGED = 0.2  # Of the catalog. Beyond that, to start afresh is quicker.
_FEW = 100


class Revision(NamedTuple):
    catalog: Catalog
    touched: frozenset[str]
    is_local: bool  # Whether every other asset stands as it did, so that the graph can be revised too.

    def is_only_history(self, before: Catalog) -> bool:
        """Whether all that it touches are runs that repeat their job, and queries that no asset names."""
        return all(
            urns.entity_type(urn) in (AssetType.RUN, AssetType.QUERY)
            and not any(urn in side.numbers or side.query_readers.get(urn) for side in (before, self.catalog))
            for urn in self.touched
        )


def revise(
    before: Catalog,
    changed: Mapping[str, Asset],
    gone: Collection[str],
    readings: SqlReadings,
    known: NodeLayout | None = None,
) -> Revision:
    """Pass the layout as `known` only if it was computed for exactly the new assets."""
    assets, touched = {**before.assets, **changed}, frozenset({*changed, *gone})
    for urn in gone:
        assets.pop(urn, None)
    if len(touched) <= _FEW + _MOST_CHANGED * len(assets) and (
        standing := _standing(before, assets, touched)
    ):
        after = Catalog(assets, before.serving_rules, readings, standing=standing)
        if revised := known or layout.revise(before, after, touched):
            after.inherit(before, revised, touched)
            return Revision(after, touched, True)
    return Revision(Catalog(assets, before.serving_rules, readings, known), touched, False)


def _standing(before: Catalog, assets: Mapping[str, Asset], touched: Collection[str]) -> Standing | None:
    """Returns the twins and the deleted, or None if they differ for anything that other assets may name."""
    (twins, removed), new_tables = before.standing, dict[str, Asset]()
    flipped = set()
    for urn in touched:
        was, now, kind = before.assets.get(urn), assets.get(urn), urns.entity_type(urn)
        if (urn in removed) != bool(now and now.removed):
            is_old_run = kind == AssetType.RUN and urn not in removed and urn not in before.numbers
            if not (kind in DESCRIPTIVE or is_old_run):
                return None
            flipped.add(urn)
        had, has = ({*map(frozenset, twin_pairs([asset] if asset else []))} for asset in (was, now))
        if had != has:
            ends = {end for pair in had | has for end in pair}
            if not now or any(end in before.assets or end in before.numbers or end in twins for end in ends):
                return None
            new_tables[urn] = now
    return Standing(
        {**twins, **find_twins(new_tables)} if new_tables else twins,
        removed ^ flipped if flipped else removed,
    )
