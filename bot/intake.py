"""What all listeners share: the way into the inbox, and what a person is told when their click fails."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

from slack_bolt import Ack
from slack_sdk import WebClient

from analysis.questions import Ask
from blocks import forms, kit, refusals
from blocks.kit import Json
from bot.approvals import RequestRefusedError
from bot.submissions import FieldError
from connectors.slack.client import SlackError
from ledger import inbox, outbox
from ledger.database import Database
from ledger.inbox import Question
from ledger.outbox import Address, Reply

log = logging.getLogger(__name__)

# An answer that reached the modal before the acknowledgement would be overwritten by it.
AFTER_ACK = timedelta(seconds=1)


@dataclass(frozen=True)
class Click:
    action_id: str
    value: str
    user_id: str
    body: Json
    client: WebClient

    def open(self, view: Json) -> Address:
        """Opens a modal, which Slack allows for three seconds after the click."""
        opened = self.client.views_open(trigger_id=self.body["trigger_id"], view=view)
        return Address(view_id=opened["view"]["id"])


@dataclass(frozen=True)
class Intake:
    database: Database
    clock: Callable[[], datetime]
    questions_a_minute: int

    def ask(self, key: str, question: Question, delay: timedelta = timedelta()) -> bool:
        """Queues a question, and says whether it did.

        Past the person's rate it is dropped, unless it is a decision or draws Home.
        """
        now, to = self.clock(), question.reply_to
        with self.database.write(only=f"questions of {question.user}") as connection:
            asked = 0
            if not (question.batch or to.home):
                asked = inbox.count_question(connection, question.user, key, timedelta(minutes=1), now)
            if asked <= self.questions_a_minute:
                inbox.receive(connection, key, question, now + delay)
            # A modal says that it is waiting until it is told otherwise.
            elif asked == self.questions_a_minute + 1 or to.view_id:
                outbox.reply(connection, self._too_many(question), now + delay)
        return asked <= self.questions_a_minute

    def ask_by_click(self, click: Click, ask: Ask, to: Address | None = None) -> None:
        """Queues what a button asks. Without `to`, the answer goes to the person, where they clicked."""
        key, user = click.body["trigger_id"], click.user_id
        if _is_on_home(click.body):
            # Home has no response URL, so the answer is a direct message, and Home is drawn again after it.
            self.ask(key, Question("", to or Address(user=user), user, ask=ask))
            self.ask(f"{key}:home", Question("", Address(home=user), user), AFTER_ACK)
        else:
            self.ask(key, Question("", to or Address(response_url=click.body["response_url"]), user, ask=ask))

    def _too_many(self, question: Question) -> Reply:
        to = question.reply_to
        notice = kit.notice(
            f"That is over {self.questions_a_minute} questions in a minute, so I am skipping the rest. "
            "Ask again in a minute. Decisions still count."
        )
        if to.view_id:
            return Reply(to, forms.refusal(notice))
        if to.response_url:
            return Reply(Address(response_url=to.response_url), notice)
        is_direct = (to.channel or "").startswith("D")
        return Reply(to if is_direct else Address(user=question.user), notice)

    def tell(self, body: Json, notice: Json) -> None:
        """Shows a notice privately, or in the modal where the click was."""
        if url := body.get("response_url"):
            reply = Reply(Address(response_url=url), notice)
        elif _is_on_home(body):
            reply = Reply(Address(user=body["user"]["id"]), notice)
        else:
            reply = Reply(Address(view_id=body["view"]["id"]), forms.refusal(notice))
        with self.database.write(only=f"notices to {body['user']['id']}") as connection:
            outbox.reply(connection, reply, self.clock())

    def listener(self, handle: Callable[[Click], None]) -> Callable[..., None]:
        """Makes a button's listener. It acknowledges last, after the person is told of any failure."""

        def on_click(ack: Ack, body: Json, action: Json, client: WebClient) -> None:
            try:
                handle(Click(action["action_id"], action["value"], body["user"]["id"], body, client))
            except Exception as error:
                self.tell(body, notice_of(error))
            ack()

        return on_click


@contextmanager
def submission(ack: Ack) -> Iterator[None]:
    """Acknowledges a form that fails, with the reason."""
    try:
        yield
    except FieldError as error:
        ack(response_action="errors", errors=error.errors)
    except Exception as error:
        ack(response_action="update", view=forms.refusal(notice_of(error)))


def notice_of(error: Exception) -> Json:
    if isinstance(error, RequestRefusedError):
        return error.notice
    if isinstance(error, SlackError):
        log.warning("A request could not be answered. %s", error)
        return refusals.slack_is_silent()
    reference = uuid4().hex[:8]
    log.error("A request from Slack failed (%s)", reference, exc_info=error)
    return refusals.broken(reference)


def _is_on_home(body: Json) -> bool:
    return bool(body.get("view", {}).get("type") == "home")


def name_of(user: Json) -> str:
    return str(user.get("username") or user.get("name") or user["id"])
