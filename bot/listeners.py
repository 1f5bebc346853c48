"""Questions, and the clicks on one finding's card. Each is committed before Slack is acknowledged."""

from contextlib import suppress
from dataclasses import dataclass

from slack_bolt import Ack, App
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from analysis.findings import State
from analysis.questions import Ask, Intent
from blocks import forms
from blocks.actions import OUTCOMES, Action, decode_ask
from blocks.answers import recall_form
from blocks.frame import Cards
from blocks.kit import Json
from bot.approvals import Approvals
from bot.intake import AFTER_ACK, Intake, person_in, submission
from bot.opening import Opener
from bot.parser import as_typed, parse
from bot.submissions import FieldError, recall_ask
from ledger.inbox import Export, Question
from ledger.outbox import Address

_AT_ONE_CLICK = (State.APPROVED, State.RESOLVED)


@dataclass(frozen=True)
class Listeners:
    intake: Intake
    approvals: Approvals
    opener: Opener
    cards: Cards
    command: str

    def register(self, app: App) -> None:
        for action, outcome in OUTCOMES.items():
            if outcome in _AT_ONE_CLICK:
                app.action(action)(self.decide)
            else:
                app.action(action)(self.open_form)
                app.view(outcome)(self.submit)
        app.action(Action.DETAILS)(self.open_details)
        app.action(Action.RETRY)(self.retry)
        app.action(Action.ASK)(self.choice)
        app.action(Action.CSV)(self.export)
        app.action(Action.PICTURE)(self.export)
        app.action(Action.DOWNLOAD)(self.export)
        app.action(Action.RECALL)(self.start_recall)
        app.action(Action.RELEASE)(self.propose_release)
        app.view(recall_form.CALLBACK)(self.submit_recall)
        app.command(self.command)(self.slash_command)
        app.event("app_mention")(self.mention)
        app.event("message")(self.direct_message)

    def decide(self, ack: Ack, body: Json, action: Json) -> None:
        with self.intake.click(ack, body):
            name = action["action_id"]
            self.approvals.decide(
                person_in(body),
                action["value"],
                OUTCOMES[name],
                with_unknown=name == Action.APPROVE_WITH_UNKNOWN,
            )

    def retry(self, ack: Ack, body: Json, action: Json) -> None:
        with self.intake.click(ack, body):
            self.approvals.retry(person_in(body), action["value"])

    def open_form(self, ack: Ack, body: Json, action: Json, client: WebClient) -> None:
        with self.intake.click(ack, body):
            outcome = OUTCOMES[action["action_id"]]
            case = self.approvals.open_case(body["user"]["id"], action["value"], outcome)
            self.opener.open(
                client, body, case, lambda shown: forms.form(self.cards.of(shown), shown, outcome)
            )

    def open_details(self, ack: Ack, body: Json, action: Json, client: WebClient) -> None:
        with self.intake.click(ack, body):
            case = self.approvals.look_up(action["value"])
            self.opener.open(client, body, case, self.cards.details)

    def submit(self, ack: Ack, body: Json, view: Json) -> None:
        with submission(ack):
            self.approvals.decide(person_in(body), view["private_metadata"], State(view["callback_id"]), view)
            ack()

    def slash_command(self, ack: Ack, command: Json, client: WebClient) -> None:
        text, to = as_typed(command.get("text", "")), Address(response_url=command["response_url"])
        if (ask := parse(text)).intent is Intent.RECALL and not ask.day:
            # If the form cannot be opened now, the answer has a button for it.
            with suppress(SlackApiError):
                to = _waiting_modal(client, command["trigger_id"])
        self.intake.ask(command["trigger_id"], Question(text, to, command["user_id"]))
        ack()

    def start_recall(self, ack: Ack, body: Json, action: Json, client: WebClient) -> None:
        with self.intake.click(ack, body):
            to = _waiting_modal(client, body["trigger_id"])
            self.intake.ask(
                body["trigger_id"], _clicked(body, to, Ask(Intent.RECALL, (action["value"].strip(),)))
            )

    def submit_recall(self, ack: Ack, body: Json, view: Json) -> None:
        try:
            question = _clicked(body, Address(view_id=view["id"]), recall_ask(view))
        except FieldError as error:
            ack(response_action="errors", errors=error.errors)
        else:
            self.intake.ask(body["trigger_id"], question, AFTER_ACK)
            ack(response_action="update", view=recall_form.waiting())

    def propose_release(self, ack: Ack, body: Json, action: Json) -> None:
        with self.intake.click(ack, body):
            to = Address(response_url=body["response_url"])
            self.intake.ask(body["trigger_id"], _clicked(body, to, Ask(Intent.RELEASE, (action["value"],))))

    def choice(self, ack: Ack, body: Json, action: Json) -> None:
        with self.intake.click(ack, body):
            # The answer replaces the clicked message, so the whole channel reads it unless that was private.
            channel = None if body["container"].get("is_ephemeral") else body["channel"]["id"]
            to = Address(channel, response_url=body["response_url"], replace=True)
            self.intake.ask(
                body["trigger_id"],
                Question(action["value"], to, body["user"]["id"], ask=decode_ask(action["value"])),
            )

    def export(self, ack: Ack, body: Json, action: Json) -> None:
        # A file cannot be private within a channel, and the bot may not even be a member of this one.
        if body["container"].get("is_ephemeral"):
            to = Address(user=body["user"]["id"])
        else:
            to = Address(body["channel"]["id"], body["message"].get("thread_ts") or body["message"]["ts"])
        with self.intake.click(ack, body):
            clicked = Address(response_url=body["response_url"])
            export = Export(action["action_id"], to)
            self.intake.ask(
                body["trigger_id"],
                Question(
                    action["value"], clicked, body["user"]["id"], export, ask=decode_ask(action["value"])
                ),
            )

    def mention(self, event: Json) -> None:
        self._ask_in_message(event, event.get("thread_ts") or event["ts"])

    def direct_message(self, event: Json) -> None:
        self._ask_in_message(event, event.get("thread_ts"))

    def _ask_in_message(self, event: Json, thread_ts: str | None) -> None:
        # A message's channel and ts cover both a redelivery and an edit, which comes with a new event id.
        question = Question(
            as_typed(event.get("text", "")), Address(event["channel"], thread_ts), event["user"]
        )
        self.intake.ask(f"{event['channel']}:{event['ts']}", question)


def _clicked(body: Json, to: Address, ask: Ask) -> Question:
    return Question("", to, body["user"]["id"], ask=ask)


def _waiting_modal(client: WebClient, trigger_id: str) -> Address:
    """Opens an empty form, to be filled in from the inbox, since a trigger lasts only three seconds."""
    return Address(view_id=client.views_open(trigger_id=trigger_id, view=recall_form.waiting())["view"]["id"])
