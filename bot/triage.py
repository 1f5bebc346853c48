"""The listeners for sorting through many findings: a shared card, snoozes, held-back cards and Home."""

import re
from dataclasses import dataclass

from slack_bolt import Ack, App
from slack_sdk import WebClient

from analysis.findings.bundles import Bulk
from analysis.findings.delivery import Unsent
from analysis.questions import Ask, Intent
from blocks import actions, bundles, refusals, snoozes
from blocks.actions import Action
from blocks.kit import Json
from bot.approvals import RequestRefusedError
from bot.bulk_decisions import BulkDecisions, number_in
from bot.handlers.snoozing import Snoozing
from bot.intake import AFTER_ACK, Intake, person_in, submission
from bot.submissions import reason_in
from ledger import findings, routing
from ledger.inbox import Batch, Question
from ledger.outbox import Address


@dataclass(frozen=True)
class Triage:
    intake: Intake
    bulk_decisions: BulkDecisions
    snoozing: Snoozing

    def register(self, app: App) -> None:
        for bulk in Bulk:
            app.action(bulk)(self.open_all)
            app.view(bulk)(self.submit_all)
        app.action(Action.REVIEW)(self.review)
        app.action(re.compile(f"^{Action.PAGE}_"))(self.review)
        app.action(Action.POST)(self.post_card)
        app.action(Action.SNOOZE)(self.open_snooze)
        app.view(snoozes.CALLBACK)(self.submit_snooze)
        app.action(Action.UNSNOOZE)(self.end_snooze)
        app.action(Action.REFRESH)(self.refresh_home)
        app.event("app_home_opened")(self.home_opened)

    def open_all(self, ack: Ack, body: Json, action: Json, client: WebClient) -> None:
        with self.intake.click(ack, body):
            bulk, value = Bulk(action["action_id"]), action["value"]
            members = self.bulk_decisions.shown(person_in(body), value, bulk)
            client.views_open(trigger_id=body["trigger_id"], view=bundles.form(bulk, value, members))

    def submit_all(self, ack: Ack, body: Json, view: Json) -> None:
        with submission(ack):
            person, bulk = person_in(body), Bulk(view["callback_id"])
            members = self.bulk_decisions.shown(person, view["private_metadata"], bulk)
            seen = tuple(map(actions.encode, members))
            note = "" if bulk is Bulk.APPROVE else reason_in(view)
            batch = Batch(bulk.outcome, seen, person.name, self.intake.clock(), note)
            question = Question("", Address(view_id=view["id"]), person.id, batch=batch)
            self.intake.ask(body["trigger_id"], question, AFTER_ACK)
            ack(response_action="update", view=bundles.recording(len(seen)))

    def review(self, ack: Ack, body: Json, action: Json, client: WebClient) -> None:
        with self.intake.click(ack, body):
            bundle, _, page = action["value"].partition(":")
            view = self.bulk_decisions.page(number_in(bundle), number_in(page))
            if "view" in body:
                client.views_update(view_id=body["view"]["id"], view=view)
            else:
                client.views_open(trigger_id=body["trigger_id"], view=view)

    def post_card(self, ack: Ack, body: Json, action: Json, client: WebClient) -> None:
        with self.intake.click(ack, body):
            with self.intake.database.read() as connection:
                case = findings.by_id(connection, number_in(action["value"]))
            if case is None:
                raise RequestRefusedError(refusals.out_of_date(None))
            if case.held in (Unsent.SNOOZED, Unsent.OUT_OF_SCOPE, Unsent.ROUTE_UNKNOWN):
                self.bulk_decisions.approvals.require_approver(body["user"]["id"], case)
            with self.intake.database.write() as connection:
                routing.ask_for_card(connection, case, self.intake.clock())
            if "view" in body:
                client.views_update(
                    view_id=body["view"]["id"], view=self.bulk_decisions.page(case.bundle or 0, 0, case.id)
                )
            else:
                self.intake.tell(body, refusals.card_asked_for(case))

    def open_snooze(self, ack: Ack, body: Json, action: Json, client: WebClient) -> None:
        with self.intake.click(ack, body):
            client.views_open(
                trigger_id=body["trigger_id"], view=self.snoozing.form(person_in(body), action["value"])
            )

    def submit_snooze(self, ack: Ack, body: Json, view: Json) -> None:
        with submission(ack):
            self.snoozing.submit(person_in(body), view)
            ack()

    def end_snooze(self, ack: Ack, body: Json, action: Json) -> None:
        with self.intake.click(ack, body):
            to = Address(response_url=body["response_url"])
            self.intake.ask(
                body["trigger_id"],
                Question("", to, body["user"]["id"], ask=Ask(Intent.UNSNOOZE, (action["value"],))),
            )

    def refresh_home(self, ack: Ack, body: Json) -> None:
        self._draw_home(body["trigger_id"], body["user"]["id"])
        ack()

    def home_opened(self, body: Json, event: Json) -> None:
        self._draw_home(body["event_id"], event["user"])

    def _draw_home(self, key: str, user_id: str) -> None:
        self.intake.ask(key, Question("", Address(home=user_id), user_id))
