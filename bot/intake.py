"""What all listeners share: the way into the inbox, and what a person is told when their click fails."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

from slack_bolt import Ack

from blocks import forms, refusals
from blocks.kit import Json
from bot.approvals import Person, RefusedError
from bot.submissions import FieldError
from ledger import inbox, outbox
from ledger.database import Database
from ledger.inbox import Question
from ledger.outbox import Address, Reply

log = logging.getLogger(__name__)

# An answer that reached the modal before the acknowledgement would be overwritten by it.
AFTER_ACK = timedelta(seconds=1)


@dataclass(frozen=True)
class Intake:
    database: Database
    clock: Callable[[], datetime]

    def ask(self, key: str, question: Question, delay: timedelta = timedelta()) -> None:
        with self.database.write() as connection:
            inbox.receive(connection, key, question, self.clock() + delay)

    def tell(self, body: Json, notice: Json) -> None:
        """Privately, or in the modal where the click was."""
        if url := body.get("response_url"):
            reply = Reply(Address(response_url=url), notice)
        else:
            reply = Reply(Address(view_id=body["view"]["id"]), forms.refusal(notice))
        with self.database.write() as connection:
            outbox.reply(connection, reply, self.clock())

    @contextmanager
    def click(self, ack: Ack, body: Json) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.tell(body, notice_of(error))
        ack()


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
    if isinstance(error, RefusedError):
        return error.notice
    reference = uuid4().hex[:8]
    log.error("A request from Slack failed (%s)", reference, exc_info=error)
    return refusals.broken(reference)


def person_in(body: Json) -> Person:
    user = body["user"]
    return Person(user["id"], user.get("username") or user.get("name") or user["id"])
