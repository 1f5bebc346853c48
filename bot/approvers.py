"""Who may decide: listed members, the members of listed user groups, and if so set the asset's owners."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis.findings.finding import Case
from ledger import checkpoints, directory
from ledger.checkpoints import PeriodicTask

OWNERS, MEMBERS, GUESTS = "owners", "members", "guests"
# A copy of the groups that is older than this may still list someone who was removed.
_TRUSTED = timedelta(hours=1)


@dataclass(frozen=True)
class Rights:
    """What one person may decide."""

    ids: frozenset[str]  # Their own, and their groups'.
    approvers: frozenset[str]

    @classmethod
    def of(cls, connection: Connection, user_id: str, approvers: frozenset[str], now: datetime) -> "Rights":
        is_stale = checkpoints.is_due(connection, PeriodicTask.GROUPS, _TRUSTED, now)
        return cls(
            frozenset({user_id, *(() if is_stale else directory.groups_of(connection, user_id))}), approvers
        )

    @property
    def is_listed(self) -> bool:
        return not self.ids.isdisjoint(self.approvers)

    def owns(self, case: Case) -> bool:
        return case.routing is not None and not self.ids.isdisjoint(case.routing.owners)

    def may_decide(self, case: Case) -> bool:
        return self.is_listed or (OWNERS in self.approvers and self.owns(case))
