"""Reads the whole catalog and says how it differs from the mirror."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from analysis import urns
from analysis.assets import DESCRIPTIVE, Asset
from connectors.datahub.aspects import ASPECTS, to_asset
from connectors.datahub.client import DataHub, Entity, ForbiddenError

log = logging.getLogger(__name__)


@dataclass
class Differences:
    changed: dict[str, Asset] = field(default_factory=dict)
    gone: set[str] = field(default_factory=set)
    settling: dict[str, datetime] = field(default_factory=dict)  # Since when each asset has lacked an edge.


def sweep(datahub: DataHub, known: Mapping[str, Asset]) -> Differences:
    """Raises if any page fails: part of a catalog says nothing about what was deleted."""
    found = Differences(gone=set(known))

    def see(entity: Entity) -> None:
        if asset := to_asset(*entity):
            found.gone.discard(asset.urn)
            if asset != known.get(asset.urn):
                found.changed[asset.urn] = asset

    def unseen(entity_type: str) -> list[str]:
        return sorted(urn for urn in found.gone if urns.entity_type(urn) == entity_type)

    for entity_type, aspects in ASPECTS.items():
        try:
            for entity in datahub.scroll(entity_type, aspects):
                see(entity)
            # Scroll lists from the search index, which lags; only the database can say what is gone.
            for entity in datahub.get_many(entity_type, unseen(entity_type), aspects):
                see(entity)
        except ForbiddenError as error:
            if entity_type not in DESCRIPTIVE:
                raise
            log.warning("Keeping the %s entities as they were. %s", entity_type, error)
            found.gone.difference_update(unseen(entity_type))
    return found
