"""Slack's events, clicks and commands. Each is committed before it is acknowledged, within 3 seconds."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

from slack_bolt import Ack, App
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from analysis.findings import State
from blocks import forms, modals, recall_form, refusals
from blocks.actions import OUTCOMES, Action
from blocks.kit import Json
from blocks.links import Links
from bot.approvals import Approvals, Person, RefusedError
from bot.submissions import FieldError, recall_question
from bot.typed import Intent, as_typed, parse
from ledger import inbox, outbox
from ledger.database import Database
from ledger.inbox import Export, Question
from ledger.outbox import Address, Reply

log = logging.getLogger(__name__)

_AT_ONE_CLICK = (State.APPROVED, State.RESOLVED)
# An answer that reached the modal before the acknowledgement would be overwritten by it.
_AFTER_ACK = timedelta(seconds=1)


@dataclass(frozen=True)
class Listeners:
    database: Database
    approvals: Approvals
    links: Links
    command: str
    clock: Callable[[], datetime]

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
        with self._click(ack, body):
            name = action["action_id"]
            self.approvals.decide(
                _person(body),
                action["value"],
                OUTCOMES[name],
                with_unknown=name == Action.APPROVE_WITH_UNKNOWN,
            )

    def retry(self, ack: Ack, body: Json, action: Json) -> None:
        with self._click(ack, body):
            self.approvals.retry(_person(body), action["value"])

    def open_form(self, ack: Ack, body: Json, action: Json, client: WebClient) -> None:
        with self._click(ack, body):
            outcome = OUTCOMES[action["action_id"]]
            case = self.approvals.open_case(_person(body), action["value"], outcome)
            client.views_open(trigger_id=body["trigger_id"], view=forms.form(case, outcome))

    def open_details(self, ack: Ack, body: Json, action: Json, client: WebClient) -> None:
        with self._click(ack, body):
            case = self.approvals.look_up(action["value"])
            client.views_open(trigger_id=body["trigger_id"], view=modals.details(case, self.links))

    def submit(self, ack: Ack, body: Json, view: Json) -> None:
        try:
            self.approvals.decide(_person(body), view["private_metadata"], State(view["callback_id"]), view)
        except FieldError as error:
            ack(response_action="errors", errors=error.errors)
        except Exception as error:
            ack(response_action="update", view=forms.refusal(_notice(error)))
        else:
            ack()

    def slash_command(self, ack: Ack, command: Json, client: WebClient) -> None:
        text, to = as_typed(command.get("text", "")), Address(response_url=command["response_url"])
        if (ask := parse(text)).intent is Intent.RECALL and not ask.day:
            # If the form cannot be opened now, the answer has a button for it.
            with suppress(SlackApiError):
                to = _waiting_modal(client, command["trigger_id"])
        self._ask(command["trigger_id"], Question(text, to, command["user_id"]))
        ack()

    def start_recall(self, ack: Ack, body: Json, action: Json, client: WebClient) -> None:
        with self._click(ack, body):
            to = _waiting_modal(client, body["trigger_id"])
            self._ask(body["trigger_id"], Question(f"recall {action['value']}", to, body["user"]["id"]))

    def submit_recall(self, ack: Ack, body: Json, view: Json) -> None:
        try:
            question = Question(recall_question(view), Address(view_id=view["id"]), body["user"]["id"])
        except FieldError as error:
            ack(response_action="errors", errors=error.errors)
        else:
            self._ask(body["trigger_id"], question, _AFTER_ACK)
            ack(response_action="update", view=recall_form.waiting())

    def propose_release(self, ack: Ack, body: Json, action: Json) -> None:
        with self._click(ack, body):
            to = Address(response_url=body["response_url"])
            self._ask(body["trigger_id"], Question(f"release {action['value']}", to, body["user"]["id"]))

    def choice(self, ack: Ack, body: Json, action: Json) -> None:
        with self._click(ack, body):
            to = Address(response_url=body["response_url"], replace=True)
            self._ask(body["trigger_id"], Question(action["value"], to, body["user"]["id"]))

    def export(self, ack: Ack, body: Json, action: Json) -> None:
        # A file cannot be private within a channel, and the bot may not even be a member of this one.
        if body["container"].get("is_ephemeral"):
            to = Address(user=body["user"]["id"])
        else:
            to = Address(body["channel"]["id"], body["message"].get("thread_ts") or body["message"]["ts"])
        with self._click(ack, body):
            clicked = Address(response_url=body["response_url"])
            export = Export(action["action_id"], to)
            self._ask(body["trigger_id"], Question(action["value"], clicked, body["user"]["id"], export))

    def mention(self, event: Json) -> None:
        self._ask_in_message(event, event.get("thread_ts") or event["ts"])

    def direct_message(self, event: Json) -> None:
        if event.get("channel_type") == "im" and not event.get("subtype"):
            self._ask_in_message(event, event.get("thread_ts"))

    def _ask_in_message(self, event: Json, thread_ts: str | None) -> None:
        # A message's channel and ts cover both a redelivery and an edit, which comes with a new event id.
        if not event.get("bot_id"):
            question = Question(
                as_typed(event.get("text", "")), Address(event["channel"], thread_ts), event["user"]
            )
            self._ask(f"{event['channel']}:{event['ts']}", question)

    def _ask(self, key: str, question: Question, delay: timedelta = timedelta()) -> None:
        with self.database.write() as connection:
            inbox.receive(connection, key, question, self.clock() + delay)

    @contextmanager
    def _click(self, ack: Ack, body: Json) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            notice, to = _notice(error), Address(response_url=body["response_url"])
            with self.database.write() as connection:
                outbox.reply(connection, Reply(to, notice), self.clock())
        ack()


def _waiting_modal(client: WebClient, trigger_id: str) -> Address:
    """A trigger lasts three seconds, so the form opens empty and is filled in from the inbox."""
    return Address(view_id=client.views_open(trigger_id=trigger_id, view=recall_form.waiting())["view"]["id"])


def _notice(error: Exception) -> Json:
    if isinstance(error, RefusedError):
        return error.notice
    reference = uuid4().hex[:8]
    log.error("A click failed (%s)", reference, exc_info=error)
    return refusals.broken(reference)


def _person(body: Json) -> Person:
    user = body["user"]
    return Person(user["id"], user.get("username") or user.get("name") or user["id"])
