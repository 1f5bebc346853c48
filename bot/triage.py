"""The listeners for many findings at once: a shared card, snoozes, held-back cards, an outage and Home."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass

from slack_bolt import Ack, App

from analysis.findings.bundles import Bulk
from analysis.findings.delivery import Unsent
from analysis.questions import Ask, Intent
from blocks import actions, bundles, catalog_notices, refusals, snoozes
from blocks.actions import Action
from blocks.kit import Json
from bot.approvals import RequestRefusedError
from bot.bulk_decisions import BulkDecisions, number_in
from bot.handlers.snoozing import Snoozing
from bot.intake import AFTER_ACK, Click, Intake, name_of, submission
from bot.submissions import reason_in
from ledger import catalog_outages, findings, routing
from ledger.inbox import Batch, Question
from ledger.outbox import Address

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Triage:
    intake: Intake
    bulk_decisions: BulkDecisions
    snoozing: Snoozing

    def register(self, app: App) -> None:
        buttons: dict[str | re.Pattern[str], Callable[[Click], None]] = {
            Action.REVIEW: self.review,
            re.compile(f"^{Action.PAGE}_"): self.review,
            Action.POST: self.post_card,
            Action.SNOOZE: self.open_snooze,
            Action.UNSNOOZE: self.end_snooze,
            Action.ACCEPT_CATALOG: self.accept_catalog,
        }
        for bulk in Bulk:
            buttons[bulk] = self.open_all
            app.view(bulk)(self.submit_all)
        for action, handle in buttons.items():
            app.action(action)(self.intake.listener(handle))
        app.view(snoozes.CALLBACK)(self.submit_snooze)
        app.action(Action.REFRESH)(self.refresh_home)
        app.event("app_home_opened")(self.home_opened)

    def open_all(self, click: Click) -> None:
        bulk = Bulk(click.action_id)
        members = self.bulk_decisions.shown(click.user_id, click.value, bulk)
        click.open(bundles.form(bulk, click.value, members))

    def submit_all(self, ack: Ack, body: Json, view: Json) -> None:
        with submission(ack):
            user, bulk = body["user"], Bulk(view["callback_id"])
            members = self.bulk_decisions.shown(user["id"], view["private_metadata"], bulk)
            seen = tuple(map(actions.encode, members))
            note = "" if bulk is Bulk.APPROVE else reason_in(view)
            batch = Batch(bulk.outcome, seen, name_of(user), self.intake.clock(), note)
            question = Question("", Address(view_id=view["id"]), user["id"], batch=batch)
            self.intake.ask(body["trigger_id"], question, AFTER_ACK)
            ack(response_action="update", view=bundles.recording(len(seen)))

    def review(self, click: Click) -> None:
        bundle, _, page = click.value.partition(":")
        view = self.bulk_decisions.page(number_in(bundle), number_in(page))
        if modal := click.body.get("view"):
            click.client.views_update(view_id=modal["id"], view=view)
        else:
            click.open(view)

    def post_card(self, click: Click) -> None:
        case = self.intake.database.query(findings.by_id, number_in(click.value))
        if case is None:
            raise RequestRefusedError(refusals.out_of_date(None))
        if case.held in (Unsent.SNOOZED, Unsent.OUT_OF_SCOPE, Unsent.ROUTE_UNKNOWN):
            self.bulk_decisions.approvals.require_approver(click.user_id, case)
        with self.intake.database.write() as connection:
            routing.ask_for_card(connection, case, self.intake.clock())
        if modal := click.body.get("view"):
            view = self.bulk_decisions.page(case.bundle or 0, 0, case.id)
            click.client.views_update(view_id=modal["id"], view=view)
        else:
            self.intake.tell(click.body, refusals.card_asked_for(case))

    def open_snooze(self, click: Click) -> None:
        click.open(self.snoozing.form(click.user_id, click.value))

    def submit_snooze(self, ack: Ack, body: Json, view: Json) -> None:
        with submission(ack):
            self.snoozing.submit(body["user"]["id"], view)
            ack()

    def end_snooze(self, click: Click) -> None:
        self.intake.ask_by_click(click, Ask(Intent.UNSNOOZE, (click.value,)))

    def accept_catalog(self, click: Click) -> None:
        """Takes an approver's word that a shrunken catalog is no outage."""
        self.bulk_decisions.approvals.require_listed(click.user_id)
        with self.intake.database.write() as connection:
            if not catalog_outages.accept(connection, click.value, click.user_id):
                raise RequestRefusedError(catalog_notices.outage_is_over())
        log.info("%s says that what DataHub’s catalog lacks was deleted on purpose.", click.user_id)
        self.intake.tell(click.body, catalog_notices.will_accept())

    def refresh_home(self, ack: Ack, body: Json) -> None:
        self._draw_home(body["trigger_id"], body["user"]["id"])
        ack()

    def home_opened(self, body: Json, event: Json) -> None:
        self._draw_home(body["event_id"], event["user"])

    def _draw_home(self, key: str, user_id: str) -> None:
        self.intake.ask(key, Question("", Address(home=user_id), user_id))
