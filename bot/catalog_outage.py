"""The listener for the button by which an approver says that a shrunken catalog is no outage."""

import logging
from dataclasses import dataclass

from slack_bolt import Ack, App

from blocks import catalog_notices, refusals
from blocks.actions import Action
from blocks.kit import Json
from bot.approvals import Approvals, RequestRefusedError
from bot.intake import Intake
from ledger import catalog_outages

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CatalogOutage:
    intake: Intake
    approvals: Approvals

    def register(self, app: App) -> None:
        app.action(Action.ACCEPT_CATALOG)(self.accept)

    def accept(self, ack: Ack, body: Json, action: Json) -> None:
        with self.intake.click(ack, body):
            user_id = body["user"]["id"]
            if not self.approvals.rights(user_id).is_listed:
                raise RequestRefusedError(refusals.not_an_approver(user_id, bool(self.approvals.approvers)))
            with self.intake.database.write() as connection:
                if not catalog_outages.accept(connection, action["value"], user_id):
                    raise RequestRefusedError(catalog_notices.outage_is_over())
            log.info("%s says that what DataHub’s catalog lacks was deleted on purpose.", user_id)
            self.intake.tell(body, catalog_notices.will_accept())
