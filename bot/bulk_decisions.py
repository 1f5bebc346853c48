"""Decides all the findings of a shared card. Each is its own decision, on the version that was shown."""

from dataclasses import dataclass

from analysis.findings.bundles import Bulk, Member, seal
from analysis.findings.finding import Decision
from blocks import bundles, refusals
from blocks.kit import Json
from bot.approvals import Approvals, RequestRefusedError
from ledger import findings, outbox, routing
from ledger.database import Database
from ledger.inbox import Batch


@dataclass(frozen=True)
class BulkDecisions:
    database: Database
    approvals: Approvals

    def shown(self, user_id: str, value: str, bulk: Bulk) -> list[Member]:
        """Returns the findings that the button covered, if unchanged and if the person may decide any."""
        number, _, sealed = value.partition(":")
        bundle, rights = number_in(number), self.approvals.rights(user_id)
        with self.database.read() as connection:
            members = list(filter(bulk.covers, routing.members(connection, bundle)))
            if not (rights.is_listed or any(map(rights.may_decide, routing.of_bundle(connection, bundle)))):
                raise RequestRefusedError(refusals.not_an_approver(user_id, bool(rights.approvers)))
        if members and seal(members) == sealed:
            return members
        with self.database.write() as connection:
            outbox.redraw(connection, bundle, self.approvals.clock())
        raise RequestRefusedError(bundles.moved_on())

    def decide(self, user_id: str, batch: Batch) -> Json:
        """Records each decision. It is safe to repeat, since what was decided has a new version."""
        refused = []
        for value in batch.seen:
            try:
                self.approvals.record(
                    value, Decision(batch.outcome, user_id, batch.user_name, batch.at, batch.note)
                )
            except RequestRefusedError as error:
                refused.append(error.notice)
        return bundles.recorded(batch.outcome, refused, len(batch.seen))

    def page(self, bundle: int, page: int, holding: int | None = None) -> Json:
        """Draws a page of the list, or the one that holds that finding."""
        with self.database.read() as connection:
            ids = [member.id for member in routing.members(connection, bundle)]
            page = ids.index(holding) // bundles.PAGE if holding in ids else page
            shown = [
                findings.by_id(connection, number) for number in ids[page * bundles.PAGE :][: bundles.PAGE]
            ]
        if not shown:
            raise RequestRefusedError(refusals.out_of_date(None))
        return bundles.review([case for case in shown if case], page, len(ids))


def number_in(text: str) -> int:
    """Reads an id from a button's value. Anything else gives 0, which is no id."""
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else 0
