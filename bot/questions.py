"""Works through the inbox: each question gets its replies, once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from blocks import kit
from blocks.answers import recall_form
from bot.intake import notice_of
from bot.question_router import QuestionRouter
from ledger import inbox, outbox
from ledger.database import Database
from ledger.outbox import Reply


@dataclass(frozen=True)
class Questions:
    database: Database
    router: QuestionRouter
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
                replies = self.router.replies(item.question)
            except Exception as error:
                replies = [Reply(item.question.reply_to, notice_of(error))]
            with self.database.write() as connection:
                for reply in replies if inbox.finish(connection, item) else ():
                    outbox.reply(connection, _fitting(reply), self.clock())


def _fitting(reply: Reply) -> Reply:
    """Wraps a message that is owed to an open modal or to Home, so that it shows inside that."""
    to, message = reply.to, reply.message
    if "type" in message or not (to.view_id or to.home):
        return reply
    return replace(
        reply, message=kit.home(lambda _: message["blocks"], 0) if to.home else recall_form.outcome(message)
    )
