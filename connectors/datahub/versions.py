"""The retained versions of each table's schema, SQL and lineage, with when and by whom each was written."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType
from analysis.errors import HeadwaterError
from analysis.recall.periods import from_millis
from connectors.datahub.aspects import to_asset
from connectors.datahub.client import DataHub, Stamped

RETAINED = 20

# The fields of an Asset that each aspect fills.
_FIELDS = {
    "schemaMetadata": ("columns",),
    "viewProperties": ("sql",),
    "upstreamLineage": ("edges", "column_edges", "queries"),
}
_NO_RUN = "no-run-id-provided"
_NOT_A_PERSON = re.compile(
    r"unknown|_.*|datahub|dbt_executor|dbt_ingestion|admin|(svc|service|ci)[-_].*|(.*[-_.])?bot",
    re.IGNORECASE,
)
# How long a write may wait in DataHub's queue between its caller's stamp and the database's.
_QUEUE_DELAY = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Version:
    urn: str
    aspect: str
    content: Asset  # Only the aspect's own fields are filled.
    at: datetime
    run: str  # The ingestion run that wrote it, if that is still known.
    person: str  # The URN of the user who wrote it, unless a connector or the server did.

    def laid_over(self, asset: Asset) -> Asset:
        return replace(asset, **{name: getattr(self.content, name) for name in _FIELDS[self.aspect]})


def read_versions(datahub: DataHub, tables: Sequence[str]) -> list[list[Version]]:
    """Read the versions of each aspect that has changed, oldest first and without mere restamps.

    A request names one version of each aspect, so all the tables step back together, a version a round.
    """
    trails: dict[tuple[str, str], list[Version]] = {}
    wanted = {urn: dict.fromkeys(_FIELDS, 0) for urn in tables}
    for _ in range(RETAINED):
        asked, wanted = wanted, {}
        for found in datahub.get_versions(AssetType.DATASET, asked):
            number = asked[found.urn][found.aspect]
            is_untouched = not number and found.version <= 1
            # A server that ignores the version header answers with the latest again.
            is_another = number and found.version not in (0, number)
            if is_untouched or is_another or (version := _version(found)) is None:
                continue
            trail = trails.setdefault((found.urn, found.aspect), [])
            if trail and trail[-1].content == version.content:
                trail.pop()
            trail.append(version)
            if (older := (number or found.version) - 1) > 0:
                wanted.setdefault(found.urn, {})[found.aspect] = older
    return [trail[::-1] for trail in trails.values() if len(trail) > 1]


def _version(found: Stamped) -> Version | None:
    """Build a Version from a stored aspect, or return None if it is malformed or undated."""
    metadata = found.system_metadata
    caller = metadata.get("aspectModified") or {}
    called_at = from_millis(caller.get("time"))
    at = from_millis(found.audit_stamp.get("time")) or called_at
    try:
        content = to_asset(found.urn, {found.aspect: found.value})
    except HeadwaterError:
        return None
    if at is None or content is None:
        return None
    content = replace(content, columns=tuple(replace(c, tags=(), terms=()) for c in content.columns))
    run = "" if metadata.get("runId") == _NO_RUN else metadata.get("runId") or ""
    # The server's own writes leave the previous editor's stamp in place.
    stamp = caller if called_at and at - called_at <= _QUEUE_DELAY else found.audit_stamp
    # Each later run that finds the value unchanged puts its own id on it.
    is_same_run = (from_millis(metadata.get("lastObserved")) or at) - at <= timedelta(minutes=1)
    # An ingestion is stamped with its token's owner, who need not have changed anything.
    person = "" if run else _person(stamp)
    return Version(found.urn, found.aspect, content, at, run if is_same_run else "", person)


def _person(stamp: Mapping[str, Any]) -> str:
    actor = stamp.get("actor")
    urn = str(actor.get("urn") if isinstance(actor, dict) else actor)
    is_user = urns.entity_type(urn) == AssetType.USER
    return urn if is_user and not _NOT_A_PERSON.fullmatch(urns.qualified_name(urn)) else ""
