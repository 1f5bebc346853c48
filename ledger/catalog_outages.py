"""What is remembered of DataHub's catalog shrinking: the outage that is on, and the recent losses."""

from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Connection

from analysis.catalog.assets import Asset
from analysis.catalog.losses import EntityGroup
from analysis.catalog.outage import GRADUAL, LossTracker
from analysis.changes.assess import NO_LONGER_IN_CATALOG
from analysis.findings import State
from ledger import checkpoints, findings, tables
from ledger.codec import encode
from ledger.mirror_parts import pack_assets
from ledger.mirror_rows import assets_in

_Value = TypeVar("_Value")
_OUTAGE, _LOSSES, _RETURN = "catalog outage", "catalog losses", "catalog return"
_DEFINITIONS = "lost definitions"


@dataclass(frozen=True)
class _Loss:
    at: datetime
    net: tuple[tuple[str, str, int], ...]  # A group's type and platform, and how much it shrank by.


def current(connection: Connection) -> LossTracker | None:
    return _read(connection, _OUTAGE, LossTracker | None, None)


def keep(connection: Connection, outage: LossTracker | None) -> None:
    checkpoints.put(connection, _OUTAGE, encode(outage))


def end(connection: Connection) -> None:
    """Forgets the outage, and the losses that led up to it."""
    keep(connection, None)
    checkpoints.put(connection, _LOSSES, "")


def accept(connection: Connection, outage_id: str, user_id: str) -> bool:
    """Has the next sweep take the catalog as it is. False if that outage is over."""
    outage = current(connection)
    if outage is None or outage.id != outage_id:
        return False
    keep(connection, replace(outage, accepted_by=outage.accepted_by or user_id))
    return True


def recent_losses(connection: Connection, now: datetime) -> Counter[EntityGroup]:
    total = Counter[EntityGroup]()
    for loss in _recent(connection, now):
        total.update({EntityGroup(kind, platform): number for kind, platform, number in loss.net})
    return total


def add_losses(connection: Connection, net: Mapping[EntityGroup, int], now: datetime) -> None:
    """Records a sweep's losses. Growth is kept only as far as it makes up for recent ones."""
    earlier = recent_losses(connection, now)
    capped = ((group, max(number, -max(earlier[group], 0))) for group, number in net.items())
    if rows := tuple((group.type, group.platform, number) for group, number in capped if number):
        checkpoints.put(connection, _LOSSES, encode([*_recent(connection, now), _Loss(now, rows)]))


def expect_return(connection: Connection, deleted_at: datetime | None) -> None:
    """Records a mass deletion until the one notice of its return, which may take many sweeps."""
    checkpoints.put(connection, _RETURN, encode(deleted_at))


def last_mass_deletion(connection: Connection) -> datetime | None:
    """Returns the time of the last mass deletion, unless its return has been told."""
    return _read(connection, _RETURN, datetime | None, None)


def lost_definitions(connection: Connection) -> list[Asset]:
    """The last schema and SQL of each asset that DataHub has without them. Empty if the mark is damaged."""
    try:
        return assets_in(b64decode(checkpoints.read(connection, _DEFINITIONS))) or []
    except ValueError:
        return []


def keep_lost_definitions(connection: Connection, assets: list[Asset]) -> None:
    checkpoints.put(connection, _DEFINITIONS, b64encode(pack_assets(assets)).decode() if assets else "")


def reopen_findings(connection: Connection, returned: Collection[str], now: datetime) -> None:
    """Opens again the findings that were withdrawn only because one of these assets was deleted."""
    row = tables.findings.c
    of_deleted = (row.state == State.WITHDRAWN) & row.note.endswith(NO_LONGER_IN_CATALOG)
    for case in findings.cases_where(connection, of_deleted) if returned else ():
        if case.finding.subject in returned and findings.compare_and_set(connection, case, state=State.OPEN):
            reopened = replace(case, version=case.version + 1, state=State.OPEN)
            note = "its asset is back in the catalog"
            findings.revise(connection, reopened, case.finding, note, now, outdates=True)


def _recent(connection: Connection, now: datetime) -> list[_Loss]:
    losses: list[_Loss] = _read(connection, _LOSSES, list[_Loss], [])
    return [loss for loss in losses if abs(now - loss.at) < GRADUAL]


def _read(connection: Connection, name: str, kind: Any, default: _Value) -> _Value:
    """Reads a checkpoint. One that is unreadable counts as unset, and the next sweep works it out again."""
    try:
        return checkpoints.decoded(connection, name, kind, default)
    except ValueError:
        return default
