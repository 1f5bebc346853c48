"""Where the catalog cannot tell what something reaches."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import is_mlflow_input


class BlindSpotReason(StrEnum):
    NO_COLUMN_LINEAGE = "no_column_lineage"
    UNREADABLE_SQL = "unreadable_sql"
    NOT_IN_CATALOG = "not_in_catalog"
    DELETED = "deleted"
    NO_UPSTREAM = "no_upstream"


@dataclass(frozen=True, slots=True)
class BlindSpot:
    urn: str
    reason: BlindSpotReason
    summary: str


class RawBlindSpot(NamedTuple):
    """A blind spot before it is put in words. Of thousands, a card shows a few."""

    urn: str
    reason: BlindSpotReason
    other: str = ""  # The table that it reads or its reader, or why its SQL is unreadable.

    def worded(self, catalog: Catalog) -> BlindSpot:
        urn, name = self.urn, catalog.name(self.urn)
        match self.reason:
            case BlindSpotReason.NO_COLUMN_LINEAGE if is_mlflow_input(urn):
                summary = f"MLflow does not record which columns of {catalog.name(self.other)} each run reads"
            case BlindSpotReason.NO_COLUMN_LINEAGE:
                reader = f"{name} ({urns.platform(urn) or urns.entity_type(urn)})"
                summary = f"{reader} does not record which columns of {catalog.name(self.other)} it reads"
            case BlindSpotReason.UNREADABLE_SQL:
                summary = f"{name} may join or filter on it: its SQL {self.other}"
            case BlindSpotReason.NOT_IN_CATALOG:
                summary = f"{name} is named in lineage but was never ingested"
            case BlindSpotReason.DELETED:
                summary = f"{name} was deleted, though {catalog.name(self.other)} still reads it"
            case BlindSpotReason.NO_UPSTREAM:
                summary = f"{name} is serving, but no table is recorded upstream"
        return BlindSpot(urn, self.reason, summary)
