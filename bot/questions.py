"""Works through the inbox: each question gets its replies, once."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import uuid4

from blocks import recall_form, refusals
from bot.answering import Answerer
from ledger import inbox, outbox
from ledger.database import Database
from ledger.outbox import Reply

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Questions:
    database: Database
    answerer: Answerer
    clock: Callable[[], datetime]

    def answer_waiting(self) -> None:
        while True:
            with self.database.read() as connection:
                item = inbox.next_due(connection, self.clock())
            if item is None:
                return
            with self.database.write() as connection:
                if not inbox.claim(connection, item, self.clock()):
                    continue
            try:
                replies = self.answerer.replies(item.question)
            except Exception:
                reference = uuid4().hex[:8]
                log.exception("Could not answer a question (%s)", reference)
                replies = [Reply(item.question.reply_to, refusals.broken(reference))]
            with self.database.write() as connection:
                for reply in replies if inbox.finish(connection, item) else ():
                    outbox.reply(connection, _fitting(reply), self.clock())


def _fitting(reply: Reply) -> Reply:
    """A message that is owed to an open modal is shown inside it."""
    is_message = reply.to.view_id and reply.message.get("type") != "modal"
    return replace(reply, message=recall_form.outcome(reply.message)) if is_message else reply
